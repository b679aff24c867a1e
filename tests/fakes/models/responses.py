"""OpenAI's Responses API, to which LiteLLM sends OpenAI's newest models when a request has tools."""

from tests.fakes.models import openai, wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, require, sse

MODEL = "openai/responses/gpt-5.5"
ROUTE = "/v1/responses"
AZURE_ROUTES = ("/openai/responses", "/openai/v1/responses")
PAGES = openai.PAGES
CONTENT_TYPE, ID_PREFIX = openai.CONTENT_TYPE, openai.ID_PREFIX
OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."
USAGE = {"input_tokens": wire.INPUT_TOKENS, "output_tokens": wire.OUTPUT_TOKENS, "total_tokens": 120}
env, error = openai.env, openai.error


def error_event(message, code):
    failed = {"status": "failed", "output": [], "error": {"code": code or "server_error", "message": message}}
    return _event("failed", response={"id": "resp_1", "object": "response", "created_at": 1} | failed)


def read(http, body):
    openai.check_key(http)
    require("include_usage" not in (body.get("stream_options") or {}), "Unknown parameter: 'include_usage'.")
    system, messages = Message("system", body.get("instructions") or ""), []
    for item in body["input"]:
        role = item.get("role") or ("user" if item["type"] == "function_call_output" else "assistant")
        if role not in ("system", "developer") and not (messages and messages[-1].role == role):
            messages.append(Message(role))
        _read_item(system if role in ("system", "developer") else messages[-1], item)
    wire.check_pairs(messages)
    functions = [each for each in body.get("tools") or [] if each["type"] == "function"]
    # The real API would not refuse: it would make every argument required.
    require(all(each.get("strict") is False for each in functions), "Tools are strict unless they opt out.")
    nested = [{"type": "function", "function": each} for each in functions]
    tools = openai.read_tools({"tools": nested} if nested else {})
    may_call = body.get("tool_choice") != "none"
    return Request(body["model"], system.text, messages, tools, bool(body.get("stream")), may_call, body)


def _read_item(message, item):
    match item.get("type", "message"):
        case "reasoning":
            thought = "".join(part["text"] for part in item["summary"])
            signed = item.get("encrypted_content")
            require(signed == wire.signature("openai", thought), "The reasoning could not be verified.")
            message.thinking.append((thought, signed))
        case "function_call":
            wire.check_name(item["name"], "input.name")
            require(0 < len(item["call_id"]) <= 64, "Invalid 'input.call_id': string too long or empty.")
            message.calls.append(Call(item["name"], item["arguments"], item["call_id"]))
        case "function_call_output":
            output = Message("tool")
            _read_item(output, {"content": item["output"]})
            message.results.append(Result(item["call_id"], output.text))
        case _:
            content = item["content"]
            for part in [{"text": content}] if isinstance(content, str) else content:
                if "text" in part:
                    message.write(part["text"])
                else:
                    url = part.get("image_url") or part["file_data"]
                    message.attach(*url.removeprefix("data:").split(";base64,"))


def _output(step):
    if step.thinking:
        summary = [{"type": "summary_text", "text": step.thinking}]
        signed = wire.signature("openai", step.thinking)
        yield {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": signed}
    if step.text or not step.calls:
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        yield {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
    for call in step.calls:
        ids = {"id": f"fc_{call.id}", "call_id": call.id}
        yield {
            "type": "function_call",
            **ids,
            "name": call.name,
            "arguments": call.raw,
            "status": "completed",
        }


def whole(request, step):
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": request.model,
        "status": "incomplete" if step.truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if step.truncated else None,
        "output": list(_output(step)),
        "usage": USAGE,
    }


def _event(kind, **data):
    return sse({"type": f"response.{kind}", **data}, f"response.{kind}")


def stream(request, step):
    response = whole(request, step)
    yield _event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(response["output"]):
        at = {"item_id": item["id"], "output_index": index}
        empty = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
        yield _event("output_item.added", output_index=index, item=item | empty)
        if item["type"] == "message":
            for token in step.tokens:
                yield Token(_event("output_text.delta", **at, content_index=0, delta=token))
        for half in wire.halves(item["arguments"]) if item.get("arguments") else ():
            yield _event("function_call_arguments.delta", **at, delta=half)
        if step.cut:
            return
        yield _event("output_item.done", output_index=index, item=item)
    yield _event(response["status"], response=response)
