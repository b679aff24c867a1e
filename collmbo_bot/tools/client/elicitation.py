"""A server's questions, as forms for the person whose call it is."""

import re
import time
from dataclasses import replace
from typing import Any

import anyio
from mcp.types import ElicitResult

from collmbo_bot.core.questions import Choice, Field, Question
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json
from collmbo_bot.tools.client.limits import MAX_QUESTIONS
from collmbo_bot.tools.client.listing import entries, first_text
from collmbo_bot.tools.client.request_record import RequestRecord

_FORMATS = ("email", "uri", "date", "date-time")
_DEFAULTS: dict[str, Any] = {
    "text": str,
    "choice": str,
    "choices": list,
    "boolean": bool,
    "number": int | float,
    "integer": int,
}


def question_from(params: Json, secrets: Secrets) -> Question | None:
    """Build the question. None for a link that is not to a web page, or a required field of no known kind."""
    message = secrets.mask(first_text(params, "message"))
    if params.get("mode") == "url":
        url = first_text(params, "url")
        showable = re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE) and secrets.mask(url) == url
        return Question(message, url=url) if showable else None
    schema = secrets.mask_json(params.get("requestedSchema") or {})
    required = schema.get("required") or ()
    fields = {name: _field(name, spec) for name, spec in (schema.get("properties") or {}).items()}
    if any(field is None and name in required for name, field in fields.items()):
        return None
    return Question(message, tuple(replace(f, required=f.name in required) for f in fields.values() if f))


async def ask_caller(question: Question, record: RequestRecord, caller: Caller) -> ElicitResult:
    if record.open_questions >= MAX_QUESTIONS:
        return ElicitResult(action="cancel")
    since = time.monotonic()
    # A limiter of its own: people take minutes, and a shared one would hold up other questions.
    limiter = anyio.CapacityLimiter(1)
    record.open_questions += 1
    try:
        answer = await anyio.to_thread.run_sync(caller.ask, question, abandon_on_cancel=True, limiter=limiter)
    finally:
        record.open_questions -= 1
        record.started += time.monotonic() - since
    if answer.action != "accept" or question.url:
        return ElicitResult(action=answer.action)
    defaults = {field.name: field.default for field in question.fields if field.default is not None}
    return ElicitResult(action="accept", content={**defaults, **answer.values})


def _field(name: str, spec: Any) -> Field | None:
    if not isinstance(spec, dict) or (kind := _kind(spec)) is None:
        return None
    default = spec.get("default")
    if kind == "integer" and isinstance(default, float) and default.is_integer():
        default = int(default)
    return Field(
        name,
        first_text(spec, "title") or name,
        kind,
        first_text(spec, "description"),
        default=default if isinstance(default, _DEFAULTS[kind]) else None,
        choices=_choices(spec.get("items") if kind == "choices" else spec),
        minimum=_bound(spec, "minimum", "minLength", "minItems"),
        maximum=_bound(spec, "maximum", "maxLength", "maxItems"),
        format=spec["format"] if spec.get("format") in _FORMATS else None,
    )


def _kind(spec: Json) -> Any:
    match spec.get("type"):
        case "array":
            return "choices" if _choices(spec.get("items")) else None
        case "string":
            return "choice" if _choices(spec) else "text"
        case "number" | "integer" | "boolean" as kind:
            return kind
    return None


def _choices(spec: Any) -> tuple[Choice, ...]:
    if not isinstance(spec, dict):
        return ()
    if isinstance(values := spec.get("enum"), list):
        labels = dict(enumerate(spec.get("enumNames") or ()))
        return tuple(Choice(str(value), str(labels.get(at, value))) for at, value in enumerate(values))
    options = entries(spec, "oneOf") or entries(spec, "anyOf")
    return tuple(
        Choice(str(o["const"]), first_text(o, "title") or str(o["const"])) for o in options if "const" in o
    )


def _bound(spec: Json, *keys: str) -> float | None:
    return next((spec[key] for key in keys if isinstance(spec.get(key), int | float)), None)
