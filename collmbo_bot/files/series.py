"""Finds the numbers to chart in a text: JSON of any shape, or CSV."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from typing import Any

MOST_POINTS = 200_000
_LISTED = 20
# A comma only where it can mean nothing but thousands.
_NUMBER = re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_JSON_START = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)

Columns = Mapping[str, Sequence[Any]]


class Unchartable(Exception):
    """The text tells the model what to change."""


@dataclass(frozen=True)
class Series:
    labels: Sequence[str]
    # By name. None is a gap.
    values: Mapping[str, Sequence[float | None]]


def find_series(text: str, x: str | None, y: Sequence[str], path: str | None) -> Series:
    tables, wanted = dict(_tables(text)), [*y, x] if x else y
    fitting = {
        place: columns
        for place, columns in tables.items()
        if all(name in columns for name in wanted) and (len(tables) == 1 or not path or path == place)
    }
    if len(fitting) != 1:
        listed = [
            f"path {place!r}: {list(tables[place])[:_LISTED]}" for place in islice(fitting or tables, _LISTED)
        ]
        why = "Several tables fit: give `path`." if fitting else "No table has those fields."
        raise Unchartable(" ".join([why, *listed])[:2000])
    (columns,) = fitting.values()
    count = len(columns[y[0]])
    if count > MOST_POINTS:
        raise Unchartable(f"A chart takes at most {MOST_POINTS:,} rows.")
    if any(len(columns[name]) != count for name in wanted):
        raise Unchartable("Those fields differ in length.")
    values = {name: [_number(name, value) for value in columns[name]] for name in y}
    if all(value is None for column in values.values() for value in column):
        raise Unchartable("Those fields hold no numbers.")
    return Series([str(label) for label in (columns[x] if x else range(1, count + 1))], values)


def _tables(text: str) -> Iterator[tuple[str, Columns]]:
    # A server may put a sentence before or after its JSON.
    for start in islice(_JSON_START.finditer(text), 3):
        try:
            return _within(json.JSONDecoder().raw_decode(text, start.end() - 1)[0], "")
        except ValueError:
            continue
    try:
        delimiter = max(",\t;", key=text.strip().partition("\n")[0].count)
        rows = list(csv.DictReader(StringIO(text.strip()), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise Unchartable(f"The data is neither JSON nor CSV: {error}.") from None
    if any(None in row for row in rows):
        raise Unchartable("The data is not JSON, and as CSV it has a row with more cells than its header.")
    return _within(rows, "")


def _within(value: Any, path: str) -> Iterator[tuple[str, Columns]]:
    """A table is a list of records, of rows or of numbers, or an object of such lists side by side."""
    if isinstance(value, list) and value:
        rows = [_record(row) for row in value]
        names = list(dict.fromkeys(name for row in rows for name in row))[:100]
        yield path, {name: [row.get(name) for row in rows] for name in names}
        for number, row in enumerate(value[:_LISTED]):
            yield from _within(row, f"{path}.{number}".lstrip(".")) if isinstance(row, dict) else ()
    elif isinstance(value, dict):
        flat = {
            k: v for k, v in value.items() if isinstance(v, list) and v and not isinstance(v[0], dict | list)
        }
        if flat:
            yield path, flat
        for name in [name for name in value if name not in flat]:
            yield from _within(value[name], f"{path}.{name}".lstrip("."))


def _record(row: Any) -> Mapping[str, Any]:
    if isinstance(row, dict):
        return row
    return {str(place): cell for place, cell in enumerate(row if isinstance(row, list) else [row])}


def _number(name: str, value: Any) -> float | None:
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()
    if text.lower() in {"", "nan", "null"}:
        return None
    if not _NUMBER.fullmatch(text) or not math.isfinite((number := float(text.replace(",", ""))) * 1e9):
        raise Unchartable(f"{name!r} holds {text[:40]!r}, which is not a number.")
    return number
