"""The tool with which the model attaches a file that it has written."""

import csv
import re
import unicodedata
from base64 import b64encode
from io import StringIO
from pathlib import PureWindowsPath

from collmbo_bot.core.tools import BUILT_IN, Caller, Json, LocalTool, Media, Outcome, Result, Tool, ToolSpec
from collmbo_bot.core.visible import visible

_SPEC = ToolSpec(
    "attach_file",
    "Attach a text file that you write, such as a CSV or a script, to your answer.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "content": {"type": "string", "minLength": 1}},
        "required": ["name", "content"],
    },
)
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_TEXT = {".xlsx", ".xls", ".docx", ".doc", ".pptx", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".zip"}
_SIGNED_AMOUNT = re.compile(r"[+-][$¥€£]?[\d,.]*(?:[eE][+-]?\d+)?[%円]?")


def file_name(wanted: str) -> str:
    """With no folder, and nothing that hides its real ending."""
    name = PureWindowsPath(wanted).name
    return "".join(c if visible(c) == c and c not in '\n:*?"<>|' else "_" for c in name[-100:]).strip(". ")


def _run(arguments: Json, _: Caller) -> Result:
    name, text = file_name(arguments["name"]) or "file.txt", arguments["content"]
    suffix = PureWindowsPath(name).suffix.lower()
    if suffix in _NOT_TEXT:
        return Result(
            Outcome.FAILED, f"You can write only text, so no {suffix} file. For Excel, write a .csv."
        )
    try:
        text = _for_excel(text, _DELIMITERS[suffix]) if suffix in _DELIMITERS else text
    except csv.Error as error:
        return Result(Outcome.FAILED, f"That is not valid CSV: {error}.")
    media = Media("text/plain", b64encode(text.encode()).decode(), name)
    return Result(Outcome.OK, f"{name} is attached to your answer. Write no link to it.", (media,))


def _for_excel(text: str, delimiter: str) -> str:
    rows = csv.reader(StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter, strict=True)
    csv.writer(out := StringIO(), delimiter=delimiter).writerows(map(_inert, row) for row in rows)
    # Without the mark, Japanese Excel reads UTF-8 as Shift_JIS.
    return f"\ufeff{out.getvalue()}"


def _inert(cell: str) -> str:
    # Japanese Excel also takes a full-width sign as the start of a formula. A loss must stay a number.
    plain = unicodedata.normalize("NFKC", cell).strip()
    return f"'{cell}" if plain[:1] in {"=", "+", "-", "@"} and not _SIGNED_AMOUNT.fullmatch(plain) else cell


ATTACH_FILE = LocalTool(Tool(BUILT_IN, _SPEC.name, _SPEC, read_only=True, contained=True), _run)
