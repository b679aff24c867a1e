"""What an expression works on: numbers, a fact's JSON and a call's arguments. Whatever is unclear raises Unknown."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from collmbo_bot.guard.policy.arguments import Arguments, fold, read_amount
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.locales.phrases import phrase

# Of a number, on either side of the point. 1e999999999 is short in JSON, and would take minutes to multiply.
_MOST_DIGITS = 40
_NEGATIVE = re.compile(r"\s*-[\d.]+\s*")
_MAY_MEAN_NO = frozenset({"false", "f", "no", "n", "off", "none", "null"})


class Unknown(Exception):
    """The expression has no value. The text says why, and completes "… is not known, because"."""


class MissingArgument(Unknown):
    """The call does not give an argument that the expression needs."""


class Absent:
    """An argument that is missing or null. It is false, so that `notional or qty * price` falls back."""

    def __init__(self, path: str) -> None:
        self.error = MissingArgument(phrase("{path} is missing", path=quoted(path)))

    def __bool__(self) -> bool:
        return False

    def __getitem__(self, key: object) -> "Absent":
        return self


class _ArgumentText(str):
    """A text from an argument or a fact. In a test it is what a server would take it for, so "0" is false."""

    def __bool__(self) -> bool:
        if (amount := as_number(self)) is not None:
            return bool(amount)
        if len(self) and (not (word := fold(self).strip("0")) or word in _MAY_MEAN_NO):
            raise Unknown(phrase("it tests a text that may or may not mean false"))
        return bool(len(self))


def present(operand: Any) -> Any:
    if isinstance(operand, Absent):
        raise operand.error
    return operand


def as_number(operand: Any) -> Fraction | None:
    """Return the number that it plainly is. Brokers write amounts as text, and losses with a minus sign."""
    if isinstance(operand, Fraction):
        return operand
    if isinstance(operand, str) and (amount := read_amount(operand.removeprefix("-"))) is not None:
        return -Fraction(amount) if operand.startswith("-") else Fraction(amount)
    return None


def number(operand: Any) -> Fraction:
    if (found := as_number(present(operand))) is None:
        raise Unknown(phrase("it needs a plain number, and got something else"))
    return found


def items(operand: Any) -> list[Any]:
    if isinstance(operand, FactData) and isinstance(operand.data, list):
        return [operand[Fraction(index)] for index in range(len(operand.data))]
    if not isinstance(present(operand), list | tuple):
        raise Unknown(phrase("it needs a list, and got something else"))
    return list(operand)


def _scalar(raw: Any, path: str) -> Any:
    if isinstance(raw, str | bool):
        return _ArgumentText(raw) if isinstance(raw, str) else raw
    # By way of its text, so that 0.1 is the 0.1 that is sent.
    exact = Decimal(repr(raw) if isinstance(raw, float) else raw)
    if not exact.is_finite() or max(exact.adjusted(), -int(exact.as_tuple().exponent)) > _MOST_DIGITS:
        raise Unknown(phrase("{path} is not a plain number", path=quoted(path)))
    return Fraction(exact)


def fact_operand(data: Any, path: str) -> Any:
    if data is None:
        raise Unknown(phrase("{path} is missing", path=quoted(path)))
    return FactData(data, path) if isinstance(data, dict | list) else _scalar(data, path)


class FactData:
    """An object or a list in a fact. Nothing can stand in for a member that is missing."""

    def __init__(self, data: dict[str, Any] | list[Any], path: str) -> None:
        self.data, self._path = data, path

    def __getitem__(self, key: Any) -> Any:
        data, member = self.data, None
        if isinstance(data, dict):
            member = data.get(str(present(key)))
        elif isinstance(key, Fraction) and key.denominator == 1 and -len(data) <= key < len(data):
            member = data[int(key)]
        return fact_operand(member, f"{self._path}.{present(key)}")


class ArgumentData:
    """The call's arguments, or an object among them. It notes the path of each one that is read."""

    def __init__(self, arguments: Arguments, read: set[str], prefix: str = "", within: str = "") -> None:
        """`within` is the path of the list that `arguments` is an item of, with a final dot."""
        self._arguments, self._read, self._prefix, self._within = arguments, read, prefix, within

    def __getitem__(self, key: Any) -> Any:
        path = f"{self._prefix}{present(key)}"
        value, whole = self._arguments.values.get(path), self._within + path
        if self._arguments.spellings.get(fold(path), 0) > (value is not None):
            raise Unknown(phrase("{path} is given under another spelling", path=quoted(whole)))
        if value and isinstance(value.raw, dict):
            return ArgumentData(self._arguments, self._read, f"{path}.", self._within)
        self._read.add(whole)
        return Absent(whole) if value is None or value.raw is None else self._operand(value.raw, whole)

    def _operand(self, raw: Any, path: str) -> Any:
        if isinstance(raw, dict):
            return ArgumentData(Arguments(raw), self._read, within=f"{path}.")
        # To many servers an empty list means "all".
        if raw is None or raw == []:
            raise Unknown(phrase("{path} is missing", path=quoted(path)))
        if isinstance(raw, list):
            return [self._operand(item, path) for item in raw]
        operand = _scalar(raw, path)
        # Two negative amounts multiply to a positive one, and one takes away from a sum.
        if _NEGATIVE.fullmatch(operand) if isinstance(operand, str) else operand < 0:
            raise Unknown(phrase("{path} is negative", path=quoted(path)))
        return operand
