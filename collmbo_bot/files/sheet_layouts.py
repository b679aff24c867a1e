"""Reads what a workbook holds beside its values: number formats, hidden rows, and formulas never calculated."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from io import StringIO
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from collmbo_bot.files.number_formats import formatted, is_date, is_plain

# A row and a column, counted from 0.
Position = tuple[int, int]

# The formats that a file names only by number. Those from 27 on are East Asian dates and times.
_BUILT_IN = {9: "0%", 10: "0.00%", **dict.fromkeys([*range(27, 37), *range(50, 59)], "y/m/d")}
_REFERENCE = re.compile(r"([A-Z]+)(\d+)")
_TRUE = ("1", "true")
# An empty row or cell repeats to the edge of the sheet.
_MOST_REPEATS = 10_000


@dataclass
class SheetLayout:
    # What to write in place of the stored value.
    cells: dict[Position, object] = field(default_factory=dict)
    uncalculated: list[Position] = field(default_factory=list)
    merged: list[tuple[Position, Position]] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)


def read_layouts(content: bytes, package: ZipFile | None) -> dict[str, SheetLayout]:
    """Return the layout of each sheet by its name. That of an .xlsb file is not read."""
    if not package:
        return dict(_xls_layouts(content))
    if "content.xml" in package.namelist():
        return _ods_layouts(package)
    return dict(_xlsx_layouts(package)) if "xl/workbook.xml" in package.namelist() else {}


def _shown(value: float, code: str, *, from_1904: bool) -> object:
    if not is_date(code):
        return formatted(value, code)
    with suppress(OverflowError):
        elapsed = timedelta(milliseconds=round(value * 86_400_000))
        if value < 1 or re.search(r"(?i)\[[hms]+\]", code):
            return elapsed
        return datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30") + elapsed
    return value


def _attribute(element: Element, name: str, default: str = "") -> str:
    """Return an attribute, whatever its namespace."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), default)


def _xlsx_layouts(package: ZipFile) -> Iterator[tuple[str, SheetLayout]]:
    parts = {name.lower().replace("\\", "/"): name for name in package.namelist()}
    book, links = (
        fromstring(package.read(parts[f"xl/{n}"])) for n in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): link.get("Target", "").lower().removeprefix("/xl/") for link in links}
    styles = fromstring(package.read(parts["xl/styles.xml"])) if "xl/styles.xml" in parts else Element("none")
    codes = _BUILT_IN | {
        int(each.attrib["numFmtId"]): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    formats = {
        str(index): code
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (code := codes.get(int(style.get("numFmtId", 0)))) and (not is_plain(code) or "G/" in code)
    }
    flags = {key for each in book for key, value in each.items() if value in _TRUE}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        if part := parts.get(f"xl/{targets.get(_attribute(sheet, 'id'))}"):
            yield sheet.attrib["name"], _xlsx_layout(package, part, formats, flags)


def _xlsx_layout(package: ZipFile, part: str, formats: dict[str, str], flags: set[str]) -> SheetLayout:
    layout, row = SheetLayout(), -1
    if not formats and not re.search(rb"hidden=\"[1t]|[<:]f[ >]", package.read(part)):
        return layout
    for _, element in iterparse(package.open(part)):
        if element.tag.endswith("}col") and element.get("hidden") in _TRUE:
            layout.hidden_columns.update(range(int(element.attrib["min"]) - 1, int(element.attrib["max"])))
        elif element.tag.endswith("}row"):
            row, space = int(element.get("r", row + 2)) - 1, element.tag.removesuffix("row")
            if element.get("hidden") in _TRUE:
                layout.hidden_rows.add(row)
            for column, cell in _xlsx_cells(element):
                value, formula = cell.findtext(f"{space}v"), cell.findtext(f"{space}f")
                # A program that cannot calculate stores nothing, or a 0 and a request to recalculate.
                missing = value == "0" and "fullCalcOnLoad" in flags if value else cell.get("t") != "str"
                if formula is not None and missing:
                    layout.cells[row, column] = f"={formula or '(a copied formula)'}"
                    layout.uncalculated.append((row, column))
                elif value and cell.get("t", "n") == "n" and (code := formats.get(cell.get("s", "0"))):
                    layout.cells[row, column] = _shown(float(value), code, from_1904="date1904" in flags)
            element.clear()
    return layout


def _xlsx_cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Yield each cell with its column. A cell that names none follows the one before."""
    column = -1
    for cell in row:
        column += 1
        if found := _REFERENCE.match(cell.get("r", "")):
            column = -1
            for letter in found[1]:
                column = (column + 1) * 26 + ord(letter) - ord("A")
        yield column, cell


def _xls_layouts(content: bytes) -> Iterator[tuple[str, SheetLayout]]:
    import xlrd  # type: ignore[import-untyped]

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=StringIO()
    )
    codes = _BUILT_IN | {key: each.format_str for key, each in book.format_map.items() if each.format_str}
    for sheet in book.sheets():
        layout = SheetLayout(
            hidden_rows={row for row, about in sheet.rowinfo_map.items() if about.hidden},
            hidden_columns={column for column, about in sheet.colinfo_map.items() if about.hidden},
        )
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    code = codes.get(book.xf_list[cell.xf_index].format_key, "General")
                    layout.cells[row, column] = _shown(cell.value, code, from_1904=book.datemode)
        yield sheet.name, layout


def _ods_layouts(package: ZipFile) -> dict[str, SheetLayout]:
    layouts: dict[str, SheetLayout] = defaultdict(SheetLayout)
    layout, row, column = SheetLayout(), 0, 0
    for _, element in iterparse(package.open("content.xml")):
        name = element.tag.rpartition("}")[2]
        if name == "table":
            layouts[_attribute(element, "name")], layout, row, column = layout, SheetLayout(), 0, 0
        elif name == "table-column":
            columns = _repeats(element, "columns", column)
            layout.hidden_columns.update(columns if _attribute(element, "visibility") == "collapse" else ())
            column = columns.stop
        elif name == "table-row":
            rows = _repeats(element, "rows", row)
            if _attribute(element, "visibility") in ("collapse", "filter"):
                layout.hidden_rows.update(rows[:_MOST_REPEATS])
            _add_ods_row(layout, element, rows)
            row = rows.stop
            element.clear()
    return layouts


def _repeats(element: Element, what: str, start: int) -> range:
    return range(start, start + int(_attribute(element, f"number-{what}-repeated", "1")))


def _add_ods_row(layout: SheetLayout, element: Element, rows: range) -> None:
    columns = range(0)
    for cell in element:
        columns = _repeats(cell, "columns", columns.stop)
        height, width = (int(_attribute(cell, f"number-{what}-spanned", "1")) for what in ("rows", "columns"))
        if height * width > 1:
            layout.merged.append(((rows[0], columns[0]), (rows[0] + height - 1, columns[0] + width - 1)))
        if (formula := _attribute(cell, "formula")) and not (len(cell) or _attribute(cell, "value-type")):
            layout.cells[rows[0], columns[0]] = formula.removeprefix("of:")
            layout.uncalculated.append((rows[0], columns[0]))
        elif shown := _ods_number(cell):
            layout.cells.update({(row, column): shown for row in rows for column in columns})


def _ods_number(cell: Element) -> object:
    """Return a number as it shows, if the bare number would not say the same."""
    if found := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", _attribute(cell, "time-value")):
        return timedelta(hours=int(found[1]), minutes=int(found[2]), seconds=float(found[3]))
    if not (value := _attribute(cell, "value")):
        return None
    if _attribute(cell, "value-type") == "percentage":
        return formatted(float(value), "0%")
    if currency := _attribute(cell, "currency"):
        return formatted(float(value), f'0" {currency}"')
    shown = "".join(text for paragraph in cell.iterfind("{*}p") for text in paragraph.itertext())
    exact = re.sub(r"\D", "", shown).lstrip("0") == value
    return shown if exact and re.search(r"^0|[^\d.,\s]", shown) else None
