"""Files as their usual programs write them."""

from email.message import EmailMessage
from io import BytesIO
from zipfile import ZipFile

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


def japanese_pdf(text, direction="H"):
    """With no embedded font, as older Japanese programs write it."""
    writer = pypdf.PdfWriter()
    order = _names(
        Registry=TextStringObject("Adobe"), Ordering=TextStringObject("Japan1"), Supplement=NumberObject(2)
    )
    glyphs = _names(Type="/Font", Subtype="/CIDFontType2", BaseFont="/MS-Mincho", CIDSystemInfo=order)
    font = _names(
        Type="/Font",
        Subtype="/Type0",
        Encoding=f"/90ms-RKSJ-{direction}",
        DescendantFonts=ArrayObject([glyphs]),
    )
    _add_page(writer, font, f"<{text.encode('cp932').hex()}> Tj ")
    writer.write(out := BytesIO())
    return out.getvalue()


def placed_pdf(cells):
    """One page, with each text at its own x and y."""
    writer = pypdf.PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    _add_page(writer, font, "".join(f"1 0 0 1 {x} {y} Tm ({text}) Tj " for x, y, text in cells))
    writer.write(out := BytesIO())
    return out.getvalue()


def pdf_form(**values):
    writer = pypdf.PdfWriter(clone_from=BytesIO(pdf("Application")))
    fields = ArrayObject()
    for name, value in values.items():
        box = ArrayObject(map(NumberObject, (20, 700, 200, 720)))
        field = _names(
            Subtype="/Widget", FT="/Tx", T=TextStringObject(name), V=TextStringObject(value), Rect=box
        )
        fields.append(writer.add_annotation(0, field).indirect_reference)
    writer.root_object[NameObject("/AcroForm")] = _names(Fields=fields)
    writer.write(out := BytesIO())
    return out.getvalue()


def scan(pages, **encryption):
    content = picture("pdf", save_all=True, append_images=[Image.new("RGB", (400, 20))] * (pages - 1))
    writer = pypdf.PdfWriter(clone_from=BytesIO(content))
    if encryption:
        writer.encrypt(algorithm="AES-128", **encryption)
    writer.write(out := BytesIO())
    return out.getvalue()


def package(parts):
    with ZipFile(out := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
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


def email(body, attachments=None, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "sales@example.com", "見積"
    message.set_content(body, **options)
    for name, content in (attachments or {}).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return bytes(message)
