"""A PDF's text, and the PDF itself where providers would take it."""

from base64 import b64encode
from contextlib import closing

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.core.tools import Media
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

# Under Bedrock's 4.5 MB, and half of Anthropic's 100 pages a request.
_NATIVE_BYTES = 3_700_000
_NATIVE_PAGES = 50
_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_TOO_MANY_PAGES = phrase(
    "It has over {pdf_pages} pages. Attach a part of it.", pdf_pages=f"{limits.PDF_PAGES:,}"
)
_LARGE_SCAN = phrase("It is a scan with no text in it, and too large to look at. Attach a few of its pages.")


def read(content: bytes) -> FileContent:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        raise Unreadable(limits.ENCRYPTED if error.err_code in _LOCKED else limits.DAMAGED) from None
    if len(document) > limits.PDF_PAGES:
        raise Unreadable(_TOO_MANY_PAGES)
    pages, length = [], 0
    for page in document:
        with closing(page):
            pages.append(page.get_textpage().get_text_bounded().strip())
        if (length := length + len(pages[-1])) > limits.TEXT_CHARACTERS:
            raise Unreadable(limits.TOO_LARGE_UNPACKED)
    # Providers refuse encryption even where it only forbids printing, and needs no password.
    plain = pdfium.raw.FPDF_GetSecurityHandlerRevision(document) == -1
    native = plain and len(content) <= _NATIVE_BYTES and len(pages) <= _NATIVE_PAGES
    if not (length or native):
        raise Unreadable(_LARGE_SCAN if plain else limits.ENCRYPTED)
    text = "\n\n".join(
        f"[Page {n}]\n{page or '[No text: a scan, or blank.]'}" for n, page in enumerate(pages, 1)
    )
    media = Media("application/pdf", b64encode(content).decode()) if native else None
    return FileContent(text if length else "", media=media, pages=len(pages))
