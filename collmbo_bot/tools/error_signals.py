"""Finds the signs of an error in the JSON that a tool answers with."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from collmbo_bot.core.ram_budget import has_too_many_values
from collmbo_bot.core.tools import Json

# Keys and values are matched in snake case, so `errorCode` and `Error-Code` are both `error_code`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_SUCCESS_KEY = re.compile(r"(is_|was_)?(ok|success|successful|succeeded)")
_ERROR_KEY = re.compile(
    r"(is_?|has_?)?(err|errors?|exceptions?|fault|failed|failures?|fail|reject|rejected|rejection|エラー)"
    r"(_?(code|no|id|type|name|count|message|msg|text|string|description|details?|reason|info|list)s?)?"
)
# Such as `user_errors`. A number under such a key is a measurement, as in `standard_error`.
_QUALIFIED_ERROR_KEY = re.compile(r"(?!on_).+_(errors?|exception)(_(code|message|msg))?")
_TIMEOUT_KEY = re.compile(r"(is_)?timed?_?out")
_STATUS_KEY = re.compile(r"(.+_)?(status|state|outcome|result|code)|type|object|kind|level|severity")
_HTTP_STATUS_KEY = re.compile(r"(http_?|response_)?(status_?code|status|code)")
_EXIT_CODE_KEY = re.compile(r"(exit|ret|return)_?(code|status)")
_MESSAGE_KEYS = {"message", "msg", "detail", "details", "reason", "description"}
# Warnings, and what an object says of its own past, are no verdict on this call.
_ASIDE_KEY = re.compile(r"(.+_)?(last|previous|prev|history|logs?|warnings?)(_.+)?")
_TELLING_KEYS = (
    _SUCCESS_KEY,
    _ERROR_KEY,
    _QUALIFIED_ERROR_KEY,
    _TIMEOUT_KEY,
    _STATUS_KEY,
    _HTTP_STATUS_KEY,
    _EXIT_CODE_KEY,
)

_NO_ERROR = {"", "0", "false", "none", "null", "nil", "no_error", "no_errors", "ok", "success", "n_a"}
_FAILURE = re.compile(
    r"(?<!no_)(?<!not_)(?<![a-z])(err|errors?|errored|fail|failed|failure|fatal|exception|rejected|refused|denied"
    r"|declined|aborted|unsuccessful|invalid|insufficient|forbidden|unauthori[sz]ed|unavailable|exceeded"
    r"|not_(found|ok|allowed)|bad_(request|gateway)|rate_limited|timed?_?out|失敗|エラー)(?![a-z])"
)
_LOST_ANSWER = re.compile(r"timed?[ _-]?out|deadline[ _]exceeded|bad[ _]gateway", re.IGNORECASE)
_LONGEST_STATUS = 60
_BEFORE_JSON = re.compile(r"[\s`\ufeff]*+(json\s++)?(?=[{\[])")
_DECODER = json.JSONDecoder()

Signal = tuple[str, Any]
# Stands for whatever may be in JSON that is too large to parse.
UNCHECKED: Signal = ("error", "not checked")


def write_errors(answers: Sequence[Any], tool: str, arguments: Json) -> list[Signal]:
    """Return each key and value, at any depth, that says that a write went wrong.

    What the call itself asked for is no error: `{"status": "rejected"}` is how `reject_request` succeeds.
    """
    asked = [_normalised(*signal) for signal in _fields([arguments]) if _is_error(*signal)]
    done = {form for word in _snake(tool).split("_") for form in (f"{word}ed", f"{word}d", f"{word[:-1]}ied")}
    asked += [("status", word) for word in done]
    return [
        (key, value)
        for key, value in _fields(answers)
        if _is_error(key, value) and key not in done and _normalised(key, value) not in asked
    ]


def read_errors(answers: Sequence[Any]) -> list[Signal]:
    """Return the errors that are all that a read gives. Beside or inside data, an error is what was looked up."""
    found: list[Signal] = []
    for answer in filter(lambda answer: isinstance(answer, dict), answers):
        found += [(key, False) for key in ("ok", "success") if answer.get(key) is False]
        # Alpaca's server puts its answer under `data`, beside `_` metadata.
        payload = answer["data"] if [key for key in answer if key[:1] != "_"] == ["data"] else answer
        if isinstance(payload, dict):
            told = {key: value for key, value in payload.items() if value and key not in _MESSAGE_KEYS}
            if told == {"status": "error"} or told.keys() <= {"error", "errors"}:
                # A number is a count.
                found += [pair for pair in told.items() if _number(pair[1]) is None and _is_error(*pair)]
    return found


def tells_of_lost_answer(signals: Sequence[Signal]) -> bool:
    """Say whether the server itself got no clear answer from the service behind it, or ours could not be checked."""
    return any(
        (key, value) == UNCHECKED
        or _TIMEOUT_KEY.fullmatch(key)
        or (_HTTP_STATUS_KEY.fullmatch(key) and 500 <= (_number(value) or 0) < 600)
        or (isinstance(value, str) and _LOST_ANSWER.search(value))
        for key, value in signals
    )


def too_large_to_parse(texts: Sequence[str]) -> bool:
    """Say whether the JSON among these texts has too many values."""
    return has_too_many_values(",".join(filter(_BEFORE_JSON.match, texts)))


def parsed(text: str) -> Any:
    """Return the JSON value that the text holds, or else the text."""
    try:
        return text if too_large_to_parse([text]) else json.loads(text)
    except (ValueError, RecursionError):
        return text


def _fields(values: Sequence[Any]) -> Iterator[Signal]:
    """Yield each key that could tell of an error, in snake case, with its value. JSON inside a string counts too."""
    waiting, kind_of = list(values), lru_cache(1024)(_kind_of_key)
    while waiting:
        match waiting.pop():
            case dict(fields):
                if "code" in fields and _is_bare_error_code(fields):
                    yield "error_code", fields["code"]
                for key, value in fields.items():
                    name, aside, telling = kind_of(key)
                    if telling and not aside:
                        yield name, value
                    if not aside and isinstance(value, dict | list | str):
                        waiting.append(value)
            case list(items):
                waiting += items
            case str(text) if _BEFORE_JSON.match(text):
                if has_too_many_values(text):
                    yield UNCHECKED
                else:
                    waiting += _leading_json(text)


def _kind_of_key(key: str) -> tuple[str, bool, bool]:
    """Return it in snake case, whether it is an aside, and whether it could tell of an error."""
    name = _snake(key[:_LONGEST_STATUS])
    return name, bool(_ASIDE_KEY.fullmatch(name)), any(each.fullmatch(name) for each in _TELLING_KEYS)


def _leading_json(text: str) -> Iterator[Any]:
    """Yield the objects and lists that a text begins with: in a code fence, one a line, or before a remark."""
    position = 0
    with suppress(ValueError, RecursionError):
        while gap := _BEFORE_JSON.match(text, position):
            value, position = _DECODER.raw_decode(text, gap.end())
            yield value


def _normalised(key: str, value: Any) -> Signal:
    is_status = key.endswith(("status", "state", "result", "outcome"))
    return "status" if is_status else key, _snake(value) if _is_short_text(value) else value


def _is_error(key: str, value: Any) -> bool:
    if _SUCCESS_KEY.fullmatch(key):
        return value in (False, "false", "False")
    if _TIMEOUT_KEY.fullmatch(key):
        return value is True
    if _ERROR_KEY.fullmatch(key):
        return _says_something(value)
    if _QUALIFIED_ERROR_KEY.fullmatch(key):
        return _number(value) is None and not isinstance(value, bool) and _says_something(value)
    if (number := _number(value)) is not None:
        if _HTTP_STATUS_KEY.fullmatch(key):
            return 400 <= number < 600 and (key != "code" or isinstance(value, int))
        return bool(_EXIT_CODE_KEY.fullmatch(key)) and number != 0
    if value is False:
        return key in ("status", "result")
    return bool(_STATUS_KEY.fullmatch(key) and _is_short_text(value) and _names_a_failure(key, value))


def _names_a_failure(key: str, value: str) -> bool:
    word = _snake(value)
    if key in ("status", "result") and word in ("ng", "nok"):
        return True
    # The SDKs wrap plain text as a result, and plain text is never searched.
    return bool(_FAILURE.fullmatch(word) if key == "result" else _FAILURE.search(word))


def _is_bare_error_code(fields: Json) -> bool:
    """Recognise `{"code": -2010, "msg": "…"}`: a number that is neither zero nor HTTP's success, and only words."""
    code, rest = _number(fields.get("code")), fields.keys() - {"code"}
    if not code or 200 <= code < 400 or not rest or not rest <= _MESSAGE_KEYS | {"data"}:
        return False
    return any(_says_something(fields[key]) for key in rest - {"data"})


def _says_something(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return any(part and not (_is_short_text(part) and _snake(part) in _NO_ERROR) for part in parts)


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"-?[0-9]{1,12}", value) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _is_short_text(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_STATUS


def _snake(text: str) -> str:
    return "_".join(_WORD.findall(text)).lower()
