"""Anthropic's Messages API."""

import json

from tests.fakes.models import wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, Tool, require, sse

MODEL = "anthropic/claude-sonnet-4-6"
KEY = "sk-ant-stand-in-key"
ROUTE = "/v1/messages"
CONTENT_TYPE = "text/event-stream"
ID_PREFIX = "toolu_"
OVERFLOW = "prompt is too long: 1200001 tokens > 1000000 maximum"
USAGE = {"input_tokens": wire.INPUT_TOKENS, "output_tokens": wire.OUTPUT_TOKENS}
KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def env(url):
    return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_API_BASE": url}


def error(status, message, code):
    details = {"details": {"error_code": code}} if code else {}
    return {"type": "error", "error": {"type": KINDS.get(status, "api_error"), "message": message, **details}}


def error_event(message, code):
    return sse(error(500, message, code), "error")


def read(http, body):
    require(http.headers.get("x-api-key") == KEY, "invalid x-api-key", 401)
    require("anthropic-version" in http.headers, "anthropic-version: header is required")
    require("max_tokens" in body, "max_tokens: Field required")
    require(json.dumps(body).count('"cache_control": {') <= 4, "A maximum of 4 blocks with cache_control.")
    messages = [_message(given["role"], given["content"]) for given in body["messages"]]
    wire.check_claude("anthropic", messages)
    tools = {}
    for number, given in enumerate(body.get("tools", [])):
        if given.get("type", "").startswith("web_search_"):
            continue
        where = f"tools.{number}.custom"
        wire.check_name(given["name"], f"{where}.name")
        require(given["name"] not in tools, "tools: Tool names must be unique.")
        wire.check_json_schema(given["input_schema"], f"{where}.input_schema")
        for key in given["input_schema"].get("properties", {}):
            wire.check_name(key, f"{where}.input_schema.properties", r"[a-zA-Z0-9_.-]{1,64}")
        tools[given["name"]] = Tool(given.get("description", ""), given["input_schema"])
    require(tools or "tool_choice" not in body, "tool_choice may only be specified while providing tools.")
    system = _message("system", body["system"]).text if "system" in body else ""
    may_call = body.get("tool_choice", {}).get("type") != "none"
    return Request(body["model"], system, messages, tools, bool(body.get("stream")), may_call, body)


def _message(role, content):
    require(content, "messages: all messages must have non-empty content")
    message, searches = Message(role), set()
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        match block["type"]:
            case "text":
                require(block["text"].strip(), "text content blocks must contain non-whitespace text")
                message.write(block["text"])
            case "thinking":
                require(not message.text and not message.calls, "A thinking block must come first.")
                message.thinking.append((block["thinking"], block.get("signature")))
            case "tool_use":
                require(isinstance(block["input"], dict), "tool_use.input: Input should be a dictionary")
                wire.check_name(block["name"], "tool_use.name")
                message.calls.append(Call(block["name"], json.dumps(block["input"]), block["id"]))
            case "server_tool_use":
                searches.add(block["id"])
            case "web_search_tool_result":
                require(block["tool_use_id"] in searches, "It must have a server_tool_use block before it.")
            case "tool_result":
                require(not message.text, "tool_result blocks must come first in their message.")
                inner = _message("tool", block["content"]) if block.get("content") else Message("tool")
                message.results.append(Result(block["tool_use_id"], inner.text))
                message.images += inner.images
            case kind:
                require(kind in ("image", "document"), f"Input tag '{kind}' does not match any expected tag")
                message.attach(block["source"]["media_type"], block["source"]["data"])
    return message


def _finish(step):
    return "max_tokens" if step.truncated else "tool_use" if step.calls else "end_turn"


def _head(request):
    return {"id": "msg_1", "type": "message", "role": "assistant", "model": request.model}


def _use(call, arguments):
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def whole(request, step):
    signed = wire.signature("anthropic", step.thinking)
    content = [{"type": "thinking", "thinking": step.thinking, "signature": signed}] if step.thinking else []
    content += [{"type": "text", "text": step.text}] if step.text else []
    content += [_use(call, call.arguments) for call in step.calls]
    return _head(request) | {"content": content, "stop_reason": _finish(step), "usage": USAGE}


def _event(kind, **data):
    return sse({"type": kind, **data}, kind)


def _blocks(step):
    if step.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in wire.halves(step.thinking)]
        signed = {"type": "signature_delta", "signature": wire.signature("anthropic", step.thinking)}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]
    if step.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": token} for token in step.tokens]
    for call in step.calls:
        yield _use(call, {}), [{"type": "input_json_delta", "partial_json": h} for h in wire.halves(call.raw)]


def stream(request, step):
    yield _event(
        "message_start", message=_head(request) | {"content": [], "usage": USAGE | {"output_tokens": 1}}
    )
    for index, (block, deltas) in enumerate(_blocks(step)):
        yield _event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            event = _event("content_block_delta", index=index, delta=delta)
            yield Token(event) if "text" in delta else event
        if step.cut:
            return
        yield _event("content_block_stop", index=index)
    if not step.cut:
        usage = {"output_tokens": wire.OUTPUT_TOKENS}
        yield _event("message_delta", delta={"stop_reason": _finish(step)}, usage=usage)
        yield _event("message_stop")
