"""Reads the tables in a text: CSV with any usual separator, a workbook's sheets, JSON or Markdown."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from io import StringIO
from itertools import chain, islice, pairwise, zip_longest
from typing import Any

from collmbo_bot.files.columns import CellValue, Column, kind_of, typed_columns
from collmbo_bot.text import with_plain_line_ends

MOST_COLUMNS = 2_000
# Counting the empty ones, which a short text can have without end.
MOST_CELLS = 50_000_000
# Parsed, each takes up to a hundred bytes.
_MOST_JSON_VALUES = 3_000_000
_MOST_TABLES = 200
_BLOCK_ROWS = 2_000
_SAMPLE_ROWS = 60
_SHEET = re.compile(r"^\[Sheet: (.*?)(?: \(hidden\))?\]\n", re.MULTILINE)
# The last cell of a row that its sheet hides.
HIDDEN_ROW = "[hidden row]"
_JSON_START = re.compile(r"^[ \t]*(?=[\[{])", re.MULTILINE)
_JSON_ROWS = re.compile(r'\{\s*"|\[\s*[-\d"\[{]')
_JSON_RECORD = re.compile(r'(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")
_MARKDOWN_RULE = re.compile(r"\n(?=[^\n]*\|)[ |:]*-[-|: ]*\n")
_MARKDOWN_ROWS = re.compile(r"(?:[^\n|]*+\|[^\n]*+\n?)*+")
_MARKDOWN_BAR = re.compile(r"(?<!\\)\|")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(
    r"(.*\W)?((sub)?totals?(\W.*)?|sum|summe|gesamt|計)\W*|.*[合小総累]\s*計\W*", re.IGNORECASE
)
_MAY_BE_TOTAL = ("total", "sum", "gesamt", "計")

Row = Sequence[str]


class NoTable(Exception):
    """The text tells the model what is wrong, and what to give instead."""


class BrokenRow(NoTable):
    """A table is sound up to this row."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(f"Row {row} {fault}")
        self.row = row


@dataclass(frozen=True)
class Table:
    # Its sheet, its path in JSON, or its number among Markdown tables. It may be empty.
    name: str
    # No two have one name.
    columns: Sequence[Column]
    count: int
    # The rows that look like totals, counted from 0. They are among the rows.
    totals: Sequence[int] = ()
    # Lines above the header and below the last row, which are not among the rows.
    captions: Sequence[str] = ()
    # How many rows had fewer cells than the header.
    short_rows: int = 0
    # How many of the rows their sheet hides.
    hidden_rows: int = 0

    def rows(self) -> Iterator[tuple[CellValue, ...]]:
        return zip(*(column.values() for column in self.columns), strict=True)

    def notes(self, names: Sequence[str] | None = None) -> list[str]:
        """Return what whoever uses these columns, or all, must be told."""
        notes = [
            f"Column {column.name[:60]!r}: {'; '.join(column.notes)}."
            for column in self.columns
            if column.notes and (names is None or column.name in names)
        ][:20]
        if self.totals:
            rows = ", ".join(map(str, self.totals[:10])) + ", …" * (len(self.totals) > 10)
            notes.append(f"These rows, counted from 0, look like totals: {rows}.")
        if self.hidden_rows:
            notes.append(f"{self.hidden_rows} of the rows are hidden in their sheet.")
        if self.short_rows:
            notes.append(f"{self.short_rows} rows have fewer cells than the header.")
        if self.captions and names is None:
            notes.append(f"Outside the table: {' / '.join(self.captions)[:300]!r}.")
        return notes


def only_table(tables: Sequence[Table], having: Sequence[str] = ()) -> Table:
    """Return the one that has these columns. Raises NoTable, which lists the choices."""
    fitting = [table for table in tables if {column.name for column in table.columns} >= set(having)]
    # A cover sheet has no rows.
    fitting = [table for table in fitting if table.count] or fitting
    if len(fitting) == 1:
        return fitting[0]
    why = "Several tables fit: add #name to the id." if fitting else "No table has those columns."
    listed = [
        f"#{table.name}: " * bool(table.name) + str([column.name for column in table.columns[:30]])
        for table in (fitting or tables)[:20]
    ]
    raise NoTable(" ".join([why, *listed])[:2000])


def read_tables(text: str, part: str = "") -> list[Table]:
    """Return all the text's tables, or the one named `part`. Raises NoTable if there is none."""
    text = with_plain_line_ends(text.removeprefix("\ufeff").replace("\0", ""))
    try:
        if sheets := sheets_in(text):
            wanted = [part] if part in sheets else list(sheets)
            tables = [_separated(name, sheets[name], ",") for name in wanted]
        else:
            tables = _in_json(text) or list(islice(_in_markdown(text), _MOST_TABLES))
            tables = tables or [_separated("", text, _separator(text))]
    except (csv.Error, RecursionError) as error:
        raise NoTable(f"The data is neither JSON nor CSV: {error}.") from None
    if not (tables := [table for table in tables if table.columns]):
        raise NoTable("The data holds no table.")
    # A workbook with one sheet does not name it.
    named = [
        table for table in tables if not part or table.name == part or (len(tables), table.name) == (1, "")
    ]
    if not named:
        raise NoTable(f"No table is named {part!r}. There are: {[table.name for table in tables[:50]]}.")
    return named


def sheets_in(text: str) -> dict[str, str]:
    """Return each sheet's CSV by its name, if the text is that of a workbook with several."""
    pieces = _SHEET.split(text) if _SHEET.match(text) else []
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def _table(name: str, header: Row, rows: Iterable[Row], mark: str | None = None, captions: Row = ()) -> Table:
    """Build a table. `mark` is the likely decimal mark, if there is one. With None, it is surely a point."""
    if (width := len(header)) > MOST_COLUMNS:
        raise NoTable(f"A table may have at most {MOST_COLUMNS:,} columns.")
    blocks: list[list[bytes]] = [[] for _ in header]
    totals: set[int] = set()
    count = short = 0
    rows = iter(rows)
    while batch := list(islice(rows, _BLOCK_ROWS)):
        if set(map(len, batch)) != {width}:
            short += sum(len(row) < width for row in batch)
            if long := next((row for row in batch if any(row[width:])), None):
                fault = "has more cells than the header. A value with the separator in it needs quotes."
                raise BrokenRow(count + batch.index(long) + 1, fault)
        for place, cells in enumerate(islice(zip_longest(header, *batch, fillvalue=""), width)):
            joined = "\0".join(cells[1:])
            blocks[place].append(joined.encode(errors="replace"))
            if place < 4 and any(map(joined.lower().__contains__, _MAY_BE_TOTAL)):
                totals.update(n for n, cell in enumerate(cells[1:], count) if _TOTAL.fullmatch(cell[:40]))
        if (count := count + len(batch)) * width > MOST_CELLS:
            raise NoTable(f"A table may have at most {MOST_CELLS:,} cells.")
    columns = typed_columns(_named(header, blocks), "." if mark is None else mark, sure=mark is None)
    return Table(name, columns, count, sorted(totals), captions, short)


def _named(header: Row, blocks: Sequence[list[bytes]]) -> list[Column]:
    """Return the columns that are not empty. One without a title goes by its place."""
    columns: dict[str, Column] = {}
    for place, (title, cells_in) in enumerate(zip(header, blocks, strict=True)):
        if (label := " ".join(title.split())) or any(block.strip(b"\0 ") for block in cells_in):
            label = label or str(place)
            while label in columns:
                label = f"{label}_{place}"
            columns[label] = Column(label, cells_in, bool(title.strip()))
    return list(columns.values())


def _parsed(text: str, separator: str, end: int | None = None) -> Iterator[list[str]]:
    return csv.reader(chain.from_iterable(_pages(text, end)), delimiter=separator, skipinitialspace=True)


def _pages(text: str, end: int | None) -> Iterator[StringIO]:
    """Yield the lines a page at a time, since StringIO takes four bytes for each character."""
    start, end = 0, len(text) if end is None else end
    while start < end:
        stop = text.find("\n", start + 100_000, end) + 1 or end
        yield StringIO(text[start:stop], newline="")
        start = stop


def _separator(text: str) -> str:
    """Return the separator that cuts the most lines into one number of cells."""

    def agreement(separator: str) -> int:
        sample = islice(filter(any, _parsed(text[:100_000], separator)), _SAMPLE_ROWS)
        return max(Counter(len(row) for row in sample if len(row) > 1).values(), default=0)

    best = max("\t;|,", key=agreement)
    return best if agreement(best) else ","


def _separated(name: str, text: str, separator: str) -> Table:
    end, footer = _footer(text, separator)
    rows = (row for row in _parsed(text, separator, end) if "".join(row).strip())
    if hidden := text.count(f",{HIDDEN_ROW}\n"):
        rows = (row[:-1] if row[-1] == HIDDEN_ROW else row for row in rows)
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return Table(name, (), 0)
    top = list(islice(_parsed(text, separator, end), _SAMPLE_ROWS))
    start = _first_row(sample, [row for above, row in pairwise(top) if not any(above)])
    captions = [" ".join(dict.fromkeys(filter(None, row))) for row in sample[:start]] + footer
    header, body = sample[start], sample[start + 1 :]
    if body and not _is_labels(header) and list(map(kind_of, header)) == list(map(kind_of, body[0])):
        header, body = [""] * len(header), sample[start:]
    elif _is_split_header(header, body):
        lower, *body = body
        header = [b if b and lower.count(b) == 1 else f"{a} {b}" for a, b in zip(header, lower, strict=True)]
    # Where commas are decimal marks, spreadsheets write semicolons.
    mark = "" if separator == ";" else "."
    table = _table(name, header, filter(header.__ne__, chain(body, rows)), mark, captions)
    last = (column.blocks[-1].rpartition(b"\0")[2] for column in table.columns if column.blocks)
    if text.count('"') % 2 and any(b"\n" in cell for cell in last):
        raise BrokenRow(table.count, "opens a quote that is never closed.")
    return replace(table, hidden_rows=hidden)


def _footer(text: str, separator: str) -> tuple[int, list[str]]:
    """Return where the rows end, and the remarks that stand alone on the lines below them."""
    end = position = len(text)
    lines = text[-2000:].split("\n")
    remarks: list[str] = []
    found: list[str] = []
    for line in reversed(lines[1:]):
        cells = [cell for cell in next(_parsed(line, separator), []) if cell.strip()]
        if len(cells) > 1:
            return end, found
        if line.count('"') % 2 or (cells and kind_of(cells[0]) in {"number", "date"}):
            break
        position -= len(line) + 1
        remarks = cells + remarks
        if not cells or separator not in line:
            end, found = position, remarks
    return len(text), []


def _is_labels(row: Row) -> bool:
    return all(kind_of(cell) not in {"number", "date"} or _YEAR.fullmatch(cell) for cell in row)


def _is_split_header(upper: Row, below: Sequence[Row]) -> bool:
    """Tell whether merged titles stand over a second row of names."""
    merged = any(left and left == right for left, right in pairwise(upper))
    named = len(below) > 1 and len(below[0]) == len(upper) and _is_labels(below[0])
    return merged and named and not _is_labels(below[1])


def _first_row(sample: Sequence[Row], after_gaps: Sequence[Row]) -> int:
    """Return where the table starts, below any titles."""

    def width(row: Row) -> int:
        filled = [cell for cell in row if cell.strip()]
        # A merged title repeats itself, and a header may leave its corner empty.
        return (1 if len(set(filled)) == 1 and _is_labels(row) else len(filled)) + (not row[0].strip())

    widths = list(map(width, sample))
    usual = Counter(reversed(widths[len(widths) // 2 :])).most_common(1)[0][0]
    first = next(n for n, each in enumerate(widths) if each >= usual)
    labels = [n for n, row in enumerate(sample[: first + 10]) if _is_labels(row) and widths[n] * 2 > usual]
    best = max(labels, key=widths.__getitem__, default=first)
    # A full row of words below a row of labels is data with a gap in the header above it.
    above = [n for n in labels if n == best - 1 and len(sample[n]) == len(sample[best]) and widths[n] > 2]
    if above and all(map(_is_labels, sample[best:])):
        return above[0]
    return best if widths[best] + (sample[best] in after_gaps) > max(widths[:best], default=0) else first


def _in_markdown(text: str) -> Iterator[Table]:
    done = number = 0
    for rule in _MARKDOWN_RULE.finditer(text) if "|" in text else ():
        # Inside quotes, it is a part of a CSV's cell.
        if not number and text.count('"', 0, rule.start()) % 2 and ',"' in text:
            return
        if rule.start() < done:
            continue
        header = text[text.rfind("\n", 0, rule.start()) + 1 : rule.start()]
        body = _MARKDOWN_ROWS.match(text, rule.end())
        assert body
        done, number = body.end(), number + 1
        lines = chain.from_iterable(_pages(body[0], None))
        yield _table(str(number), _markdown_row(header), map(_markdown_row, lines), ".")


def _markdown_row(line: str) -> Row:
    cells = _MARKDOWN_BAR.split(line.strip().removeprefix("|").removesuffix("|"))
    return [
        cell.strip().removeprefix("**").removesuffix("**").strip("`").replace("\\|", "|") for cell in cells
    ]


def _in_json(text: str) -> list[Table]:
    decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=str)
    # A server may put a sentence before or after its JSON, or send one value after another.
    for start in islice(_JSON_START.finditer(text, 0, 2000), 3):
        values, position = [], start.end()
        if _JSON_ROWS.match(text, position) and sum(map(text.count, ",[{")) > _MOST_JSON_VALUES:
            raise NoTable(f"JSON may have at most {_MOST_JSON_VALUES:,} values. CSV may have more.")
        try:
            while text.startswith(("[", "{"), position):
                value, position = decoder.raw_decode(text, position)
                values.append(value)
                position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        except ValueError:
            if len(values) > 1 or _JSON_RECORD.match(text, position):
                raise NoTable(f"The JSON is broken or cut short after character {position}.") from None
        if values and len(text) - position < max(position - start.end(), 200) and text[position:][:1] != ",":
            found = _within(values[0] if len(values) == 1 else values, "")
            if not (tables := list(islice(found, _MOST_TABLES))):
                raise NoTable("The JSON holds no rows.")
            return tables
    return []


def _within(value: Any, path: str, header: Row = ()) -> Iterator[Table]:
    """Yield the tables in a JSON value: lists of records, rows or values, lists side by side, or records by key."""
    if isinstance(value, list) and value:
        if all(isinstance(row, list) for row in value):
            width = max(map(len, value))
            if len(header) != width:
                titled = all(isinstance(cell, str) for cell in value[0]) and _is_labels(value[0])
                header, value = (value[0], value[1:]) if titled else ([""] * width, value)
            yield _table(path, header, (list(map(_cell, row)) for row in value))
            return
        yield _records(path, [row if isinstance(row, dict) else {"0": row} for row in value])
        for number, row in enumerate(value[:20]):
            for name, inner in row.items() if isinstance(row, dict) else ():
                if isinstance(inner, list | dict) and _holds_rows(inner):
                    yield from _within(inner, f"{path}.{number}.{name}".lstrip("."))
    elif isinstance(value, dict) and value:
        if not any(isinstance(each, dict | list) for each in value.values()):
            yield _table(path, ["key", "value"], ([key, _cell(each)] for key, each in value.items()))
        elif len(value) > 1 and all(isinstance(row, dict) and not _holds_rows(row) for row in value.values()):
            yield _records(path, [{"key": key, **row} for key, row in value.items()])
        else:
            yield from _in_members(value, path)


def _in_members(value: dict[str, Any], path: str) -> Iterator[Table]:
    lists = {name: each for name, each in value.items() if isinstance(each, list) and each}
    header: Row = ()
    titles = next((name for name in ("columns", "headers", "fields") if name in lists), "")
    if titles and len(lists) > 1:
        header = [_cell(each.get("name") if isinstance(each, dict) else each) for each in lists.pop(titles)]
    flat = {name: each for name, each in lists.items() if not isinstance(each[0], dict | list)}
    for length in dict.fromkeys(map(len, flat.values())):
        side_by_side = {name: each for name, each in flat.items() if len(each) == length}
        name = path if len(side_by_side) == len(lists) else f"{path}.{next(iter(side_by_side))}".lstrip(".")
        rows = zip(*side_by_side.values(), strict=True)
        yield _table(name, list(side_by_side), (list(map(_cell, row)) for row in rows))
    # Beside rows, a small object only says something about them.
    has_rows = _holds_rows(value)
    for name, inner in value.items():
        if (name in lists and name not in flat) or (
            isinstance(inner, dict) and (_holds_rows(inner) or not has_rows)
        ):
            yield from _within(inner, f"{path}.{name}".lstrip("."), header)


def _holds_rows(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and bool(value)
    keyed = len(value) > 1 and all(isinstance(each, dict) for each in value.values())
    return keyed or len(value) > 100 or any(map(_holds_rows, value.values()))


def _records(path: str, records: Sequence[dict[str, Any]]) -> Table:
    if any(dict in map(type, record.values()) for record in records):
        records = [dict(_flattened(record)) for record in records]
    names = list(dict.fromkeys(chain.from_iterable(records)))
    return _table(path, names, (list(map(_cell, map(record.get, names))) for record in records))


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\0", "")
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=float)
    return "" if value is None else str(value)
