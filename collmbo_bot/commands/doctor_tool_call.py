"""The model's part of `collmbo doctor --live`: one call of a made-up tool, and an answer from its result."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress

from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.messages import (
    AssistantMessage,
    ContextOverflow,
    Message,
    Model,
    Prompt,
    ToolMessage,
    ToolRequest,
    UserMessage,
    completion_of,
)
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.settings import SetupError

_ORDER = 1250
_SPEC = ToolSpec(
    "track_order",
    "Give the tracking code of an order.",
    {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
)


def check_tool_call(model: Model) -> str:
    """Return what held. Raises SetupError. No real tool is offered, so none can run."""
    question = UserMessage(f"What is the tracking code of order {_ORDER}?")
    proposed = _complete(model, [question], "the tool was offered")
    if not proposed.requests:
        raise SetupError(
            f"The model did not call the tool, and wrote {proposed.text[:200]!r}. Try another model."
        )
    if wrong := next((request for request in proposed.requests if not _is_right(request)), None):
        raise SetupError(
            f"The model called {wrong.name} with {wrong.arguments[:200]}, and not for order {_ORDER}."
        )
    code = f"PARCEL-{secrets.randbelow(900_000) + 100_000}"
    results = [ToolMessage(request.id, code) for request in proposed.requests]
    answer = _complete(model, [question, proposed, *results], "the result was sent back")
    if code.removeprefix("PARCEL-") not in answer.text:
        raise SetupError(f"The model's answer does not use the result: {answer.text[:200]!r}.")
    return "The model called a tool, and answered from its result."


def _is_right(request: ToolRequest) -> bool:
    with suppress(ValueError, TypeError, KeyError):
        return request.name == _SPEC.name and float(json.loads(request.arguments)["order"]) == _ORDER
    return False


def _complete(model: Model, messages: Sequence[Message], stage: str) -> AssistantMessage:
    try:
        return completion_of(model.complete(Prompt("Use the tool to answer.", messages, [_SPEC]))).message
    except (ModelError, ContextOverflow) as error:
        raise SetupError(f"The request failed once {stage}. {error}") from None
