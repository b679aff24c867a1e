"""Ollama's own chat API, which by default drops what does not fit its window."""

import json

from tests.fakes.models import wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, Tool, require

MODEL = "ollama_chat/qwen3"
ROUTE = "/api/chat"
CONTENT_TYPE = "application/x-ndjson"
ID_PREFIX = "call_"
OVERFLOW = "the input length exceeds the context length"
DEFAULT_WINDOW, TRAINED_WINDOW = 4096, 40_960
SHOWN = {"model_info": {"qwen3.context_length": TRAINED_WINDOW}, "capabilities": ["completion", "tools"]}
PAGES = {"/api/show": SHOWN, "/v1/models": {"data": [{"id": "qwen3:latest", "owned_by": "library"}]}}


def env(url):
    return {"OLLAMA_API_BASE": url}


def error(status, message, code):
    return {"error": message}


def error_event(message, code):
    return _line({"error": message})


def read(http, body):
    require(not body.get("think"), f'"{body["model"]}" does not support thinking')
    window = min(body["options"].get("num_ctx", DEFAULT_WINDOW), TRAINED_WINDOW)
    given = [each for each in body["messages"] if each["role"] != "system"]
    while len(json.dumps(given)) // 4 > window:
        require(body.get("truncate", True) and len(given) > 1, OVERFLOW)
        del given[0]
    system = "\n".join(each["content"] for each in body["messages"] if each["role"] == "system")
    functions = [each["function"] for each in body.get("tools", [])]
    tools = {each["name"]: Tool(each.get("description", ""), each["parameters"]) for each in functions}
    return Request(body["model"], system, list(map(_message, given)), tools, body["stream"], True, body)


def _message(given):
    if given["role"] == "tool":
        return Message("user", results=[Result(given.get("tool_call_id"), given["content"])])
    functions = [each["function"] for each in given.get("tool_calls", [])]
    calls = [Call(each["name"], json.dumps(each["arguments"])) for each in functions]
    return Message(given["role"], given["content"], calls, images=[("", i) for i in given.get("images", [])])


def _line(data):
    return json.dumps(data).encode() + b"\n"


def _part(request, text, calls=(), **rest):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [{"function": {"name": c.name, "arguments": c.arguments}} for c in calls]
    return {
        "model": request.model,
        "created_at": "2026-01-01T00:00:00Z",
        "message": message,
        "done": False,
    } | rest


def _end(step):
    counts = {"prompt_eval_count": wire.INPUT_TOKENS, "eval_count": wire.OUTPUT_TOKENS}
    return {"done": True, "done_reason": "length" if step.truncated else "stop", **counts}


def whole(request, step):
    return _part(request, step.text, step.calls, **_end(step))


def stream(request, step):
    for token in step.tokens:
        yield Token(_line(_part(request, token)))
    if step.calls:
        yield _line(_part(request, "", step.calls))
    if not step.cut:
        yield _line(_part(request, "", **_end(step)))
