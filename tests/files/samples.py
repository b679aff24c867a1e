"""Files as their usual programs write them."""

from io import BytesIO

import pypdf
import xlsxwriter
from PIL import Image
from pypdf.generic import (
    ArrayObject,
    ContentStream,
    DictionaryObject,
    NameObject,
    NumberObject,
    TextStringObject,
)


def picture(kind="png", size=(40, 20), mode="RGB", colour="red", **options):
    Image.new(mode, size, colour).save(out := BytesIO(), kind, **options)
    return out.getvalue()


def pdf(*pages, **encryption):
    writer = pypdf.PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        _add_page(writer, font, "".join(f"({line}) ' " for line in text.splitlines()))
    if encryption:
        writer.encrypt(algorithm="AES-128", **encryption)
    writer.write(out := BytesIO())
    return out.getvalue()


def japanese_pdf(text):
    """With no embedded font, as older Japanese programs write it."""
    writer = pypdf.PdfWriter()
    order = _names(
        Registry=TextStringObject("Adobe"), Ordering=TextStringObject("Japan1"), Supplement=NumberObject(2)
    )
    glyphs = _names(Type="/Font", Subtype="/CIDFontType2", BaseFont="/MS-Mincho", CIDSystemInfo=order)
    font = _names(
        Type="/Font", Subtype="/Type0", Encoding="/90ms-RKSJ-H", DescendantFonts=ArrayObject([glyphs])
    )
    _add_page(writer, font, f"<{text.encode('cp932').hex()}> Tj ")
    writer.write(out := BytesIO())
    return out.getvalue()


def _add_page(writer, font, lines):
    page, stream = writer.add_blank_page(600, 800), ContentStream(None, writer)
    page[NameObject("/Resources")] = _names(Font=_names(F1=font))
    stream.set_data(f"BT /F1 10 Tf 12 TL 20 780 Td {lines}ET".encode())
    page.replace_contents(stream)


def _names(**values):
    return DictionaryObject(
        {NameObject(f"/{k}"): NameObject(v) if type(v) is str else v for k, v in values.items()}
    )


def workbook(**sheets):
    """Each sheet is a list of rows, or maps cells such as "A1" to values."""
    with xlsxwriter.Workbook(
        out := BytesIO(), {"default_date_format": "yyyy/m/d", "in_memory": True}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(rows, dict):
                for cell, value in rows.items():
                    sheet.write(cell, value)
            else:
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
    return out.getvalue()


def trades(rows):
    return [["id", "銘柄", "price"], *([n, "トヨタ自動車", n % 9973 + 0.5] for n in range(rows))]


def csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)
