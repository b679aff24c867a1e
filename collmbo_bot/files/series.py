"""Lines up the columns of one or more tables along a chart's axis."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

from collmbo_bot.files.columns import CellValue, Column, kind_of
from collmbo_bot.files.tables import NoTable, Table

MOST_POINTS = 200_000
MOST_SERIES = 8
# Unix time, in seconds or milliseconds.
TIMESTAMP = re.compile(r"1\d{9}(\d{3})?")
_MONTH = re.compile(r"((?:19|20)\d\d)[-/年](0?[1-9]|1[0-2])月?")
_COMPACT_DATE = re.compile(r"(19|20)\d{6}")


@dataclass(frozen=True)
class Series:
    labels: Sequence[str]
    # By name, then by the label's index, in order. None is a gap in the line.
    values: Mapping[str, Mapping[int, float | None]]
    # If the labels are dates: their times in seconds, in order.
    times: Sequence[float] = ()
    notes: Sequence[str] = ()


def find_series(tables: Sequence[Table], x: str | None, y: Sequence[str]) -> Series:
    """Return a series for each table's columns among `y`. Raises NoTable."""
    if sum(table.count for table in tables) > MOST_POINTS:
        raise NoTable(f"A chart takes at most {MOST_POINTS:,} rows.")
    axes = [_axis(table, x) for table in tables]
    times = [_times(table, axis) for table, axis in zip(tables, axes, strict=True)]
    labels: dict[tuple[Hashable, int], str] = {}
    points: dict[str, dict[tuple[Hashable, int], float | None]] = {}
    notes = []
    for number, (table, axis) in enumerate(zip(tables, axes, strict=True)):
        cells = list(axis.cells()) if axis else [str(row + 1) for row in range(table.count)]
        keys = _numbered(times[number] if all(times) else dict(enumerate(cells)))
        labels |= {key: cells[row] for row, key in keys.items()}
        columns = [column for name in dict.fromkeys(y) for column in table.columns if column.name == name]
        for column in columns:
            values = _numbers(column)
            name = column.name + f" ({column.unit})" * bool(column.unit)
            name += f" {table.name} #{number + 1}" * (len(tables) > 1)
            points[name] = {key: values[row] for row, key in keys.items()}
        notes += table.notes([column.name for column in [*columns, *filter(None, [axis])]])
        if len(keys) < table.count:
            notes.append(f"Left out, having no date: {table.count - len(keys)} rows.")
    if len(points) > MOST_SERIES:
        raise NoTable(f"A chart takes at most {MOST_SERIES} series.")
    order = _ordered(list(labels), dated=all(times), merged=len(tables) > 1)
    index = {key: place for place, key in enumerate(order)}
    return Series(
        [labels[key] for key in order],
        {name: dict(sorted((index[key], v) for key, v in own.items())) for name, own in points.items()},
        [float(str(time)) for time, _ in order] if all(times) else (),
        notes,
    )


def _ordered(keys: list[tuple[Hashable, int]], *, dated: bool, merged: bool) -> list[tuple[Hashable, int]]:
    if dated or (merged and all(re.fullmatch(r"-?\d+(\.\d+)?", str(label)) for label, _ in keys)):
        return sorted(keys, key=lambda key: (float(str(key[0])), key[1]))
    return keys


def _numbered(labels: Mapping[int, Hashable]) -> dict[int, tuple[Hashable, int]]:
    """Tell apart the rows that have the same label."""
    seen: Counter[Hashable] = Counter()
    keys = {}
    for row, label in labels.items():
        seen[label] += 1
        keys[row] = label, seen[label]
    return keys


def _axis(table: Table, x: str | None) -> Column | None:
    if not x:
        return None
    # Tables from different tools name their dates differently.
    fitting = [column for column in table.columns if column.name == x] or [
        column for column in table.columns if column.kind in {"date", "datetime"}
    ]
    if len(fitting) != 1:
        raise NoTable(f"There is no column {x!r} among {[column.name for column in table.columns[:30]]}.")
    return fitting[0]


def _times(table: Table, axis: Column | None) -> dict[int, float]:
    """Return the time of each row that has one, if the column holds dates."""
    if not axis:
        return {}
    found = {row: time for row, value in enumerate(axis.values()) if (time := _time(value)) is not None}
    dated = axis.kind in {"date", "datetime"} or len(found) >= table.count - len(table.totals)
    return found if dated else {}


def _time(value: CellValue) -> float | None:
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    if stamp := TIMESTAMP.fullmatch(str(value)):
        return int(stamp[0]) / (1000 if stamp[1] else 1)
    if _COMPACT_DATE.fullmatch(str(value)):
        with suppress(ValueError):
            return _time(date.fromisoformat(str(value)))
    month = _MONTH.fullmatch(str(value))
    return _time(date(int(month[1]), int(month[2]), 1)) if month else None


def _numbers(column: Column) -> list[float | None]:
    if column.kind not in {"integer", "decimal"}:
        odd = next((cell for cell in column.cells() if kind_of(cell) not in {"number", "absent"}), "")
        why = "; ".join(column.notes) or (f"it holds {odd[:40]!r}" if odd else "it is empty")
        raise NoTable(f"{column.name!r} is not a column of numbers: {why}.")
    scale = 100 if column.unit == "%" else 1
    numbers = [float(Decimal(v) * scale) if isinstance(v, int | Decimal) else None for v in column.values()]
    if not all(math.isfinite(number * 1e9) for number in numbers if number):
        raise NoTable(f"{column.name!r} holds a number that is too large to draw.")
    return numbers
