"""Reads a workbook as CSV: what each cell shows, with every digit that it stores.

With several sheets, each follows a line `[Sheet: name]` or `[Sheet: name (hidden)]`. One visible sheet is plain CSV.

The text is exact, so sums need nothing but the text:

- A number is never rounded. It is bare (`1234.567`) unless its format adds a sign or a unit: `12.345%`, `$1,234.50`,
  `1500円`, `060-0001`. Then a comma groups thousands, a point starts the decimals, and a minus comes first: `-$5`.
- Dates are ISO 8601. A duration is hours and minutes, such as `37:30`, with seconds if it has any.
- An error is its code, such as `#N/A`. A formula that was never calculated is its text, such as `=A1*2`.
- A merged cell's text or date fills its range, unless it is a title alone in its row. A number stays in the first cell,
  so that it counts once.
- A hidden row has one more cell at its end, `[hidden row]`.
"""

import csv
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from io import BytesIO, StringIO
from zipfile import ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.files.number_formats import plain
from collmbo_bot.files.sheet_layouts import SheetLayout, read_layouts
from collmbo_bot.files.tables import HIDDEN_ROW
from collmbo_bot.locales.phrases import phrase

_COMMENTS = phrase("I did not read the comments on its cells.")
_BESIDE_CELLS = {
    r"xl/(charts|media)/.+|Pictures/.+|Object \d+/.+": phrase("I did not look at its charts or pictures."),
    r"xl/comments.+": _COMMENTS,
}
_TEXT_BOXES = phrase("I did not read its text boxes.")
_NO_LAYOUT = phrase("I read its stored values, without their formats or which rows are hidden.")


def read(content: bytes, package: ZipFile | None) -> FileContent | None:
    """Return every sheet's cells, or None if the file does not open as a workbook."""
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    except CalamineError:
        return None
    try:
        layouts = read_layouts(content, package)
    except MemoryError:
        raise
    except Exception:
        # The values come from another parser, which forgives more.
        layouts = {}
    texts, notes, damaged = [], [], []
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        layout = layouts.get(about.name) or SheetLayout()
        if not (sheet := _sheet(workbook, about.name, layout)):
            damaged.append(about.name)
        elif text := _as_csv(sheet, layout):
            texts.append((about, text))
            if hidden := sorted(c for c in layout.hidden_columns if sheet.end and c <= sheet.end[1]):
                notes.append(f"Hidden columns of {about.name}: {limits.listed(map(_column_name, hidden))}.")
    if damaged and not texts:
        raise Unreadable(limits.DAMAGED)
    headed = len(texts) > 1 or any(about.visible != SheetVisibleEnum.Visible for about, _ in texts)
    return FileContent(
        "".join(_heading(about) * headed + text for about, text in texts),
        note=" ".join(notes),
        omissions=tuple(_omissions(package, layouts, damaged)),
    )


def _sheet(workbook: CalamineWorkbook, name: str, layout: SheetLayout) -> CalamineSheet | None:
    """Load a sheet, and add its merged cells to the layout. Return None if it is damaged."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        layout.merged += sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit" in str(error):
            raise Unreadable(limits.TOO_LARGE_UNPACKED) from None
        return None
    return sheet


def _heading(about: SheetMetadata) -> str:
    return f"[Sheet: {about.name}{'' if about.visible == SheetVisibleEnum.Visible else ' (hidden)'}]\n"


def _as_csv(sheet: CalamineSheet, layout: SheetLayout) -> str:
    corners = [*filter(None, [sheet.start, sheet.end]), *layout.uncalculated]
    if not corners:
        return ""
    height, width = (max(axis) + 1 for axis in zip(*corners, strict=True))
    if height * width > limits.TEXT_CHARACTERS:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    stored = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows: list[list[object]] = [[*row, *[""] * (width - len(row))] for row in stored]
    rows += [[""] * width for _ in range(height - len(rows))]
    for (row, column), shown in layout.cells.items():
        if row < height and column < width:
            rows[row][column] = shown
    _fill_merged(rows, layout)
    left = min(column for _, column in corners)
    writer = csv.writer(out := StringIO(), lineterminator="\n")
    for number, cells in enumerate(rows):
        hidden = number in layout.hidden_rows and any(cell != "" for cell in cells)
        writer.writerow([*map(_cell_text, cells[left:]), *[HIDDEN_ROW] * hidden])
        if out.tell() > limits.TEXT_CHARACTERS:
            raise Unreadable(limits.TOO_LARGE_UNPACKED)
    return out.getvalue()


def _fill_merged(rows: list[list[object]], layout: SheetLayout) -> None:
    for (top, left), (bottom, right) in layout.merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        number = isinstance(value, int | float) or isinstance(layout.cells.get((top, left)), str)
        title = right > left and sum(cell != "" for cell in rows[top]) == 1
        if not (number or title):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value if cell == "" else cell for cell in row[left : right + 1]]


def _cell_text(value: object) -> object:
    match value:
        case float():
            return plain(value)
        case CellError():
            return value.value
        case datetime() if value.time() == time():
            return value.date()
        case timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            rest = f":{seconds:06.3f}".rstrip("0").rstrip(".") if seconds else ""
            return f"{'-' * (value < timedelta())}{minutes // 60:.0f}:{minutes % 60:02.0f}{rest}"
    return value


def _column_name(column: int) -> str:
    return (_column_name(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _omissions(package: ZipFile | None, layouts: dict[str, SheetLayout], damaged: list[str]) -> Iterator[str]:
    if damaged:
        yield phrase("These sheets are damaged: {sheets}.", sheets=limits.listed(damaged))
    if not layouts:
        yield _NO_LAYOUT
    if cells := [
        f"{name}!{_column_name(column)}{row + 1}"
        for name, layout in layouts.items()
        for row, column in layout.uncalculated[:20]
    ]:
        yield phrase(
            "These cells have a formula but no stored value: {cells}. Save it from a spreadsheet program to fill them.",
            cells=limits.listed(cells),
        )
    if package:
        names = package.namelist()
        yield from (text for part, text in _BESIDE_CELLS.items() if any(re.fullmatch(part, n) for n in names))
        if any(b"<a:t>" in package.read(name) for name in names if name.startswith("xl/drawings/drawing")):
            yield _TEXT_BOXES
        if "content.xml" in names and b"<office:annotation" in package.read("content.xml"):
            yield _COMMENTS
