"""The tool with which the model attaches a file: one that it writes, or a result or attachment by its id."""

import csv
import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from functools import partial
from io import StringIO
from itertools import chain
from pathlib import PureWindowsPath

from collmbo_bot.core.toolbox import LocalTool, contained_read
from collmbo_bot.core.tools import Json, Media, Outcome, Result, ToolSpec
from collmbo_bot.core.visible import visible
from collmbo_bot.files.stored import Reader, StoredTexts, WholeText
from collmbo_bot.text import normalized

ATTACH = "attach_file"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_SPEC = ToolSpec(
    ATTACH,
    "Attach a text, .csv or .xlsx file made from a result or file (`id`), or else from `content` (CSV for .xlsx).",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "id": {"type": "string"}, "content": {"type": "string"}},
        "required": ["name"],
    },
)
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_TEXT = {
    ".xls",
    ".xlsm",
    ".ods",
    ".docx",
    ".doc",
    ".pptx",
    ".pdf",
    ".png",
    ".jpg",
    ".jpeg",
    ".gif",
    ".zip",
}
_SIGNED_AMOUNT = re.compile(r"[+-][$¥€£]?[\d,.]*(?:[eE][+-]?\d+)?[%円]?")


def file_name(wanted: str) -> str:
    """Return a file name with no folder, and nothing that hides its real ending."""
    name = PureWindowsPath(wanted).name
    return "".join(c if visible(c) == c and c not in '\n:*?"<>|' else "_" for c in name[-100:]).strip(". ")


def attach_tool(texts: StoredTexts) -> LocalTool:
    return contained_read(_SPEC, partial(texts.make_file, _attach))


def _attach(arguments: Json, read: Reader) -> Result:
    name = file_name(arguments["name"]) or "file.txt"
    id, content = arguments.get("id"), arguments.get("content")
    if (suffix := PureWindowsPath(name).suffix.lower()) in _NOT_TEXT:
        return Result(Outcome.FAILED, f"You can write only text and .xlsx, so no {suffix} file.")
    if bool(id) == bool(content):
        return Result(Outcome.FAILED, "Give either `id` or `content`.")
    try:
        written, notes = _written(read(id) if id else WholeText(str(content)), suffix, typed=not id)
    except csv.Error as error:
        return Result(Outcome.FAILED, f"That is not valid CSV: {error}.")
    media = Media(XLSX if suffix == ".xlsx" else "text/plain", b64encode(written).decode(), name)
    said = [f"{name} is attached to your answer. Write no link to it.", *notes]
    return Result(Outcome.OK, " ".join(said), (media,), model_written=True)


def _written(text: WholeText, suffix: str, *, typed: bool) -> tuple[bytes, list[str]]:
    """Return the file, and what the model should know about it. `typed`: the model wrote the text itself."""
    if suffix == ".xlsx":
        from collmbo_bot.files.xlsx import as_workbook

        tables = text.tables()
        notes = [note for table in tables for note in (f"{table.count} rows.", *table.notes())]
        return as_workbook(tables), notes[:30]
    if not (delimiter := _DELIMITERS.get(suffix)):
        return text.text.encode(errors="replace"), []
    if typed:
        lines = StringIO(text.text.removeprefix("\ufeff"), newline="")
        return _for_excel(csv.reader(lines, delimiter=delimiter, strict=True), delimiter), []
    table = text.table()
    header = [column.name if column.titled else "" for column in table.columns]
    rows = zip(*(column.cells() for column in table.columns), strict=True)
    below = [[line] for line in ("", *table.captions)] if table.captions else []
    return _for_excel(chain([header] * any(header), rows, below), delimiter), [f"{table.count} rows."]


def _for_excel(rows: Iterable[Sequence[str]], delimiter: str) -> bytes:
    csv.writer(out := StringIO(), delimiter=delimiter).writerows(map(_inert, row) for row in rows)
    # Without the mark, Japanese Excel reads UTF-8 as Shift_JIS.
    return f"\ufeff{out.getvalue()}".encode(errors="replace")


def _inert(cell: str) -> str:
    # Japanese Excel also takes a full-width sign as the start of a formula. A loss must stay a number.
    plain = normalized(cell)
    return f"'{cell}" if plain[:1] in {"=", "+", "-", "@"} and not _SIGNED_AMOUNT.fullmatch(plain) else cell
