"""Turns what a person typed or picked into the value that a field asks for."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime

from pydantic import AnyUrl

from collmbo_bot.core.questions import Field, Value
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.text import folded, normalized

_YES = frozenset({"y", "yes", "true", "はい"})
_NO = frozenset({"n", "no", "false", "いいえ"})
# A comma only where it can mean nothing but thousands: "1,5" and "0,500" are refused, not guessed at.
_NUMBER = re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


def read_field(field: Field, raw: str | list[str] | None) -> Value | None:
    """None for a field left blank. Raises ValueError, with words for the person."""
    items = [item for item in ([raw] if isinstance(raw, str) else raw or []) if item.strip()]
    if not items:
        if field.required:
            raise ValueError(phrase("This is required."))
        return None
    if field.kind == "choices":
        return _read_choices(field, items)
    if len(items) > 1:
        raise ValueError(phrase("Give just one."))
    match field.kind:
        case "choice":
            return _read_choice(field, items[0])
        case "boolean":
            return read_yes_or_no(items[0])
        case "number" | "integer":
            return _read_number(field, items[0])
        case "text":
            text = _read_format(field.format, items[0]) if field.format else items[0]
            _check_bounds(field, len(text), lambda bound: phrase("Write {bound} characters.", bound=bound))
            return text


def write_field(value: Value) -> str:
    """A value as a person would type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)


def read_yes_or_no(text: str) -> bool:
    word = folded(text)
    if word not in _YES | _NO:
        raise ValueError(phrase("Answer yes or no."))
    return word in _YES


def _read_choices(field: Field, items: list[str]) -> list[str]:
    chosen = list(dict.fromkeys(_read_choice(field, item) for item in items))
    _check_bounds(field, len(chosen), lambda bound: phrase("Choose {bound}.", bound=bound))
    return chosen


def _read_choice(field: Field, text: str) -> str:
    if any(choice.value == text for choice in field.choices):
        return text
    word = folded(text)
    meant = {c.value for c in field.choices if word in (folded(c.value), folded(c.label))}
    if len(meant) != 1:
        raise ValueError(phrase("Choose from the list."))
    return meant.pop()


def _read_number(field: Field, text: str) -> int | float:
    # Normalising would turn 10² into 102.
    has_other_numerals = any(c.isnumeric() and not c.isdecimal() for c in text)
    text = "" if has_other_numerals else normalized(text).replace("−", "-")
    digits = text.replace(",", "")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(digits)):
        raise ValueError(phrase("Enter a number, such as 12 or 1234.5."))
    # A float would round a long id or amount.
    whole = re.fullmatch(r"([+-]?\d+)(?:\.0*)?", digits)
    if field.kind == "integer" and not whole:
        raise ValueError(phrase("Enter a whole number."))
    number = int(whole[1]) if whole else float(digits)
    _check_bounds(field, number, lambda bound: phrase("Enter {bound}.", bound=bound))
    return number


def _read_format(name: str, text: str) -> str:
    text = text.strip() if name == "uri" else normalized(text)
    try:
        match name:
            case "date":
                return date.fromisoformat(text.replace("/", "-")).isoformat()
            case "date-time" if (moment := datetime.fromisoformat(text.replace("/", "-"))).tzinfo:
                return moment.isoformat()
            case "email" if re.fullmatch(r"[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+", text):
                return text
            case "uri" if AnyUrl(text) and len(text.split()) == 1:
                return text
    except ValueError:
        pass
    raise ValueError(
        {
            "date": phrase("Enter a date, such as 2027-01-31."),
            "date-time": phrase("Enter a date and time with its offset, such as 2027-01-31 09:00+09:00."),
            "email": phrase("Enter an email address, such as name@example.com."),
            "uri": phrase("Enter a whole address, such as https://example.com/page."),
        }[name]
    )


def _check_bounds(field: Field, amount: float, advice: Callable[[str], str]) -> None:
    if field.minimum is not None and amount < field.minimum:
        raise ValueError(advice(phrase("at least {bound}", bound=f"{field.minimum:,.15g}")))
    if field.maximum is not None and amount > field.maximum:
        raise ValueError(advice(phrase("at most {bound}", bound=f"{field.maximum:,.15g}")))
