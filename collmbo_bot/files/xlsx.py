"""Writes tables as an Excel workbook, with real numbers and dates. Text is never a formula or a link."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from io import BytesIO
from itertools import islice
from typing import Any

from xlsxwriter import Workbook  # type: ignore[import-untyped]

from collmbo_bot.files.columns import CellValue, Column
from collmbo_bot.files.tables import NoTable, Table

# Each takes about ten microseconds.
MOST_CELLS = 1_000_000
# Excel's own limits.
_LONGEST_TEXT, _LONGEST_NAME, _DIGITS = 32_767, 31, 15
_FIRST_DAY = (1900, 3)
_SAMPLE_ROWS = 1_000


def as_workbook(tables: Sequence[Table]) -> bytes:
    """Return a workbook with a sheet for each table. Raises NoTable."""
    if sum(table.count * len(table.columns) for table in tables) > MOST_CELLS:
        raise NoTable(f"A workbook takes at most {MOST_CELLS:,} cells. Write a .csv.")
    with Workbook(out := BytesIO(), {"constant_memory": True}) as workbook:
        style = cache(lambda form, bold=False: workbook.add_format({"num_format": form, "bold": bold}))
        taken: set[str] = set()
        for number, table in enumerate(tables, 1):
            name = (
                re.sub(r"[][:*?/\\\0-\x1f]", "_", table.name)[:_LONGEST_NAME].strip("'") or f"Sheet{number}"
            )
            while name.lower() in taken | {"history"}:
                name = f"{number} {name}"[:_LONGEST_NAME].strip("'")
            taken.add(name.lower())
            _fill(workbook.add_worksheet(name), table, style)
    return out.getvalue()


def _fill(sheet: Any, table: Table, style: Callable[..., Any]) -> None:
    forms = list(map(_number_format, table.columns))
    for place, column in enumerate(table.columns):
        cells = [column.name, *islice(column.cells(), _SAMPLE_ROWS)]
        width = max(sum(1 if c.isascii() else 2 for c in cell[:60]) for cell in cells)
        sheet.set_column(place, place, min(60, max(width, len(forms[place])) + 6))
        _write_text(sheet, 0, place, column.name if column.titled else "", style("@", True))
    header = int(any(column.titled for column in table.columns))
    sheet.freeze_panes(header, 0)
    for row, values in enumerate(table.rows(), header):
        for place, value in enumerate(values):
            if value is not None:
                _write(sheet, row, place, value, forms[place], style)
    for row, caption in enumerate(table.captions, table.count + header + 1):
        _write_text(sheet, row, 0, caption, style("@"))


def _write(sheet: Any, row: int, place: int, value: CellValue, form: str, style: Callable[..., Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    # Excel would round a longer whole number, which is likely an id.
    elif isinstance(value, int | Decimal) and abs(value) < 10**_DIGITS:
        sheet.write_number(row, place, float(value), style(form))
    elif isinstance(value, date) and (value.year, value.month) >= _FIRST_DAY:
        if isinstance(value, datetime) and value.tzinfo:
            # A cell has no time zone, so its format shows it.
            value, form = value.replace(tzinfo=None), f'{form} "{value:%z}"'
        sheet.write_datetime(row, place, value, style(form))
    else:
        _write_text(sheet, row, place, str(value), style("@"))


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if len(text) > _LONGEST_TEXT:
        raise NoTable(f"Row {row} has a cell of over {_LONGEST_TEXT:,} characters. Write a .csv.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take it for its own markup, and write it as XML.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    elif text:
        sheet.write_string(row, place, text, style)


def _number_format(column: Column) -> str:
    if column.kind in {"date", "datetime"}:
        return "yyyy-mm-dd" + " hh:mm:ss" * (column.kind == "datetime")
    if column.kind == "integer" and not column.unit:
        # It may be a year or a code, which takes no separators.
        return "0"
    sample = (value for value in islice(column.values(), _SAMPLE_ROWS) if isinstance(value, Decimal))
    places = max((-int(value.as_tuple().exponent) for value in sample), default=0) - 2 * (column.unit == "%")
    form = "#,##0" + f".{'0' * min(places, _DIGITS)}" * (places > 0)
    return f"{form}%" if column.unit == "%" else f'"{column.unit}"' * bool(column.unit) + form
