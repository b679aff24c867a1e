"""OpenAI's Chat Completions API."""

import re

from tests.fakes.models import compatible, wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, Tool, require, sse

MODEL = "openai/gpt-4.1"
KEY = "sk-stand-in-openai-key"
ROUTE = "/v1/chat/completions"
AZURE_ROUTES = ("/openai/deployments/{deployment}/chat/completions", "/openai/v1/chat/completions")
PAGES = {"/v1/models": {"object": "list", "data": []}}
CONTENT_TYPE = "text/event-stream"
ID_PREFIX = "call_"
OVERFLOW = "This model's maximum context length is 128000 tokens. Please reduce the length of the messages."
USAGE = {"prompt_tokens": wire.INPUT_TOKENS, "completion_tokens": wire.OUTPUT_TOKENS, "total_tokens": 120}


def env(url):
    return {"OPENAI_API_KEY": KEY, "OPENAI_API_BASE": f"{url}/v1"}


def error(status, message, code):
    kind = code or ("server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code or None}}


def error_event(message, code):
    return sse(error(500, message, code))


def check_key(http):
    given = http.headers.get("api-key") or http.headers.get("Authorization", "").removeprefix("Bearer ")
    require(given == KEY, "Incorrect API key provided.", 401)


def read(http, body):
    check_key(http)
    # An Azure deployment named "latest" plays such a model too.
    if body.get("tools") and re.match(r"gpt-(5\.[6-9]|[6-9])|latest", model := body["model"]):
        require(
            body.get("reasoning_effort") == "none",
            f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
    habits = compatible.habits(body["model"])
    body = habits.without_own_parameters(body)
    habits.check_order([given["role"] for given in body["messages"]])
    require(body.get("stream") or "stream_options" not in body, "'stream_options' needs 'stream'.")
    require(body.get("tools") or "tool_choice" not in body, "'tool_choice' is only allowed with 'tools'.")
    system, messages = Message("system"), []
    for number, given in enumerate(body["messages"]):
        unknown = set(given) - {"role", "content", "name", "tool_calls", "tool_call_id", "refusal"}
        require(
            unknown <= habits.takes, f"Unknown parameter: 'messages[{number}].{min(unknown, default='')}'."
        )
        if given["role"] == "assistant":
            habits.check(given)
        if given["role"] in ("system", "developer"):
            _read_content(system, given["content"])
        elif given["role"] == "tool":
            _read_result(messages, given)
        elif given["role"] == "user" and messages and messages[-1].results:
            _read_content(messages[-1], given["content"])
        else:
            messages.append(_read_message(given))
    require(messages, "'messages' is empty.")
    wire.check_pairs(messages)
    may_call = body.get("tool_choice") != "none"
    return Request(
        body["model"], system.text, messages, read_tools(body), bool(body.get("stream")), may_call, body
    )


def _read_result(messages, given):
    require(messages, "A 'tool' message must follow 'tool_calls'.")
    if not messages[-1].results:
        messages.append(Message("user"))
    require(not messages[-1].text, "A 'tool' message must follow 'tool_calls'.")
    content = Message("tool")
    _read_content(content, given["content"])
    require(not content.images + content.files, "Images are only allowed in messages with role 'user'.")
    messages[-1].results.append(Result(given["tool_call_id"], content.text))


def _read_message(given):
    message = Message(given["role"])
    require(given.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
    for each in given.get("tool_calls", []):
        require(0 < len(each["id"]) <= 40, "Invalid 'tool_calls.id': string too long or empty.")
        wire.check_name(each["function"]["name"], "messages.tool_calls.function.name")
        message.calls.append(Call(each["function"]["name"], each["function"]["arguments"], each["id"]))
    require(message.calls or given.get("content") is not None, "Invalid 'content': expected a string.")
    _read_content(message, given.get("content") or "")
    return message


def _read_content(message, content):
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        require(set(part) == {"type", part["type"]}, f"Unknown parameter in content: {set(part)}")
        value = part[part["type"]]
        if part["type"] == "text":
            message.write(value)
        elif part["type"] == "input_audio":
            require(False, "This model does not support audio input.")
        else:
            kind, data = (value.get("url") or value["file_data"]).removeprefix("data:").split(";base64,")
            allowed = wire.IMAGE_TYPES if part["type"] == "image_url" else {"application/pdf"}
            require(kind in allowed, "You uploaded an unsupported image or file.")
            message.attach(kind, data)


def read_tools(body):
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    require(len(body.get("tools", [])) <= 128, "Invalid 'tools': array too long. Expected at most 128.")
    tools = {}
    for number, given in enumerate(body.get("tools", [])):
        require(set(given) == {"type", "function"}, f"Unknown parameter in tools[{number}]")
        name, schema = given["function"]["name"], given["function"]["parameters"]
        wire.check_name(name, f"Invalid 'tools[{number}].function.name'")
        where = f"Invalid schema for function '{name}'"
        wire.check_json_schema(schema, where)
        require("properties" in schema, f"{where}: object schema missing properties.")
        for node in wire.subschemas(schema):
            require("array" not in node.get("type", "") or "items" in node, f"{where}: array missing items.")
        tools[name] = Tool(given["function"].get("description", ""), schema)
    return tools


def _finish(step):
    return step.finish_reason or ("length" if step.truncated else "tool_calls" if step.calls else "stop")


def _call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def whole(request, step):
    message = {"role": "assistant", "content": step.text or None}
    habits = compatible.habits(request.model)
    if step.calls:
        message["tool_calls"] = [
            _call(call, call.raw) | habits.on_call(n) for n, call in enumerate(step.calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": _finish(step)}
    return _head(request, "chat.completion") | {"choices": [choice], "usage": USAGE | habits.usage}


def _head(request, kind):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.model}


def stream(request, step):
    head = _head(request, "chat.completion.chunk")

    def chunk(delta, finish=None):
        return sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    habits = compatible.habits(request.model)
    yield chunk({"role": "assistant", "content": ""})
    yield from map(chunk, habits.deltas(step))
    for token in step.tokens:
        yield Token(chunk({"content": token}))
    if step.cut:
        return
    for index, call in enumerate(step.calls):
        yield chunk({"tool_calls": [{"index": index, **_call(call, ""), **habits.on_call(index)}]})
        for half in wire.halves(call.raw):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    yield chunk({}, _finish(step))
    if request.body.get("stream_options", {}).get("include_usage"):
        yield sse(head | {"choices": [], "usage": USAGE | habits.usage})
    yield b"data: [DONE]\n\n"
