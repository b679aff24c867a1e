"""Amazon Bedrock's Converse API, with its binary event stream."""

import functools
import json
import struct
import zlib

import botocore.session
from botocore.validate import ParamValidator

from tests.fakes.models import wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, Tool, require

MODEL = "bedrock/us.anthropic.claude-sonnet-4-6"
KEY = "AKIASTANDINBEDROCK00"
ROUTE = "/model/{model:.+}/{method:converse|converse-stream}"
CONTENT_TYPE = "application/vnd.amazon.eventstream"
ID_PREFIX = "tooluse_"
OVERFLOW = "The model returned the following errors: Input is too long for requested model."
DEFAULT_MAX_TOKENS = 4096
USAGE = {"inputTokens": wire.INPUT_TOKENS, "outputTokens": wire.OUTPUT_TOKENS, "totalTokens": 120}


def env(url):
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": "stand-in-bedrock-secret",
        "AWS_REGION_NAME": "us-east-1",
        "AWS_BEDROCK_RUNTIME_ENDPOINT": url,
    }


def error(status, message, code):
    return {"message": message}


def error_event(message, code):
    return _frame("exception", code or "internalServerException", {"message": message})


@functools.cache
def _shape():
    """AWS's own description of a request."""
    return botocore.session.Session().get_service_model("bedrock-runtime").shape_for("ConverseRequest")


def _check_attachments(messages):
    names = []
    for given in messages:
        require(sum("image" in block for block in given["content"]) <= 20, "You can include up to 20 images.")
        own = [block["document"]["name"] for block in given["content"] if "document" in block]
        require(len(own) <= 5, "You can include up to five documents.")
        require(
            not own or any("text" in block for block in given["content"]), "A document needs a text block."
        )
        names += own
    require(len(set(names)) == len(names), "Messages can't contain duplicate document names.")


def read(http, body):
    signed = http.headers.get("Authorization", "").startswith(f"AWS4-HMAC-SHA256 Credential={KEY}/")
    require(signed, "The security token included in the request is invalid.", 403)
    model = http.match_info["model"]
    report = ParamValidator().validate(body | {"modelId": model}, _shape())
    require(not report.has_errors(), f"Malformed input request: {report.generate_report()}")
    _check_attachments(body["messages"])
    require(json.dumps(body).count('"cachePoint": {') <= 4, "A maximum of 4 cache points may be provided.")
    messages = [_message(given["role"], given["content"]) for given in body["messages"]]
    wire.check_claude("bedrock", messages)
    tools = _tools(body, nova="nova" in model)
    require(
        tools or not any(message.calls for message in messages),
        "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
    )
    system = _message("system", body["system"]).text if body.get("system") else ""
    limit = body.get("inferenceConfig", {}).get("maxTokens", DEFAULT_MAX_TOKENS)
    require(limit <= 64_000, "The maximum tokens you requested exceeds the model limit of 64000.")
    return Request(model, system, messages, tools, http.match_info["method"] != "converse", True, body, limit)


def _tools(body, nova):
    tools = {}
    config = body.get("toolConfig", {"tools": []})
    require("none" not in config.get("toolChoice", {}), "toolChoice must be auto, any or tool.")
    for number, given in enumerate(config["tools"]):
        where = f"toolConfig.tools.{number}.toolSpec"
        if "cachePoint" in given:
            require(not nova, "Malformed input request: extraneous key [cachePoint] is not permitted.")
            continue
        spec = given["toolSpec"]
        schema = spec["inputSchema"]["json"]
        wire.check_name(spec["name"], f"{where}.name")
        require(
            not (nova and "-" in spec["name"]), "Model produced invalid sequence as part of ToolUse.", 424
        )
        require(spec["name"] not in tools, f"The tool {spec['name']} is already defined.")
        require(spec.get("description") != "", f"{where}.description: must have length of at least 1")
        wire.check_json_schema(schema, f"{where}.inputSchema")
        require(
            not nova or set(schema) <= {"type", "properties", "required"}, f"{where}.inputSchema: extra key"
        )
        tools[spec["name"]] = Tool(spec.get("description", ""), schema)
    return tools


def _message(role, content):
    require(content, "The content field in the Message object is empty.")
    message = Message(role)
    for block in content:
        [(kind, value)] = block.items()
        match kind:
            case "text":
                require(value.strip(), "The text field in the ContentBlock object is blank.")
                message.write(value)
            case "reasoningContent":
                require(not message.text and not message.calls, "A thinking block must come first.")
                message.thinking.append(
                    (value["reasoningText"]["text"], value["reasoningText"].get("signature"))
                )
            case "toolUse":
                require(isinstance(value["input"], dict), "The format of toolUse.input is invalid.")
                wire.check_name(value["name"], "toolUse.name")
                message.calls.append(Call(value["name"], json.dumps(value["input"]), value["toolUseId"]))
            case "toolResult":
                require(not message.text, "toolResult blocks must come first in their message.")
                inner = _message("tool", value["content"])
                message.results.append(Result(value["toolUseId"], inner.text))
                message.images += inner.images
            case "document" if not value.get("citations", {}).get("enabled"):
                message.write("(Only the text of a PDF, without its pages.)")
            case "image" | "document":
                family = "image" if kind == "image" else "application"
                message.attach(f"{family}/{value['format']}", value["source"]["bytes"])
            case _:
                require(kind == "cachePoint", f"This model doesn't support the {kind} content block.")
    return message


def _finish(step):
    return step.finish_reason or (
        "max_tokens" if step.truncated else "tool_use" if step.calls else "end_turn"
    )


def whole(request, step):
    thought = {"text": step.thinking, "signature": wire.signature("bedrock", step.thinking)}
    content = [{"reasoningContent": {"reasoningText": thought}}] if step.thinking else []
    content += [{"text": step.text}] if step.text else []
    content += [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}} for c in step.calls]
    output = {"message": {"role": "assistant", "content": content}}
    return {"output": output, "stopReason": _finish(step), "usage": USAGE, "metrics": {"latencyMs": 1}}


def _event(kind, **data):
    return _frame("event", kind, data)


def _frame(family, kind, data):
    named = {f":{family}-type": kind, ":content-type": "application/json", ":message-type": family}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _blocks(step):
    if step.thinking:
        pieces = [{"text": half} for half in wire.halves(step.thinking)]
        pieces.append({"signature": wire.signature("bedrock", step.thinking)})
        yield None, [{"reasoningContent": piece} for piece in pieces]
    if step.text:
        yield None, [{"text": token} for token in step.tokens]
    for call in step.calls:
        start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
        yield start, [{"toolUse": {"input": half}} for half in wire.halves(call.raw)]


def stream(request, step):
    yield _event("messageStart", role="assistant")
    for index, (start, deltas) in enumerate(_blocks(step)):
        if start:
            yield _event("contentBlockStart", contentBlockIndex=index, start=start)
        for delta in deltas:
            event = _event("contentBlockDelta", contentBlockIndex=index, delta=delta)
            yield Token(event) if "text" in delta else event
            if "text" in delta and any(message.files for message in request.messages):
                cited = {
                    "title": "document",
                    "location": {"documentPage": {"documentIndex": 0, "start": 1, "end": 2}},
                }
                yield _event("contentBlockDelta", contentBlockIndex=index, delta={"citation": cited})
        if step.cut:
            return
        yield _event("contentBlockStop", contentBlockIndex=index)
    if not step.cut:
        yield _event("messageStop", stopReason=_finish(step))
        yield _event("metadata", usage=USAGE, metrics={"latencyMs": 1})
