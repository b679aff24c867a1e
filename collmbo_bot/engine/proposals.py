"""Turns what the model wrote into calls. One that cannot run is born with its error as its result."""

import json
import logging
import math
import secrets
import time
import uuid
from dataclasses import replace
from decimal import Context, Decimal
from functools import lru_cache
from itertools import islice

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.tools import Catalogue, Json, Outcome, Result, ToolSpec
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.labels import labelled
from collmbo_bot.files.handover import Handover, Undeliverable
from collmbo_bot.store.tables import new_id

logger = logging.getLogger(__name__)

CALLS_PER_ROUND = 64
_PROBLEMS_SHOWN = 5
_PROBLEM_LENGTH = 400


def propose(
    requests: tuple[ToolRequest, ...], catalogue: Catalogue | None, files: Handover
) -> tuple[Call, ...]:
    now = time.time()
    calls = [_call(request, position, catalogue, files) for position, request in enumerate(requests)]
    return labelled([replace(call, at=now) for call in calls], catalogue)


def _call(request: ToolRequest, position: int, catalogue: Catalogue | None, files: Handover) -> Call:
    tool = catalogue.find(request.name) if catalogue else None
    if tool is None:
        call = Call(new_id(), None, request.name[:128], {})
        return _failed(call, f"There is no tool named {call.tool!r}.")
    contained = tool.contained and not tool.brings_data
    call = Call(
        new_id(), tool.server, tool.name, {}, tool.read_only, private=tool.private, contained=contained
    )
    if position >= CALLS_PER_ROUND:
        return _failed(call, f"One round takes at most {CALLS_PER_ROUND} calls. Make this one in the next.")
    try:
        call = replace(call, arguments=parse_arguments(request.arguments))
    except ValueError as error:
        return _failed(call, f"The arguments are not a JSON object: {error}.")
    arguments = {name: value for name, value in call.arguments.items() if name != tool.key_parameter}
    try:
        arguments = files.sealed(arguments)
        problems = _misfits(tool.spec, files.filled(arguments))
    except Undeliverable as error:
        return _failed(call, str(error))
    if problems:
        return _failed(call, "The arguments do not fit the tool's schema:\n" + "\n".join(problems))
    if tool.key_parameter:
        # Never the model's: a key that it reused would make the server swallow a new order.
        arguments[tool.key_parameter] = _new_key(tool.key_length)
    return replace(call, arguments=arguments)


def _new_key(length: int) -> str:
    key = str(uuid.uuid4())
    return key if length >= len(key) else secrets.token_hex(16)[:length]


def parse_arguments(text: str) -> Json:
    """Strict JSON only: what is shown for approval must be what any server will read."""
    try:
        value = json.loads(text.strip() or "{}", parse_float=_exact, parse_constant=_exact)
        json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise ValueError("they are nested too deeply") from None
    except UnicodeError:
        raise ValueError("they hold half of a surrogate pair") from None
    if value is not None and not isinstance(value, dict):
        raise ValueError("they must be in braces")
    return value or {}


def _exact(text: str) -> float:
    """An amount must not be rounded on its way."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    if Decimal(text, Context(traps=[])) != Decimal(repr(number)):
        raise ValueError(f"{text[:40]} has more digits than a number can carry. Round it, or send a string")
    return number


def _failed(call: Call, why: str) -> Call:
    return replace(call, contained=True, result=Result(Outcome.FAILED, f"Not sent. {why}"))


def _misfits(spec: ToolSpec, arguments: Json) -> list[str]:
    try:
        errors = [best_match([e]) for e in islice(_validator(spec).iter_errors(arguments), _PROBLEMS_SHOWN)]
    except Exception:
        # A broken schema can raise nearly anything. Its server still checks what it is sent.
        logger.warning("The schema of %s cannot be used to check arguments.", spec.name, exc_info=True)
        return []
    return [f"- {error.json_path}: {_middle_cut(error.message)}" for error in errors]


def _middle_cut(message: str) -> str:
    # The message quotes the value first, however long, and gives the reason last.
    half = _PROBLEM_LENGTH // 2
    return message if len(message) <= _PROBLEM_LENGTH else f"{message[:half]}…{message[-half:]}"


@lru_cache(maxsize=1024)
def _validator(spec: ToolSpec) -> Validator:
    # An empty registry, because the default one would fetch any URL that a `$ref` names.
    return validator_for(spec.schema, default=Draft202012Validator)(spec.schema, registry=Registry())
