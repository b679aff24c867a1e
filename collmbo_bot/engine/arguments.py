"""Reads a call's arguments, checks them against the tool's schema, and mends those with one clear meaning."""

import copy
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby, islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from collmbo_bot.core.strict_json import parse_json
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Json, ToolSpec

logger = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 5
_PROBLEM_LENGTH = 400
# A value that is decoded in one pass may hold others to mend in the next.
_PASSES = 4
_ENVELOPES = ("arguments", "parameters", "args", "input", "properties", "kwargs")
_WORDS_FOR_NOTHING = ("", "null", "None", "undefined")
_TYPES = {"boolean": bool, "integer": int | float, "number": int | float, "array": list, "object": dict}
_WRAPPED_URL = re.compile(r"<(https?://[^\s<>|]+)(?:\|[^<>]*)?>|\[[^\[\]]*\]\((https?://\S+)\)")
_LEAVE_OUT = object()

# The new value for each place in the arguments.
_Changes = dict[tuple[str | int, ...], Any]


# Servers differ on formats, so only this is checked: none takes a link in Slack's or Markdown's brackets as a URI.
_FORMATS = FormatChecker(formats=())
_FORMATS.checks("uri")(lambda value: not (isinstance(value, str) and _WRAPPED_URL.fullmatch(value)))


def parse_arguments(text: str) -> Json:
    """Strict JSON only: what is shown for approval must be what any server will read."""
    value = parse_json(text.strip() or "{}")
    if value is not None and not isinstance(value, dict):
        raise ValueError("they must be in braces")
    return value or {}


def schema_problems(spec: ToolSpec, arguments: Json) -> list[str]:
    """Return a line for the model about each of the first few values that the schema refuses."""
    try:
        errors = [best_match([e]) for e in islice(_validator(spec).iter_errors(arguments), _PROBLEMS_SHOWN)]
    except Exception:
        # A broken schema can raise nearly anything. Its server still checks what it is sent.
        logger.warning("The schema of %s cannot be used to check arguments.", spec.name, exc_info=True)
        return []
    return [f"- {error.json_path}: {_middle_cut(error.message)}" for error in errors]


def mended(tool: Tool, arguments: Json) -> Json:
    """Return the arguments with each value that the schema refuses put right, where it has one meaning."""
    # `quantity: 0` or `ids: []` on a write may mean none, where the server takes a missing value to mean all.
    zero_is_unused = tool.read_only or tool.confirmation is not None
    result = copy.deepcopy(_unwrapped(tool, arguments))
    try:
        for _ in range(_PASSES):
            errors = _validator(tool.spec).iter_errors(result)
            changes = {k: v for error in errors for k, v in _changes(error, zero_is_unused).items()}
            if not changes:
                break
            # The deepest first, while the way to them still stands.
            for path in sorted(changes, key=len, reverse=True):
                _apply(result, path, changes[path])
    except Exception:
        logger.warning("The schema of %s cannot be used to mend arguments.", tool.spec.name, exc_info=True)
        return arguments
    return result


def _unwrapped(tool: Tool, arguments: Json) -> Json:
    """Take the arguments out of `{"name": …, "arguments": {…}}`, unless the tool has such parameters."""
    keys = [key for key, value in arguments.items() if (key, value) != ("name", tool.spec.name)]
    if len(keys) == 1 and keys[0] in _ENVELOPES and keys[0] not in (tool.spec.schema.get("properties") or ()):
        inner = _converted(given, ["object"]) if isinstance(given := arguments[keys[0]], str) else given
        return inner if isinstance(inner, dict) else arguments
    return arguments


def _changes(error: ValidationError, zero_is_unused: bool) -> _Changes:
    value: Any = error.instance
    path, rule = tuple(error.absolute_path), error.validator_value
    if error.context:
        return _changes_for_union(error.context, zero_is_unused)
    if error.validator == "additionalProperties" and isinstance(schema := error.schema, dict):
        unknown = () if "patternProperties" in schema else value.keys() - schema.get("properties", {}).keys()
        return {(*path, key): _LEAVE_OUT for key in unknown if value[key] in (None, "", {})}
    if not path:
        return {}
    new = None
    if error.validator == "type":
        new = _converted(value, rule if isinstance(rule, list) else [rule])
    elif error.validator in ("enum", "const"):
        new = _only_choice(value, rule if error.validator == "enum" else [rule])
    elif error.validator == "format" and (url := _WRAPPED_URL.fullmatch(value)):
        new = url[1] or url[2]
    is_zero = value in (0, [], {}) and value is not False
    is_unused = value is None or value in _WORDS_FOR_NOTHING or (zero_is_unused and is_zero)
    if new is None and is_unused and isinstance(path[-1], str):
        new = _LEAVE_OUT
    return {} if new is None else {path: new}


def _changes_for_union(errors: Iterable[ValidationError], zero_is_unused: bool) -> _Changes:
    """The changes on which all the branches that can be met agree."""
    options = []
    for _, branch in groupby(errors, key=lambda error: error.relative_schema_path[0]):
        each = [_changes(error, zero_is_unused) for error in branch]
        if all(each):
            options.append({path: new for changes in each for path, new in changes.items()})
    return options[0] if options and all(option == options[0] for option in options) else {}


def _converted(value: Any, types: list[Any]) -> Any:
    """What a string spells as one of these types, or None.

    A number never becomes a string: the code 0700 or the version 1.10 has lost a digit by now.
    """
    if not isinstance(value, str) or value in _WORDS_FOR_NOTHING:
        return None
    with suppress(ValueError):
        decoded = parse_json(value.lower() if value.lower() in ("true", "false") else value)
        kinds = ["boolean"] if isinstance(decoded, bool) else _TYPES
        if any(kind in types and isinstance(decoded, _TYPES[kind]) for kind in kinds):
            return decoded
    # With a separator in it, it may be one item or several.
    return [value] if types == ["array"] and re.fullmatch(r"[^\s,;|、\[\]{}]+", value) else None


def _only_choice(value: Any, choices: Any) -> Any:
    """The one choice that differs from the value only in case or in quotes, or None."""
    same = [each for each in choices if str(each).casefold() == str(value).strip().casefold()]
    return same[0] if len(same) == 1 and value is not None else None


def _apply(arguments: Any, path: tuple[str | int, ...], new: Any) -> None:
    for step in path[:-1]:
        arguments = arguments[step]
    if new is _LEAVE_OUT:
        del arguments[path[-1]]
    else:
        arguments[path[-1]] = new


def _middle_cut(message: str) -> str:
    # The message quotes the value first, however long, and gives the reason last.
    half = _PROBLEM_LENGTH // 2
    return message if len(message) <= _PROBLEM_LENGTH else f"{message[:half]}…{message[-half:]}"


@lru_cache(maxsize=1024)
def _validator(spec: ToolSpec) -> Validator:
    draft = _with_nullable(validator_for(spec.schema, default=Draft202012Validator))
    # With `$schema`, a reference to the root would go back to the plain draft.
    schema = {key: value for key, value in spec.schema.items() if key != "$schema"}
    # An empty registry, because the default one would fetch any URL that a `$ref` names.
    return draft(schema, registry=Registry(), format_checker=_FORMATS)


@cache
def _with_nullable(draft: type[Validator]) -> type[Validator]:
    """The draft with OpenAPI's `nullable: true`, which the model is offered as a type."""

    def unless_null(check: Callable[..., Any]) -> Callable[..., Iterator[ValidationError]]:
        def checked(validator: Validator, rule: Any, value: Any, schema: Json) -> Iterator[ValidationError]:
            if value is not None or schema.get("nullable") is not True:
                yield from check(validator, rule, value, schema) or ()

        return checked

    checks = {keyword: unless_null(check) for keyword, check in draft.VALIDATORS.items()}
    extended: type[Validator] = extend(draft, checks)  # type: ignore[no-untyped-call]
    return extended
