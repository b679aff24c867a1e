"""Google's Gemini API (generateContent)."""

import base64
import json

from tests.fakes.models import wire
from tests.fakes.models.steps import Call
from tests.fakes.models.wire import Message, Request, Result, Token, Tool, require, sse

MODEL = "gemini/gemini-3.5-flash"
KEY = "AIzaStandInGeminiKey"
ROUTE = "/v1beta/models/{model}:{method}"
CONTENT_TYPE = "text/event-stream"
ID_PREFIX = "fc"
OVERFLOW = "The input token count (1200001) exceeds the maximum number of tokens allowed (1048576)."
USAGE = {
    "promptTokenCount": wire.INPUT_TOKENS,
    "candidatesTokenCount": wire.OUTPUT_TOKENS,
    "totalTokenCount": 120,
}
STATES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
FIELDS = {
    *("type", "format", "title", "description", "nullable", "default", "example", "enum", "anyOf"),
    *("items", "minItems", "maxItems", "minimum", "maximum", "minLength", "maxLength", "pattern"),
    *("properties", "propertyOrdering", "required", "minProperties", "maxProperties"),
}
TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}
SIGNATURE = wire.signature("gemini", "")
# What Google says to send with calls that Gemini did not write.
_SKIP = "skip_thought_signature_validator"
SIGNATURES = {SIGNATURE, _SKIP, base64.b64encode(_SKIP.encode()).decode()}


def env(url):
    return {"GEMINI_API_KEY": KEY, "GEMINI_API_BASE": f"{url}/v1beta"}


def error(status, message, code):
    return {"error": {"code": status, "message": message, "status": STATES.get(status, "UNAVAILABLE")}}


def error_event(message, code):
    return sse(error(503, message, code))


def _get(given, snake, default=None):
    """Google takes each field under two spellings."""
    first, *rest = snake.split("_")
    return given.get(snake, given.get(first + "".join(map(str.title, rest)), default))


def read(http, body):
    key = http.headers.get("x-goog-api-key") or http.query.get("key")
    require(key == KEY, "API key not valid. Please pass a valid API key.")
    messages = []
    for given in body["contents"]:
        # A person's words may follow function responses in a content of their own.
        follows = messages and messages[-1].results and given.get("role", "user") == "user"
        messages.append(_message(given, messages.pop() if follows else None))
    wire.check_turns(messages)
    for before, after in zip([Message("assistant"), *messages], messages, strict=False):
        require(
            len(before.calls) == len(after.results),
            "The number of function response parts must equal the number of function call parts.",
        )
    declared = [each for tool in body.get("tools", []) for each in _get(tool, "function_declarations", [])]
    require(len(declared) <= 512, "At most 512 function declarations can be specified.")
    tools = {}
    for number, given in enumerate(declared):
        where = f"GenerateContentRequest.tools[0].function_declarations[{number}]"
        wire.check_name(given["name"], f"{where}.name", r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
        require(given["name"] not in tools, f"Duplicate function declaration found: {given['name']}")
        require(set(given) <= {"name", "description", "parameters"}, f"{where}: Unknown name in {set(given)}")
        if schema := given.get("parameters"):
            require(schema.get("type", "").lower() == "object", f"{where}.parameters: should be an OBJECT")
            check_schema(schema, f"{where}.parameters")
            for name in schema.get("properties", {}):
                wire.check_name(name, f"{where}.parameters.properties", r"[a-zA-Z_][a-zA-Z0-9_]{0,63}")
        tools[given["name"]] = Tool(given.get("description", ""), schema)
    mode = _get(_get(body, "tool_config", {}), "function_calling_config", {}).get("mode")
    require(tools or not mode, "Function calling config is set without function_declarations.")
    system = "\n".join(part["text"] for part in _get(body, "system_instruction", {}).get("parts", []))
    streamed = http.match_info["method"] == "streamGenerateContent"
    return Request(http.match_info["model"], system, messages, tools, streamed, mode != "NONE", body)


def _message(given, begun):
    require(given.get("parts"), "contents.parts must not be empty.")
    message = begun or Message({"user": "user", "model": "assistant"}[given.get("role", "user")])
    for part in given["parts"]:
        if signed := _get(part, "thought_signature"):
            require(signed in SIGNATURES, "Corrupted thought signature.")
            message.thinking.append(("", signed))
        if asked := _get(part, "function_call"):
            require(signed or message.calls, "Function call is missing a thought_signature.")
            require(isinstance(asked.get("args", {}), dict), "Invalid value at function_call.args")
            message.calls.append(Call(asked["name"], json.dumps(asked.get("args", {})), asked.get("id")))
        elif answer := _get(part, "function_response"):
            require(answer["name"], "function_response.name: Name cannot be empty.")
            # It is a protobuf Struct, whose numbers are doubles.
            struct = json.loads(json.dumps(answer["response"]), parse_int=lambda digits: int(float(digits)))
            content = struct.get("content")
            text = content if isinstance(content, str) else json.dumps(struct, ensure_ascii=False)
            message.results.append(Result(answer.get("id", answer["name"]), text))
            for inner in answer.get("parts", []):
                _attach(message, inner)
        elif _get(part, "inline_data"):
            _attach(message, part)
        else:
            require(part.get("text") or signed, "Unable to submit request because it has an empty text.")
            message.write(part["text"])
    return message


def _attach(message, part):
    blob = _get(part, "inline_data")
    kind = _get(blob, "mime_type")
    require(kind not in ("image/gif", "image/svg+xml"), f"Unsupported MIME type: {kind}")
    message.attach(kind, blob["data"])


def check_schema(schema, where):
    require(isinstance(schema, dict), f"Invalid value at {where}")
    require(set(schema) <= FIELDS, f"{where}: Unknown name {set(schema) - FIELDS}: Cannot find field.")
    if "anyOf" in schema:
        require(len(schema) == 1, f"{where}: when using any_of, it must be the only field set.")
        for each in schema["anyOf"]:
            check_schema(each, f"{where}.any_of")
        return
    kind = str(schema.get("type")).lower()
    require(kind in TYPES, f"{where}.type: must be specified")
    require(
        "format" not in schema or (kind == "string" and schema["format"] in ("enum", "date-time")),
        f"{where}.format: only 'enum' and 'date-time' are supported for STRING type",
    )
    require("enum" not in schema or kind == "string", f"{where}.enum: only allowed for STRING type")
    require(all(isinstance(v, str) and v for v in schema.get("enum", [])), f"{where}.enum: cannot be empty")
    require((kind == "array") == ("items" in schema), f"{where}.items: missing field, or not an ARRAY.")
    require(schema.get("properties") != {}, f"{where}.properties: should be non-empty for OBJECT type")
    require(kind == "object" or "properties" not in schema, f"{where}.properties: only allowed for OBJECT")
    properties = schema.get("properties", {})
    require(set(schema.get("required", [])) <= set(properties), f"{where}.required: property is not defined")
    for name, child in properties.items():
        check_schema(child, f"{where}.properties[{name}]")
    if "items" in schema:
        check_schema(schema["items"], f"{where}.items")


def _answer(request, parts, step=None):
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    if step:
        candidate["finishReason"] = (
            "MALFORMED_FUNCTION_CALL" if step.garbled else "MAX_TOKENS" if step.truncated else "STOP"
        )
    return {"candidates": [candidate], "modelVersion": request.model} | (
        {"usageMetadata": USAGE} if step else {}
    )


def _last_parts(step):
    parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in step.calls]
    parts = parts or [{"text": ""}]
    if step.calls or step.thinking:
        parts[0]["thoughtSignature"] = SIGNATURE
    return parts


def _thoughts(step):
    return [{"text": step.thinking, "thought": True}] if step.thinking else []


def whole(request, step):
    text = [{"text": step.text}] if step.text else []
    return _answer(request, _thoughts(step) + text + _last_parts(step), step)


def stream(request, step):
    if step.thinking:
        yield sse(_answer(request, _thoughts(step)))
    for token in step.tokens:
        yield Token(sse(_answer(request, [{"text": token}])))
    if not step.cut:
        yield sse(_answer(request, _last_parts(step), step))
