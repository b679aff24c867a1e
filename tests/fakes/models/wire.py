"""A request in a form that is the same for every provider, and the checks that providers share."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

from jsonschema import Draft202012Validator

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


@dataclass(frozen=True)
class Result:
    id: str
    text: str


@dataclass
class Message:
    # "user" or "assistant". A round's results are one user message, for OpenAI too.
    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    results: list = field(default_factory=list)
    # (MIME type, base64) pairs; `files` are sounds and documents.
    images: list = field(default_factory=list)
    files: list = field(default_factory=list)
    thinking: list = field(default_factory=list)

    def write(self, text):
        self.text += ("\n" if self.text else "") + text

    def attach(self, mime_type, data):
        (self.images if mime_type.startswith("image/") else self.files).append((mime_type, data))


@dataclass(frozen=True)
class Tool:
    description: str
    schema: dict | None


@dataclass
class Request:
    model: str
    system: str
    messages: list[Message]
    # By name.
    tools: dict[str, Tool]
    stream: bool
    # False when the model was told not to call tools.
    may_call: bool
    body: dict
    # Where the stand-in cuts an answer, in words.
    max_tokens: int | None = None

    @property
    def text(self):
        """All that the messages say, results included."""
        return "\n".join(t for m in self.messages for t in (*(r.text for r in m.results), m.text) if t)

    @property
    def results(self):
        """The text of each tool result, oldest first."""
        return [result.text for message in self.messages for result in message.results]


class Rejected(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


class Token(bytes):
    """A part of a stream that carries a word of the answer."""


def require(condition, message, status=400):
    if not condition:
        raise Rejected(message, status)


def sse(data, event=None):
    return ((f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n").encode()


def signature(provider, thinking):
    return base64.b64encode(hashlib.sha256(f"{provider}:{thinking}".encode()).digest()).decode()


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def subschemas(schema):
    if not isinstance(schema, dict):
        return
    yield schema
    for key in ("properties", "$defs", "definitions", "patternProperties"):
        for child in schema.get(key, {}).values():
            yield from subschemas(child)
    for key in ("items", "additionalProperties", "not", "anyOf", "oneOf", "allOf", "prefixItems"):
        children = schema.get(key)
        for child in children if isinstance(children, list) else [children]:
            yield from subschemas(child)


_META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
# Checking is slow, and the same tools come with every request.
_valid = set()


def check_json_schema(schema, where):
    if (key := json.dumps(schema)) in _valid:
        return
    require(_META.is_valid(schema), f"{where}: JSON schema is invalid. It must match draft 2020-12.")
    require(schema.get("type") == "object", f"{where}: schema must have type 'object'.")
    require(
        not {"anyOf", "oneOf", "allOf", "enum", "not"} & set(schema),
        f"{where}: schema does not support oneOf, allOf, anyOf, enum or not at the top level.",
    )
    known = {"#", *(f"#/$defs/{name}" for name in schema.get("$defs", {}))}
    for node in subschemas(schema):
        require(node.get("$ref", "#") in known, f"{where}: schema has a $ref that leads nowhere.")
    _valid.add(key)


def check_name(name, where, pattern=r"[a-zA-Z0-9_-]{1,64}"):
    require(re.fullmatch(pattern, name or ""), f"{where}: String should match pattern '^{pattern}$'")


def check_pairs(messages):
    """Each call is answered in the very next message, and each result answers a call just before it."""
    asked = []
    for number, message in enumerate([*messages, Message("user")]):
        answered = [result.id for result in message.results]
        require(sorted(answered) == sorted(asked), f"messages.{number}: results {answered} for calls {asked}")
        asked = [each.id for each in message.calls]
        require(len(set(asked)) == len(asked), f"messages.{number}: tool call ids must be unique")


def check_turns(messages):
    require(messages and messages[0].role == "user", "A conversation must start with a user message.")
    require(messages[-1].role == "user", "The conversation must end with a user message.")
    require(
        all(message.role == ("user", "assistant")[n % 2] for n, message in enumerate(messages)),
        "A conversation must alternate between user and assistant roles.",
    )


def check_claude(provider, messages):
    check_turns(messages)
    check_pairs(messages)
    ids = [each.id for message in messages for each in message.calls]
    require(len(set(ids)) == len(ids), "tool_use ids must be unique")
    for id in ids:
        check_name(id, "tool_use.id")
    for message in messages:
        require(all(kind in IMAGE_TYPES for kind, _ in message.images), "Unsupported image media type")
        for text, signed in message.thinking:
            require(signed == signature(provider, text), "Invalid `signature` in `thinking` block")
