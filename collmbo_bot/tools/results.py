"""Turns whatever a server sends back into text and media."""

import base64
import json
import mimetypes
import re
from collections.abc import Iterable, Iterator
from typing import Any

from collmbo_bot.core.tools import Json, Media, Outcome, Result
from collmbo_bot.text import decoded
from collmbo_bot.tools.client.offerings import entries, words
from collmbo_bot.tools.config_secrets import without_keys

_TEXTUAL = re.compile(r"text/.*|.*[/+](json|xml|yaml)|application/(javascript|x-yaml|x-ndjson|toml|sql)")
_BINARY = "application/octet-stream"


def tool_result(reply: Json) -> Result:
    parts = [part for block in entries(reply, "content") for part in _block(block)]
    structured = reply.get("structuredContent")
    texts = [part for part in parts if isinstance(part, str)]
    values = [_parsed(text) for text in texts]
    if structured is not None and not _repeats(structured, texts, values):
        parts.append(json.dumps(structured, ensure_ascii=False))
    verdicts = [structured, _unwrapped(structured), *(values if len(values) == 1 else ())]
    errors = [error for error in map(_lone_error, verdicts) if error]
    if any(map(_leaves_doubt, errors)):
        return _assembled(parts, Outcome.UNKNOWN)
    failed = reply.get("isError") is True or bool(errors) or any(map(_says_it_failed, verdicts))
    return _assembled(parts, Outcome.FAILED if failed else Outcome.OK)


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
        None, (words(link, "title", "name"), words(link, "mimeType"), words(link, "description"))
    )
    return " | ".join((words(link, "uri", "uriTemplate"), *details))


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
            yield from _file(data, words(block, "mimeType"), "")
        case {"type": "resource", "resource": dict(resource)}:
            yield from _resource(resource)
        case {"type": "resource_link"}:
            yield f"[Resource link: {described_link(block)}]"
        case _:
            yield json.dumps(block, ensure_ascii=False)


def _resource(resource: Json) -> Iterator[str | Media]:
    uri = words(resource, "uri")
    yield f"[Resource: {uri}]"
    if "blob" in resource:
        name = re.split(r"[?#]", uri)[0].rpartition("/")[2]
        yield from _file(words(resource, "blob"), words(resource, "mimeType"), name)
    else:
        yield words(resource, "text")


def _file(encoded: str, declared: str, name: str) -> Iterator[str | Media]:
    mime_type = declared.partition(";")[0].strip().lower() or mimetypes.guess_type(name)[0] or _BINARY
    try:
        data = base64.b64decode(re.sub(r"^data:[^,]{0,100},", "", encoded) + "==", altchars=b"-_")
    except ValueError:
        yield f"[A file of type {mime_type} that could not be read: its base64 is broken.]"
        return
    text = decoded(data) if _TEXTUAL.fullmatch(mime_type) else None
    yield f"[Attached: {mime_type}, {len(data):,} bytes]" if text is None else text
    # A model reads an SVG as text, and a person wants the picture.
    if text is None or mime_type.startswith("image/"):
        yield Media(mime_type, base64.b64encode(data).decode(), name)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _unwrapped(structured: Any) -> Any:
    # The Python SDK wraps what is not an object as {"result": …}, and sends a list as one block an item.
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    inner = structured["result"] if wrapped else structured
    return _parsed(inner) if isinstance(inner, str) else inner


def _repeats(structured: Any, texts: list[str], values: list[Any]) -> bool:
    return structured in values or (bool(texts) and _unwrapped(structured) in (*values, values, texts))


def _says_it_failed(value: Any) -> bool:
    return isinstance(value, dict) and (value.get("ok") is False or value.get("success") is False)


def _lone_error(value: Any) -> Json | None:
    """An error that is all that a result holds. Alpaca's server puts it under `data`, beside `_` metadata."""
    if not isinstance(value, dict):
        return None
    payload = value["data"] if [key for key in value if not key.startswith("_")] == ["data"] else value
    match payload:
        case {"error": {"message": str()} as error, **rest} if not rest:
            return dict(error)
    return None


def _leaves_doubt(error: Json) -> bool:
    """The server got no clear answer from the API behind it, so an order may stand."""
    status = error.get("http_status")
    return error.get("timeout") is True or (isinstance(status, int) and status >= 500)
