"""Describes a large table to the model, in place of its rows."""

import re

from collmbo_bot.core.cuts import trim_partial_value
from collmbo_bot.files.tables import BrokenRow, NoTable, Table, read_tables, sheets_in

# A text with fewer characters, or fewer rows, is meant to be read.
LARGE_CHARACTERS = 16_000
_LARGE_ROWS = 100
_HEAD, _TAIL = 700, 400
_SMALL_SHEET = 1_500
_MOST_COLUMNS = 80
_MOST_CHARACTERS = 6_000
# Where a row or a record starts.
_ROW_START = re.compile(r"(?<=\n)|(?<=[\]}], )|(?<=[\]}],)")


def describe(text: str) -> str:
    """Return the columns, types, row count, first and last rows of a large table. For any other text, nothing."""
    if len(text) < LARGE_CHARACTERS:
        return ""
    if not (sheets := sheets_in(text)):
        return _described(text, "")[0]
    described = {name: _described(sheet, name) for name, sheet in sheets.items()}
    if not any(description for description, _ in described.values()):
        return ""
    parts: list[str] = []
    room = _MOST_CHARACTERS
    for name, (description, tables) in described.items():
        if not description:
            sheet = sheets[name]
            description = sheet if len(sheet) <= _SMALL_SHEET else _ends(sheet) + _summary(tables)
        room -= len(description)
        shown = (
            description.strip() if room > 0 or not parts else f"[{len(sheets[name])} characters, not shown.]"
        )
        hidden = " (hidden)" * (f"[Sheet: {name} (hidden)]\n" in text)
        parts.append(f"[Sheet: {name}{hidden}]\n{shown}")
    return "\n".join(parts[:100]) + "\n[To name a sheet, add #name to the id.]"


def _described(text: str, sheet: str) -> tuple[str, list[Table]]:
    try:
        tables = read_tables(f"[Sheet: {sheet}]\n{text}" if sheet else text)
    except BrokenRow as error:
        lines = text.count("\n")
        return f"{_ends(text)}[{lines} lines. {error}]" if error.row > _LARGE_ROWS else "", []
    except NoTable:
        return "", []
    regular = [table for table in tables if table.short_rows * 10 <= table.count]
    # Lines of prose are no table, and neither is a page that only has one in it.
    rows = sum(t.count for t in regular if len(t.columns) > 1 or t.columns[0].kind != "text")
    is_page = tables[0].name == "1" and not sheet and _has_prose(text)
    return "" if rows < _LARGE_ROWS or is_page else _ends(text) + _summary(tables), tables


def _has_prose(markdown: str) -> bool:
    return sum(len(line[0]) for line in re.finditer(r"^[^|\n]+$", markdown, re.MULTILINE)) > _HEAD


def _ends(text: str) -> str:
    """Quote both ends as they are written, so that titles, totals and a link to the next page show."""
    head, tail = text[: 3 * _HEAD], text[-_TAIL:]
    # At least a header and a whole row, if they fit.
    starts = [start.start() for start in _ROW_START.finditer(head)]
    whole = [start for number, start in enumerate(starts) if start <= _HEAD or number < 2]
    head = head[: whole[-1]] if whole else trim_partial_value(head)
    last = _ROW_START.search(tail)
    if not last and (closing := tail.rfind("]")) >= 0:
        return f"{head.rstrip()}\n[…]\n{tail[closing:].rstrip()}\n"
    return f"{head.rstrip()}\n[…]\n{tail[last.start() :].rstrip() if last else ''}\n"


def _summary(tables: list[Table]) -> str:
    lines: list[str] = []
    for table in tables:
        columns = ", ".join(
            f"{column.name[:60]} ({column.kind}{', ' * bool(column.unit)}{column.unit})"
            for column in table.columns[:_MOST_COLUMNS]
        ) + f" and {len(table.columns) - _MOST_COLUMNS} more" * (len(table.columns) > _MOST_COLUMNS)
        name = f"#{table.name[:100]}: " * (len(tables) > 1)
        notes = table.notes([column.name for column in table.columns])
        lines.append(" ".join([f"[{name}{table.count} rows. Columns: {columns}.", *notes]) + "]")
        if sum(map(len, lines)) > _MOST_CHARACTERS // 2 and (more := len(tables) - len(lines)):
            lines.append(f"[And {more} more tables.]")
            break
    return "\n".join(lines)
