import random
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from collmbo_bot.core.attachments import Unreadable
from collmbo_bot.files import child, limits
from collmbo_bot.files.conversion import convert
from collmbo_bot.files.kinds import ReadOptions
from collmbo_bot.files.number_formats import formatted
from tests.files import samples
from tests.files.office_samples import (
    WORD,
    links,
    open_document,
    paragraph,
    slides,
    word,
)


def read(content):
    return child.read(content, ReadOptions())


def sheet_of(fill):
    with xlsxwriter.Workbook(out := BytesIO(), {"in_memory": True}) as book:
        fill(book.add_worksheet("a"), book)
    return out.getvalue()


def test_a_word_file_gives_its_text_tables_comments_and_page_headers():
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("りんご", "", "3"))
    parts = {
        "word/comments.xml": f'<w:comments {WORD}><w:comment w:author="Q">{paragraph("Why?")}</w:comment></w:comments>',
        "word/header1.xml": f"<w:hdr {WORD}>{paragraph('社外秘')}</w:hdr>",
    }

    file = convert(word(f"{paragraph('見積書')}<w:tbl><w:tr>{cells}</w:tr></w:tbl>", parts))

    for text in ("見積書", "| りんご |  | 3 |", "[Comment by Q: Why?]", "[Page header: 社外秘]"):
        assert text in file.text
    assert file.omissions == ()


def test_a_documents_pictures_are_shown_and_one_that_cannot_be_is_counted():
    noise = random.Random(0).randbytes(3 * 40 * 40)
    Image.frombytes("RGB", (40, 40), noise).save(out := BytesIO(), "png")
    shapes = "".join(f'<w:p><w:r><w:pict><v:imagedata r:id="r{n}"/></w:pict></w:r></w:p>' for n in (0, 1))
    parts = {"word/_rels/document.xml.rels": links("image", "a.png", "b.emf")}

    file = read(word(shapes, parts | {"word/a.png": out.getvalue(), "word/b.emf": noise}))

    assert (len(file.pictures), file.omissions) == (1, (limits.unseen_pictures(1),))


def test_slides_are_numbered():
    assert read(slides("Plan", "Costs")).text == "(Slide 1)\n\nPlan\n\n(Slide 2)\n\nCosts\n"


def test_a_damaged_slide_is_named_and_the_others_are_read():
    file = read(slides("Plan", "<<", "Costs"))

    assert ("Plan" in file.text, "Costs" in file.text) == (True, True)
    assert "slide1.xml" in file.omissions[0]


def test_an_opendocument_text_is_read():
    assert read(open_document("text", "<text:p>議事録</text:p>")).text.strip() == "議事録"


@pytest.mark.parametrize("kind", ["text", "spreadsheet"])
def test_a_locked_opendocument_file_is_called_locked(kind):
    entry = '<manifest:file-entry><manifest:encryption-data manifest:checksum="x"/></manifest:file-entry>'

    with pytest.raises(Unreadable, match="password"):
        read(open_document(kind, "", entry))


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (600001, "000-0000", "060-0001"),
        (600001, "[<=999]000;[<=9999]000\\-00;000\\-0000", "060-0001"),
        (42, "00000", "00042"),
        (0.125, "0.0%", "12.5%"),
        (0.12345, 9, "12.345%"),
        (37.5 / 24, "[h]:mm", "37:30"),
        (1500, 'G/標準"円"', "1500円"),
        (1234.567, "#,##0", "1234.567"),
        (-5, "#,##0;▲#,##0", "-5"),
        (-1234.5, '_("$"* #,##0.00_);[Red]\\("$"#,##0.00\\)', '"-$1,234.50"'),
        (1234567, '0,"千円"', "1234.567千円"),
        (3, "0.0\\ [$€-407]", "3.0 €"),
        (46113, 31, "2026-04-01"),
        (46113, '[$-411]ggge"年"m"月"d"日"', "2026-04-01"),
        (0.5, "# ?/?", "0.5"),
    ],
)
def test_a_cell_reads_as_it_shows_but_is_never_rounded(value, code, shown):
    content = sheet_of(lambda sheet, book: sheet.write(0, 0, value, book.add_format({"num_format": code})))

    assert read(content).text == f"{shown}\n"


@settings(derandomize=True)
@given(st.decimals(-(10**9), 10**9, places=4), st.sampled_from(['#,##0"円"', "$0.00", "#,##0;(#,##0)", "0%"]))
def test_a_formatted_number_gives_back_its_exact_value(number, code):
    shown = formatted(float(number), code)

    assert Decimal(shown.translate(dict.fromkeys(map(ord, "円$,%")))) == number * (100 if "%" in code else 1)


def test_a_formula_that_was_never_calculated_is_shown_and_named():
    file = read(samples.workbook(a=[[2, "=A1*2"]]))

    assert (file.text, "a!B1" in file.omissions[0]) == ("2,=A1*2\n", True)


def test_merged_labels_are_filled_merged_amounts_count_once_and_what_is_hidden_is_labelled():
    def fill(sheet, book):
        sheet.merge_range("A1:C1", "Sales")
        sheet.merge_range("A2:A3", "East")
        sheet.merge_range("C2:C3", 90)
        sheet.write_column("B2", ["x", "y"])
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column("B:B", options={"hidden": True})
        (old := book.add_worksheet("old")).write("A1", 1)
        old.hide()

    file = read(sheet_of(fill))

    assert file.text == "[Sheet: a]\nSales,,\nEast,x,90\nEast,y,,[hidden row]\n[Sheet: old (hidden)]\n1\n"
    assert file.note == "Hidden columns of a: B."


def test_an_opendocument_sheet_reads_as_it_shows():
    def cell(kind, value, shown):
        stored = f'office:value-type="{kind}" office:value="{value}"'
        return f"<table:table-cell {stored}><text:p>{shown}</text:p></table:table-cell>"

    cells = cell("float", 600001, "060-0001") + cell("percentage", 0.125, "13%") + cell("float", 1.26, "1.3")
    row = f'<table:table-row table:visibility="collapse">{cells}</table:table-row>'
    table = f'<table:table table:name="a">{row}</table:table>'

    assert read(open_document("spreadsheet", table)).text == "060-0001,12.5%,1.26,[hidden row]\n"


def test_a_chart_sheet_and_a_damaged_sheet_are_named_and_the_rest_is_read():
    def fill(sheet, book):
        sheet.write("A1", 1)
        book.add_worksheet("b").write("A1", 2)
        (chart := book.add_chart({"type": "bar"})).add_series({"values": "=a!A1:A1"})
        book.add_chartsheet().set_chart(chart)

    whole = ZipFile(BytesIO(sheet_of(fill)))
    parts = {name: whole.read(name) for name in whole.namelist()}
    parts["xl/worksheets/sheet2.xml"] = parts["xl/worksheets/sheet2.xml"].partition(b"</v>")[0]

    file = read(samples.package(parts))

    assert file.text == "1\n"
    assert file.omissions == ("These sheets are damaged: b.", "I did not look at its charts or pictures.")


def test_a_web_page_gives_what_it_shows_in_the_encoding_that_it_declares():
    page = (
        '<!DOCTYPE html><meta charset="Shift_JIS"><script>var x</script><h1>①料金</h1><a href="/a">詳細</a>'
    )

    file = read(page.encode("cp932"))

    assert (file.text, file.encoding) == ("# ①料金\n\n[詳細](/a)", "")


def test_a_web_pages_lists_keep_their_numbers_and_its_void_tags_their_meaning():
    inner = "<ol><li>x</li><li>y</li></ol>"
    page = (
        f'<html><ol start="9"><li>a<BR>b</li><li></li><li>c{inner}</li></ol><img alt="1 > 0" src=/a/>d<hr/>'
    )

    lines = read(page.encode()).text.splitlines()

    assert [line.rstrip() for line in lines if line] == [
        *("9. a", "   b", "11. c", "    1. x", "    2. y"),
        *("[image: 1 > 0]d", "---"),
    ]


def test_an_email_gives_its_text_and_its_attachments_and_names_one_that_cannot_be_read():
    attached = {
        "売上.xlsx": samples.workbook(a=[["りんご", 3]]),
        "a.png": samples.picture(),
        "b.pdf": b"%PDF-1.4",
    }

    file = convert(samples.email("お世話になります。", attached, charset="iso-2022-jp"))

    assert file.text.startswith(
        "From: sales@example.com\nSubject: 見積\n\nお世話になります。\n\n[Attachment: 売上.xlsx]\nりんご,3\n"
    )
    assert [each.name for each in file.pictures] == ["a.png"]
    assert file.omissions == (f"{limits.DAMAGED} (attachment: b.pdf)",)


@pytest.mark.parametrize("text", ["from: Tokyo\nto: Osaka\nsubject: trip\n", "<div>a template</div>\n"])
def test_text_that_only_resembles_an_email_or_a_page_stays_as_it_is(text):
    assert read(text.encode()).text == text


def test_the_comments_of_an_opendocument_sheet_are_said_to_be_unread():
    note = "<office:annotation><text:p>Check this</text:p></office:annotation>"
    cell = f'<table:table-cell office:value-type="string">{note}<text:p>a</text:p></table:table-cell>'
    table = f'<table:table table:name="a"><table:table-row>{cell}</table:table-row></table:table>'

    file = read(open_document("spreadsheet", table))

    assert (file.text, file.omissions) == ("a\n", ("I did not read the comments on its cells.",))


def test_an_old_workbook_with_a_password_is_called_locked():
    content = Path(__file__).with_name("sales.xls").read_bytes()
    # The record after the workbook's first, which is 20 bytes long, becomes FILEPASS.
    second = content.index(b"\x09\x08\x10\x00\x00\x06\x05\x00") + 20

    with pytest.raises(Unreadable, match="password"):
        read(content[:second] + b"\x2f\x00" + content[second + 2 :])


def test_an_email_that_is_cut_short_says_so():
    whole = samples.email("See the list.", {"list.csv": samples.csv(samples.trades(50)).encode()})

    file = convert(whole[:-200])

    assert "See the list." in file.text
    assert "It breaks off, so its last part is incomplete." in file.omissions
