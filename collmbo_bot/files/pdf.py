"""Reads a PDF: its text, and either the PDF itself or pictures of its scanned pages."""

import ctypes
import math
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import mode

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from noto_cjk_sans_jp_regular import FONT_PATH  # type: ignore[import-untyped]
from pypdfium2 import raw

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

# Under Bedrock's 4.5 MB, and half of Anthropic's 100 pages a request.
_NATIVE_BYTES = 3_700_000
_NATIVE_PAGES = 50
_SCAN_PIXELS = 1600
# A scanner or a fax often stamps a line of text on each page.
_STAMP_CHARACTERS = 100
# In points: the least gap between two columns, and the width of one space in the text.
_COLUMN_GAP = 12
_SPACE = 5
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
# What a font gives that does not say which letters it draws.
_NOT_LETTERS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_TOO_MANY_PAGES = phrase(
    "It has over {pdf_pages} pages. Attach a part of it.", pdf_pages=f"{limits.PDF_PAGES:,}"
)
_XFA = phrase("It is an XFA form, and I may have missed its fields. Print it to a PDF, and attach that.")


def read(content: bytes) -> FileContent:
    document = _open(content)
    texts, scans, length = [], [], 0
    for number, page in enumerate(document, 1):
        with closing(page):
            text = _page_text(page)
            if _is_scan(page, text):
                scans.append(number)
            texts.append("\n".join([_NOT_LETTERS.sub("", text), *_annotations(document, page)]).rstrip())
        if (length := length + len(texts[-1])) > limits.TEXT_CHARACTERS:
            raise Unreadable(limits.TOO_LARGE_UNPACKED)
    labels = dict.fromkeys(scans, f" {limits.SCAN_LABEL}")
    text = "\n\n".join(f"[Page {n}]{labels.get(n, '')}\n{each}" for n, each in enumerate(texts, 1))
    # Providers refuse encryption even where it only forbids printing, and needs no password.
    plain = raw.FPDF_GetSecurityHandlerRevision(document) == -1
    native = plain and len(content) <= _NATIVE_BYTES and len(texts) <= _NATIVE_PAGES
    pictures = () if native else tuple(limits.first_pictures(_render(document, number) for number in scans))
    return FileContent(
        text if length else "",
        media=Media("application/pdf", b64encode(content).decode()) if native else None,
        pages=len(texts),
        pictures=pictures,
        note="" if native or not length else "Only its text was read, and not its figures.",
        omissions=tuple(_omissions(document, [] if native else scans[len(pictures) :])),
    )


@cache
def _use_bundled_font() -> object:
    """Restart PDFium with our Japanese font, without which it drops text in fonts that a PDF does not embed."""
    folders = (ctypes.c_char_p * 3)(os.fsencode(Path(FONT_PATH).parent), b"/usr/share/fonts", None)
    config = raw.FPDF_LIBRARY_CONFIG(version=2)
    config.m_pUserFontPaths = ctypes.cast(folders, ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
    raw.FPDF_DestroyLibrary()
    raw.FPDF_InitLibraryWithConfig(config)
    # PDFium keeps the pointer, so the cache keeps the array.
    return folders


def _open(content: bytes) -> pdfium.PdfDocument:
    _use_bundled_font()
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        raise Unreadable(limits.ENCRYPTED if error.err_code in _LOCKED else limits.DAMAGED) from None
    if len(document) > limits.PDF_PAGES:
        raise Unreadable(_TOO_MANY_PAGES)
    document.init_forms()
    return document


def _page_text(page: pdfium.PdfPage) -> str:
    """Return a page's lines. In one that has columns, each stands where it does on the page."""
    text_page = page.get_textpage()
    # PDFium puts words in order as the page is shown, so it must be shown with its text upright.
    if (rotation := _upright_rotation(text_page)) != (shown := page.get_rotation()):
        page.set_rotation(rotation)
        text_page = page.get_textpage()
        page.set_rotation(shown)
    lines, offset = [], 0
    for line in text_page.get_text_range(errors="replace").split("\r\n"):
        lines.append(_in_columns(text_page, rotation, line, offset) if " " in line else line)
        offset += _utf16_length(line) + 2
    # PDFium joins a line that ends in a hyphen to the next, and leaves a mark in the hyphen's place.
    return re.sub("[\x02\ufffe]", "-", "\n".join(lines))


def _upright_rotation(text_page: pdfium.PdfTextPage) -> int:
    """Return the clockwise turn, in degrees, that sets most of a page's text upright."""
    count = text_page.count_chars()
    # The spaces and line ends that PDFium adds have no angle.
    drawn = (n for n in range(0, count, count // 50 + 1) if not raw.FPDFText_IsGenerated(text_page, n))
    turns: list[int] = [-round(raw.FPDFText_GetCharAngle(text_page, n) / (math.pi / 2)) % 4 for n in drawn]
    return 90 * mode(turns or [0])


def _in_columns(text_page: pdfium.PdfTextPage, rotation: int, line: str, offset: int) -> str:
    """Pad the wide gaps of a line, so that an empty cell of a table still shows."""
    handle, box, astral = text_page.raw, raw.FS_RECTF(), _utf16_length(line) > len(line)

    def edges(at: int) -> tuple[float, float]:
        position = offset + (_utf16_length(line[:at]) if astral else at)
        raw.FPDFText_GetLooseCharBox(handle, raw.FPDFText_GetCharIndexFromTextIndex(handle, position), box)
        if rotation < 180:
            return (box.bottom, box.top) if rotation else (box.left, box.right)
        _, _, right, top = text_page.page.get_bbox()
        return (right - box.right, right - box.left) if rotation == 180 else (top - box.top, top - box.bottom)

    gaps = re.finditer(r"(?<=\S) +(?=\S)", line)
    starts = [gap.end() for gap in gaps if edges(gap.end())[0] - edges(gap.start() - 1)[1] > _COLUMN_GAP]
    if not starts:
        return line
    padded = ""
    for start, end in zip([0, *starts], [*starts, len(line)], strict=True):
        column = min(round(edges(start)[0] / _SPACE), 400)
        padded = (padded and f"{padded}  ").ljust(column) + line[start:end].strip()
    return padded


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    """Whether the page shows something that its text does not say."""
    letters = "".join(text.split())
    if len(_NOT_LETTERS.findall(letters)) > len(letters) / 4:
        return True
    if len(letters) >= _STAMP_CHARACTERS:
        return False
    return any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE] if letters else None))


def _annotations(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    """Yield the values of a page's form fields, and its comments."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and document.formenv:
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, document.formenv, annotation):
                name = _string(raw.FPDFAnnot_GetFormFieldName, document.formenv, annotation)
                yield f"[Form field {name}: {value}]"
        elif kind not in (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK) and (
            comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        ):
            yield f"[Comment: {comment}]"
        raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's getters, first for the length of its text and then for the text."""
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _render(document: pdfium.PdfDocument, number: int) -> Media:
    from collmbo_bot.files.image import as_media

    with closing(document[number - 1]) as page:
        picture = page.render(scale=_SCAN_PIXELS / max(page.get_size())).to_pil()
    return as_media(picture.convert("RGB"), f"page {number}", photo=True)


def _omissions(document: pdfium.PdfDocument, unseen_pages: list[int]) -> Iterator[str]:
    if unseen_pages:
        yield limits.unseen_pages(unseen_pages)
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield _XFA
    if count := document.count_attachments():
        yield limits.unread_files(document.get_attachment(n).get_name() for n in range(count))
