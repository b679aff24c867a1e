"""Tells what a table's column holds, and turns its cells into exact numbers and dates."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from typing import Any, Literal

from collmbo_bot.core.cuts import trim_partial_value
from collmbo_bot.text import normalized

# A datetime is a date too. None is an empty cell, or an error.
CellValue = int | Decimal | bool | date | str | None
ColumnKind = Literal["text", "integer", "decimal", "date", "datetime", "boolean"]

# Cells that differ only in their digits have one shape, so a million cells need only a few judgements.
_SHAPE = bytes.maketrans(b"23456789", b"11111111")
_ABSENT = re.compile(
    r"|[-‐–—―ー]+|n/?a|nan|null|none|#(n/a|[a-z/0_]+[!?]|getting_data|#+)|err:\d+", re.IGNORECASE
)
_CURRENCY = r"[A-Z]{0,2}[$¥\\€£₩₹₽₺₫฿]|円|元|ドル|USD|JPY|EUR|GBP|CHF|CNY|AUD|CAD|KRW"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–▲△])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+−–▲△(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]{0,80}\d)?)(?P<power>[eE][-+]?\d{1,3})?"
    rf" ?(?P<after>%|{_CURRENCY})?(?P<close>\)|-)?"
)
# By decimal mark. A leading zero makes a code, and groups of two are India's.
_DIGITS = {
    mark: re.compile(
        rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{group}'’ ]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})?([{mark}]\d+)?"
    )
    for mark, group in (".,", ",.")
}
_GROUPING = {".": str.maketrans("", "", ",'’ "), ",": str.maketrans(",", ".", ".'’ ")}
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
# The year before each Japanese era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "R": 2018, "H": 1988, "S": 1925}
_DATE = re.compile(
    rf"(?P<era>{'|'.join(_ERAS)})?(?P<a>\d{{4}}|元|\d\d?|{_MONTH})(?:[-/. 年]|\. )"
    rf"(?P<b>\d\d?|{_MONTH})(?:[-/. 月]|[.,] )(?P<c>\d{{4}}|\d\d?)日?"
    r"(?: ?\(\w{1,3}\))?(?:(?:T|,? )(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r" ?(?P<half>[AP]M)?(?P<zone>Z|[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Column:
    name: str
    # Runs of cells in UTF-8, joined by NUL. An object for each cell would take ten times the memory.
    blocks: Sequence[bytes]
    # If not, its name is its place.
    titled: bool = True
    kind: ColumnKind = "text"
    # A currency's sign, or "%". The value of 12.5% is 0.125.
    unit: str = ""
    # What was assumed or left undecided. Whoever uses the column must be told.
    notes: tuple[str, ...] = ()
    # The decimal mark, if its cells prove it.
    mark: str = ""
    convert: Callable[[str], CellValue] = str.strip

    def cells(self) -> Iterator[str]:
        """Yield each cell as it is written."""
        return chain.from_iterable(block.decode().split("\0") for block in self.blocks)

    def values(self) -> Iterator[CellValue]:
        """Yield each cell's value. A word among numbers or dates stays text."""
        for block in self.blocks:
            cells = block.decode().split("\0")
            distinct = {cell: self.convert(cell) if cell else None for cell in set(cells)}
            yield from map(distinct.__getitem__, cells)


def typed_columns(columns: Sequence[Column], usual_mark: str, *, sure: bool = False) -> list[Column]:
    """Give each column its kind. `usual_mark` decides 1.234 where no cell of the table does, unless it is empty."""
    found = [_typed(column, "", proven=False) for column in columns]
    marks = {column.mark for column in found} - {""}
    mark = usual_mark if sure or not marks else next(iter(marks)) if len(marks) == 1 else ""
    return [
        _typed(column, mark, proven=sure or bool(marks))
        if mark and first.kind == "text" and first.notes
        else first
        for column, first in zip(columns, found, strict=True)
    ]


def kind_of(cell: str) -> Literal["absent", "number", "date", "boolean", "code", "word"]:
    """Tell what one cell looks like. A code is any other text with a digit in it."""
    plain = normalized(cell)
    if _ABSENT.fullmatch(plain):
        return "absent"
    if not _DIGIT.search(plain):
        return "boolean" if plain.lower() in {"true", "false"} else "word"
    if _marks(plain):
        return "number"
    return "date" if (parts := _DATE.fullmatch(plain)) and _orders(parts) else "code"


def _orders(parts: re.Match[str]) -> set[str]:
    """Return the orders in which these could be a year, a month and a day."""
    a, b, c = parts["a"], parts["b"], parts["c"]
    if parts["era"]:
        # R1-2-3 is more often a shelf.
        known = not parts["era"].isascii() or (parts["era"].isupper() and "-" not in parts.string[:6])
        return {"ymd"} if known and (a == "元" or (a.isdigit() and len(a) < 3)) else set()
    if len(a) == 4 and a.isdigit():
        return {"ymd"}
    if a == "元":
        return set()
    named = {"mdy"} if a.isalpha() else {"dmy"} if b.isalpha() else set()
    if len(c) == 4 or (named and len(c) == 2):
        return named or {"dmy", "mdy"}
    # With dots or hyphens, it is more often a version or a code.
    if named or parts.string.count("/") != 2:
        return set()
    return ({"ymd"} if len(a) == 2 else set()) | ({"dmy", "mdy"} if len(c) == 2 else set())


def _typed(column: Column, mark: str, *, proven: bool) -> Column:
    shapes: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for block in column.blocks:
        for shape, count in Counter(block.translate(_SHAPE).decode().split("\0")).items():
            kind = shapes[shape] = shapes.get(shape) or kind_of(shape)
            counts[kind] += count if shape else 0
        if counts["code"]:
            return _spoilt(column, block) if counts["number"] + counts["date"] > counts["code"] else column
        if counts["word"] > max(counts["number"] + counts["date"] + counts["boolean"], 100):
            return column
    kinds = [kind for kind in ("number", "date", "boolean") if counts[kind]]
    if len(kinds) != 1 or counts["word"] > counts[kinds[0]]:
        return column
    own = [shape for shape, kind in shapes.items() if kind == kinds[0]]
    if kinds[0] == "number":
        typed = _numbers(column, own, mark, proven=proven)
    elif kinds[0] == "date":
        typed = _dates(column, own)
    else:
        typed = replace(column, kind="boolean", convert=lambda cell: normalized(cell).lower() == "true")
    odd = typed.kind != "text" and (counts["absent"] or counts["word"])
    return _with_odd_cells(typed, shapes, counts) if odd else typed


def _spoilt(column: Column, block: bytes) -> Column:
    """Return a column that is mostly numbers or dates as text, and say which cell is neither."""
    odd = next((cell for cell in block.decode().split("\0") if kind_of(cell) == "code"), "")
    return replace(column, notes=(f"{_quoted(odd)} is no number or date, so all of it stays text",))


def _quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 100 else trim_partial_value(cell[:100]) + "…")


def _with_odd_cells(typed: Column, shapes: dict[str, str], counts: Counter[str]) -> Column:
    notes = []
    for kind, fate in (("absent", "count as empty"), ("word", "stay text")):
        if counts[kind]:
            example = next(shape for shape in shapes if shape and shapes[shape] == kind)
            notes.append(f"cells such as {_quoted(example)} {fate} ({counts[kind]} in all)")
    return replace(typed, notes=(*typed.notes, *notes), convert=partial(_unless_odd, typed.convert))


def _unless_odd(convert: Callable[[str], CellValue], cell: str) -> CellValue:
    if _DIGIT.search(cell) and cell.strip()[0] not in "#E":
        return convert(cell)
    kind = kind_of(cell)
    return None if kind == "absent" else cell if kind == "word" else convert(cell)


def _marks(plain: str) -> set[str]:
    """Return the decimal marks with which this is a number."""
    if not (parts := _AMOUNT.fullmatch(plain)) or plain.count("(") != plain.count(")"):
        return set()
    # 7E12 is more often a code.
    if parts["power"] and parts["power"].isalnum() and parts["digits"].isdigit():
        return set()
    return {mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(parts["digits"])}


def _numbers(column: Column, shapes: Sequence[str], mark: str, *, proven: bool) -> Column:
    amounts = [parts for shape in shapes if (parts := _AMOUNT.fullmatch(normalized(shape)))]
    marks = set.intersection(*(_marks(parts.string) for parts in amounts))
    units = {parts["before"] or parts["after"] or "" for parts in amounts}
    signs = {"¥" if unit in {"円", "\\", "JPY"} else unit for unit in units} - {""}
    if len(signs) > 1 or not marks:
        mixed = " and ".join(sorted(signs)[:3]) if marks else "decimal points and decimal commas"
        return replace(column, notes=(f"it mixes {mixed}, so it stays text",))
    notes = ["some of its cells have % and some do not"] if units == {"%", ""} else []
    if len(marks) == 1:
        mark = next(iter(marks))
    elif any({".", ","} & set(parts["digits"]) for parts in amounts):
        doubt = next(
            cell for cell in column.cells() if {".", ","} & set(normalized(cell)) and _marks(normalized(cell))
        )
        if not mark:
            return replace(column, notes=(f"{doubt!r} may have decimals or thousands, so it stays text",))
        notes += [] if proven else [f"{doubt!r} is taken as {_number(mark, doubt)}"]
    mark = mark or "."
    whole = not any(mark in parts["digits"] or parts["power"] or parts["after"] == "%" for parts in amounts)
    plain = mark == "." and all(map(_PLAIN_NUMBER.fullmatch, shapes))
    exact: Callable[[str], Any] = (int if whole else Decimal) if plain else partial(_number, mark)
    return replace(
        column,
        kind="integer" if whole else "decimal",
        unit="".join(signs),
        notes=tuple(notes),
        mark=mark if len(marks) == 1 else "",
        convert=(lambda cell: int(exact(cell))) if whole and not plain else exact,
    )


def _number(mark: str, cell: str) -> Decimal:
    parts = _AMOUNT.fullmatch(normalized(cell))
    assert parts
    negative = parts["close"] or (parts["sign"] or parts["inner"] or "+") != "+"
    power = int((parts["power"] or "e0")[1:]) - 2 * (parts["after"] == "%")
    return Decimal(f"{'-' if negative else ''}{parts['digits'].translate(_GROUPING[mark])}e{power}")


def _dates(column: Column, shapes: Sequence[str]) -> Column:
    found = [parts for shape in shapes if (parts := _DATE.fullmatch(normalized(shape)))]
    timed = any(parts["hour"] for parts in found)
    if len({bool(parts["zone"]) for parts in found}) > 1:
        return replace(column, notes=("only some of its times have a time zone, so it stays text",))
    if all(re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:[-+\d:.Z]+$)", shape, re.ASCII) for shape in shapes):
        readers: list[Callable[[str], date]] = [datetime.fromisoformat if timed else date.fromisoformat]
    else:
        open_orders = [orders for orders in map(_orders, found) if len(orders) > 1]
        readers = [partial(_date, order, timed) for order in set().union(*open_orders) or {""}]
    fitting = [reader for reader in readers if _reads_all(column, reader)]
    if len(fitting) == 1:
        short = any(
            not parts["era"] and not re.search(r"\d{4}", parts["a"] + " " + parts["c"]) for parts in found
        )
        notes = ("its two-digit years are taken as 1969 to 2068",) if short else ()
        return replace(column, kind="datetime" if timed else "date", convert=fitting[0], notes=notes)
    example = next(cell for cell in column.cells() if kind_of(cell) == "date")
    why = (
        f"the order of year, month and day in {example!r} is not certain"
        if fitting
        else "not all its dates exist"
    )
    return replace(column, notes=(f"{why}, so it stays text",))


def _reads_all(column: Column, reader: Callable[[str], date]) -> bool:
    for block in column.blocks:
        for cell in set(block.decode().split("\0")):
            try:
                reader(cell)
            except ValueError:
                if kind_of(cell) == "date":
                    return False
    return True


@lru_cache(maxsize=4096)
def _day(order: str, written: str) -> str:
    """Return a date in ISO form. `order` decides only where the date's own form leaves a choice."""
    parts = _DATE.fullmatch(written)
    assert parts
    orders = _orders(parts)
    if len(orders) == 1:
        (order,) = orders
    if order not in orders:
        raise ValueError(written)
    year, month, day = (parts["abc"[order.index(each)]] for each in "ymd")
    if parts["era"]:
        year = str(_ERAS[parts["era"]] + int(year.replace("元", "1")))
    elif len(year) == 2:
        year = ("20" if int(year) < 69 else "19") + year
    number = _MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
    return f"{int(year)}-{number:02}-{int(day):02}"


def _date(order: str, timed: bool, cell: str) -> date:
    if not (parts := _DATE.fullmatch(normalized(cell))):
        raise ValueError(cell)
    *_, hour, rest, half, zone = parts.groups("")
    day = _day(order, parts.string[: parts.end("c")])
    if not hour:
        return datetime.fromisoformat(day) if timed else date.fromisoformat(day)
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return datetime.fromisoformat(f"{day}T{hours:02}{rest}{zone}")
