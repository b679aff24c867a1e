"""A workbook's sheets as CSV."""

import csv
from io import BytesIO, StringIO
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetVisibleEnum

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

# The stream in which Office keeps a document that has a password.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
# Names of a part in today's formats, and of a stream in the old ones.
_DOCUMENT_MARKS = (
    b"word/document",
    b"ppt/presentation",
    "WordDocument".encode("utf-16-le"),
    "PowerPoint Document".encode("utf-16-le"),
)
_DOCUMENT = phrase("I cannot open Word or PowerPoint files. Save it as PDF, and attach that.")


def read(content: bytes) -> FileContent:
    workbook, out = _opened(content), StringIO()
    writer = csv.writer(out, lineterminator="\n")
    try:
        sheets = [
            (about, workbook.get_sheet_by_name(about.name, load_merged_cells=False))
            for about in workbook.sheets_metadata
        ]
    except CalamineError as error:
        raise Unreadable(limits.TOO_LARGE_UNPACKED if "limit" in str(error) else limits.DAMAGED) from None
    filled = [(about, sheet) for about, sheet in sheets if sheet.height]
    for about, sheet in filled:
        # With one sheet the text is plain CSV, fit to hand to a tool.
        if len(filled) > 1:
            hidden = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
            out.write(f"[Sheet: {about.name}{hidden}]\n")
        for row in sheet.iter_rows(preserve_errors=True):
            writer.writerow(map(_cell, row))
            if out.tell() > limits.TEXT_CHARACTERS:
                raise Unreadable(limits.TOO_LARGE_UNPACKED)
    return FileContent(out.getvalue())


def _opened(content: bytes) -> CalamineWorkbook:
    if content.startswith(b"PK"):
        if not is_zipfile(BytesIO(content)):
            raise Unreadable(limits.DAMAGED)
        if sum(part.file_size for part in ZipFile(BytesIO(content)).infolist()) > limits.UNPACKED_BYTES:
            raise Unreadable(limits.TOO_LARGE_UNPACKED)
    elif _ENCRYPTED in content:
        raise Unreadable(limits.ENCRYPTED)
    try:
        return CalamineWorkbook.from_filelike(BytesIO(content))
    except PasswordError:
        raise Unreadable(limits.ENCRYPTED) from None
    except CalamineError:
        document = any(mark in content for mark in _DOCUMENT_MARKS)
        raise Unreadable(_DOCUMENT if document else limits.UNKNOWN_KIND) from None


def _cell(value: object) -> object:
    if isinstance(value, float):
        # Past the 15 digits that Excel shows, a fraction holds only noise. A whole number may be an id.
        return int(value) if value.is_integer() and abs(value) <= 2**53 else f"{value:.15g}"
    return value.value if isinstance(value, CellError) else value
