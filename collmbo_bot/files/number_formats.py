"""Writes a spreadsheet's number with the signs and units of its format, and never rounds it."""

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|G/標準|G/通用格式|G/표준|.', re.IGNORECASE | re.DOTALL
)
_GENERAL = ("general", "g/標準", "g/通用格式", "g/표준")
_CONDITION = re.compile(r"\[([<>=]+)(-?[\d.]+)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?")


@dataclass(frozen=True)
class _FormatSection:
    """One of a format's parts between semicolons."""

    tokens: tuple[str, ...]
    # Where the placeholders of digits are among the tokens.
    places: tuple[int, ...]
    condition: re.Match[str] | None


def plain(value: float) -> str:
    """Write a number without a format."""
    # Past the 15 digits that Excel shows, a fraction holds only noise. A whole number may be an id.
    return str(int(value)) if value.is_integer() and abs(value) <= 2**53 else f"{value:.15g}"


@cache
def is_date(code: str) -> bool:
    """Whether a format shows a date, a time or a duration."""
    tokens = "".join(token for token in _TOKEN.findall(code) if len(token) == 1)
    return bool(re.search(r"(?i)[ymdhsg]|e(?![-+])", tokens) or re.search(r"(?i)\[[hms]+\]", code))


@cache
def is_plain(code: str) -> bool:
    """Whether a format only rounds, groups or aligns, so that the bare number says the same."""
    return not is_date(code) and all(formatted(value, code) == plain(value) for value in (1.0, 1234567.0))


def formatted(value: float, code: str) -> str:
    """Write 0.125 under `0%` as 12.5%, and 600001 under `000-0000` as 060-0001. A negative number gets a minus."""
    section = next((each for each in _sections(code) if _applies(each, value)), None)
    # Fractions and exponents are only other spellings.
    if not section or not section.places or {"/", "E", "e"} & set(section.tokens):
        return plain(value)
    tokens, first, last = section.tokens, section.places[0], section.places[-1] + 1
    pattern, prefix, suffix = tokens[first:last], _literal(tokens[:first]), _literal(tokens[last:])
    thousands = len(after := "".join(tokens[last:])) - len(after.lstrip(","))
    number = Decimal(plain(abs(value))).scaleb(2 * ("%" in tokens) - 3 * thousands).normalize()
    whole, _, decimals = "".join(pattern).partition(".")
    if _literal(tuple(token for token in pattern if token not in _DIGITS)) and len(section.places) > 1:
        if number != int(number) or decimals:
            return plain(value)
        digits = _spread(str(int(number)), pattern)
    elif prefix.strip() or suffix.strip() or whole.count("0") > 1:
        integer, _, fraction = format(number, ",f" if "," in whole else "f").partition(".")
        digits = f"{integer.zfill(whole.count('0'))}.{fraction.ljust(decimals.count('0'), '0')}".rstrip(".")
    else:
        return plain(value)
    return "-" * (value < 0) + f"{prefix.lstrip(' +')}{digits}{suffix}".strip()


@cache
def _sections(code: str) -> list[_FormatSection]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append("#" if token.lower() in _GENERAL else token)
    return [
        _FormatSection(
            tuple(tokens),
            tuple(place for place, token in enumerate(tokens) if token in _DIGITS),
            next(filter(None, map(_CONDITION.fullmatch, tokens)), None),
        )
        for tokens in groups
    ]


def _applies(section: _FormatSection, value: float) -> bool:
    condition = section.condition
    return not condition or _COMPARISONS[condition[1]](value, float(condition[2]))


def _literal(tokens: tuple[str, ...]) -> str:
    """Return what these tokens print, without padding, colours or separators."""
    return "".join(map(_printed, tokens))


def _printed(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*,.@":
        return ""
    return token[1:].removesuffix('"') if token[0] in '"\\' else token


def _spread(digits: str, pattern: tuple[str, ...]) -> str:
    """Put digits into the placeholders from the right, as for a postcode or a telephone number."""
    written = ""
    for token in reversed(pattern):
        if token in _DIGITS:
            written, digits = (digits[-1:] or "0" * (token == "0")) + written, digits[:-1]
        else:
            written = _printed(token) + written
    return digits + written
