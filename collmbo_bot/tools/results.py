"""Turns whatever a server sends back into text and media."""

import base64
import json
import mimetypes
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from collmbo_bot.core.ram_budget import LARGE_BYTES
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Json, Media, Outcome, Result
from collmbo_bot.text import UNICODE, decode
from collmbo_bot.tools.client.listing import entries, first_text
from collmbo_bot.tools.config_secrets import without_keys
from collmbo_bot.tools.error_signals import (
    UNCHECKED,
    parsed,
    read_errors,
    tells_of_lost_answer,
    too_large_to_parse,
    write_errors,
)

_TEXTUAL = re.compile(r"text/.*|.*[/+](json|xml|yaml)|application/(javascript|x-yaml|x-ndjson|toml|sql)")
# Without the zeros that end a fraction, so that 1.50 is 1.5.
_WORD = re.compile(r"(-?\d+(?:\.\d*[1-9])?|[^\W\d_]+)(?:(?<=\d)\.?0+)?")
_MANY_VALUES = 20
_BINARY = "application/octet-stream"


def tool_result(reply: Json, tool: Tool, arguments: Json) -> Result:
    """A call has succeeded unless `isError` or its JSON says otherwise. Plain text is never searched."""
    parts = [part for block in entries(reply, "content") for part in _block(block)]
    structured = reply.get("structuredContent")
    texts = [part for part in parts if isinstance(part, str)]
    # Parsed, a table takes up to twenty times its size, and a read's error is never so long.
    is_data = tool.read_only and structured is None and sum(map(len, texts)) > LARGE_BYTES
    unparsed = is_data or too_large_to_parse(texts)
    values = [] if unparsed else [parsed(text) for text in texts]
    if structured is not None and not _repeats(structured, texts, values):
        parts = _shown_once(parts, structured, values)
    if tool.read_only:
        errors = read_errors([structured, _unwrapped(structured), *(values if len(values) == 1 else ())])
    else:
        errors = [UNCHECKED] if unparsed else write_errors([structured, *values], tool.name, arguments)
    if UNCHECKED in errors:
        parts = ["[The answer has too many values for the host to check it for errors.]", *parts]
    if reply.get("isError") not in (None, False, "false"):
        errors += [("error", text) for text in texts or [""]]
    if errors and not tool.read_only and tells_of_lost_answer(errors):
        return replace(_assembled(parts, Outcome.UNKNOWN), from_server=True)
    return _assembled(parts, Outcome.FAILED if errors else Outcome.OK)


def resource_result(reply: Json) -> Result:
    return _assembled(
        (part for resource in entries(reply, "contents") for part in _resource(resource)), Outcome.OK
    )


def prompt_result(reply: Json) -> Result:
    messages = [message for message in entries(reply, "messages") if isinstance(message.get("content"), dict)]
    dialogue = any(message.get("role") != "user" for message in messages)
    parts = (
        f"{message.get('role')}: {part}" if dialogue and isinstance(part, str) else part
        for message in messages
        for part in _block(message["content"])
    )
    return _assembled(parts, Outcome.OK)


def described_link(link: Json) -> str:
    details = filter(
        None,
        (first_text(link, "title", "name"), first_text(link, "mimeType"), first_text(link, "description")),
    )
    return " | ".join((first_text(link, "uri", "uriTemplate"), *details))


def _assembled(parts: Iterable[str | Media], outcome: Outcome) -> Result:
    listed = list(parts)
    text = "\n\n".join(part for part in listed if isinstance(part, str) and part)
    text = text if outcome is Outcome.OK else without_keys(text)
    silent = "(The server sent no content.)" if outcome is Outcome.OK else "The server gave no reason."
    return Result(outcome, text or silent, tuple(part for part in listed if isinstance(part, Media)))


def _block(block: Json) -> Iterator[str | Media]:
    match block:
        case {"type": "text", "text": str(text)}:
            yield text
        case {"type": "image" | "audio", "data": str(data)}:
            yield from _file(data, first_text(block, "mimeType"), "")
        case {"type": "resource", "resource": dict(resource)}:
            yield from _resource(resource)
        case {"type": "resource_link"}:
            yield f"[Resource link: {described_link(block)}]"
        case _:
            yield json.dumps(block, ensure_ascii=False)


def _resource(resource: Json) -> Iterator[str | Media]:
    uri = first_text(resource, "uri")
    yield f"[Resource: {uri}]"
    if "blob" in resource:
        name = re.split(r"[?#]", uri)[0].rpartition("/")[2]
        yield from _file(first_text(resource, "blob"), first_text(resource, "mimeType"), name)
    else:
        yield first_text(resource, "text")


def _file(encoded: str, declared: str, name: str) -> Iterator[str | Media]:
    mime_type = declared.partition(";")[0].strip().lower() or mimetypes.guess_type(name)[0] or _BINARY
    try:
        data = base64.b64decode(re.sub(r"^data:[^,]{0,100},", "", encoded) + "==", altchars=b"-_")
    except ValueError:
        yield f"[A file of type {mime_type} that could not be read: its base64 is broken.]"
        return
    text, encoding = (_TEXTUAL.fullmatch(mime_type) and decode(data)) or (None, "")
    if text is not None and encoding not in UNICODE:
        yield f"[Its encoding is not stated. It was read as {encoding}, which may be wrong.]"
    if text and text.count("\ufffd") > data.count("\ufffd".encode()):
        yield "[Some of its characters could not be decoded, and show as \ufffd.]"
    yield f"[Attached: {mime_type}, {len(data):,} bytes]" if text is None else text
    # A model reads an SVG as text, and a person wants the picture.
    if text is None or mime_type.startswith("image/"):
        yield Media(mime_type, base64.b64encode(data).decode(), name)


def _unwrapped(structured: Any) -> Any:
    # The Python SDK wraps what is not an object as {"result": …}, and sends a list as one block an item.
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    inner = structured["result"] if wrapped else structured
    return parsed(inner) if isinstance(inner, str) else inner


def _repeats(structured: Any, texts: list[str], values: list[Any]) -> bool:
    return structured in values or (bool(texts) and _unwrapped(structured) in (*values, values, texts))


def _shown_once(parts: list[str | Media], structured: Any, values: list[Any]) -> list[str | Media]:
    """Add the structured content, unless the text has all of it in another form. It replaces a text that it holds."""
    names, leaves = _words([structured])
    said = sum(_words(values), Counter[str]())
    # Among a few values, one may match by chance, so their names must be there too.
    many = leaves.total() >= _MANY_VALUES
    lone = isinstance(structured, dict) and len(structured) == 1 and next(iter(structured.values())) in values
    if lone or (leaves and leaves <= said and (many or names.keys() <= said.keys())):
        return parts
    if many and said.keys() <= names.keys() | leaves.keys():
        parts = [part for part in parts if isinstance(part, Media)]
    return [*parts, json.dumps(structured, ensure_ascii=False)]


def _words(values: list[Any]) -> tuple[Counter[str], Counter[str]]:
    """Count the words and numbers in JSON values: those of the keys, and those of the rest."""
    names, leaves, waiting = Counter[str](), Counter[str](), list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            names.update(_WORD.findall(" ".join(value).lower()))
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif value is not None:
            leaves.update(word[1] for word in _WORD.finditer(str(value).lower()))
    return names, leaves
