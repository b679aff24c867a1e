import random
import subprocess
from base64 import b64decode
from datetime import date
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from collmbo_bot.core.attachments import Unavailable, Unreadable
from collmbo_bot.files import image, limits, pdf, workbook
from collmbo_bot.files.conversion import Converter
from collmbo_bot.text import decoded
from tests.files import samples

read = Converter().read


def seen(content):
    media = image.read(content).media
    return media.mime_type, Image.open(BytesIO(b64decode(media.base64)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc_jp"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_csv_reads_the_same_however_it_was_saved(encoding, newline):
    assert read(f"品名,数量{newline}りんご,3{newline}".encode(encoding)).text == "品名,数量\nりんご,3\n"


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("りんご", "cp932"),
        ("ﾔﾏﾀﾞ ﾀﾛｳ", "cp932"),
        ("㈱髙橋", "cp932"),
        ("金額", "cp932"),
        ("東京", "euc_jp"),
        ("it’s “fine”", "cp1252"),
        ("£3 at 25°C", "utf-8"),
        ("みかん", "euc_jp"),
        ("Café Müller", "cp1252"),
    ],
)
def test_a_few_words_among_many_numbers_are_read_rightly(words, encoding):
    assert read(("123,abc,45.6\n" * 10_000 + words).encode(encoding)).text.rpartition("\n")[2] == words


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("don’t", "cp1252"),
        ("£3 at 25°C", "cp1252"),
        ("€3.50", "cp1252"),
        ("Größe", "cp1252"),
        ("Muñoz Peña García", "cp1252"),
        ("téléphone numéro", "cp1252"),
        ("Jan–Mar", "cp1252"),
        ("山田 佐藤 鈴木", "cp932"),
        ("100円", "cp932"),
        ("2026年1月5日", "cp932"),
        ("Web会議", "cp932"),
        ("A型 B型 O型", "cp932"),
        ("ｶ)ﾔﾏﾀﾞ ﾕ)ｽｽﾞｷ", "cp932"),
        ("横浜 神戸 福岡", "euc_jp"),
        ("男 女", "euc_jp"),
        ("100円", "euc_jp"),
    ],
)
def test_an_ordinary_table_whose_bytes_fit_two_encodings_is_read_in_the_right_one(words, encoding):
    table = "id,value\n" + "".join(f"{number},{word}\n" for number, word in enumerate(words.split()))

    assert read(table.encode(encoding)).text == table


@pytest.mark.parametrize(("words", "encoding"), [("ﾀｶﾊｼ ｹﾝ", "cp932"), ("ﾔﾏﾀﾞ ﾀﾛｳ", "euc_jp")])
def test_text_that_reads_as_well_in_two_encodings_is_not_guessed_at(words, encoding):
    content = f"name,count\n{words},3\n".encode(encoding)

    with pytest.raises(Unreadable, match=r"which encoding.*UTF-8"):
        read(content)
    assert decoded(content) is None


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_utf8_text_arrives_unchanged(text):
    assert read(f"# {text}".encode()).text == f"# {text}"


def test_a_workbook_becomes_csv_with_its_dates_and_numbers_as_people_see_them():
    rows = [["日付", "数量", "memo"], [date(2026, 4, 1), 3, "a, b"], [None, 0.1 + 0.2, "007"]]
    text = '日付,数量,memo\n2026-04-01,3,"a, b"\n,0.3,007\n'

    assert read(samples.workbook(売上=rows, blank=[])).text == text
    assert workbook.read(samples.workbook(売上=rows, b=[[1]])).text == f"[Sheet: 売上]\n{text}[Sheet: b]\n1\n"


def test_a_long_id_keeps_its_digits_and_a_failed_formula_is_not_a_blank():
    with xlsxwriter.Workbook(out := BytesIO()) as book:
        (sheet := book.add_worksheet()).write("A1", 1234567890123456)
        sheet.write_formula("B1", "=1/0", None, "#DIV/0!")

    assert workbook.read(out.getvalue()).text == "1234567890123456,#DIV/0!\n"


def test_a_japanese_pdf_with_no_embedded_font_gives_its_text():
    assert pdf.read(samples.japanese_pdf("請求書の合計")).text == "[Page 1]\n請求書の合計"


def test_a_phone_photo_is_upright_small_and_without_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"

    kind, photo = seen(samples.picture("jpeg", (4000, 3000), exif=exif))

    assert (kind, photo.size, dict(photo.getexif())) == ("image/jpeg", (1500, 2000), {})


@pytest.mark.parametrize(
    ("kind", "mode", "colour", "expected"),
    [
        ("gif", "RGB", "red", (255, 0, 0)),
        ("webp", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("bmp", "RGB", "red", (255, 0, 0)),
        ("tiff", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("png", "I;16", 0x8000, (128, 128, 128)),
    ],
)
def test_any_picture_becomes_a_png_that_looks_the_same(kind, mode, colour, expected):
    kind, picture = seen(samples.picture(kind, mode=mode, colour=colour))

    assert (kind, picture.getpixel((0, 0))) == ("image/png", expected)


@pytest.mark.parametrize(
    "content",
    [samples.pdf(*["Revenue"] * 51), samples.pdf("Revenue", user_password="", owner_password="o")],
    ids=["long", "no printing"],
)
def test_a_pdf_that_providers_would_refuse_goes_as_text_alone(content):
    reading = pdf.read(content)

    assert reading.text.startswith("[Page 1]\nRevenue")
    assert reading.media is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (samples.pdf("x", user_password="secret"), limits.ENCRYPTED),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), limits.ENCRYPTED),
        (samples.pdf("x")[:200], limits.DAMAGED),
        (samples.picture(size=(400, 400))[:90], limits.DAMAGED),
        (samples.workbook(a=[[1]])[:900], limits.DAMAGED),
        (samples.picture(size=(12_000, 12_000), mode="1", colour=0), limits.TOO_LARGE_UNPACKED),
        (samples.workbook(a={"A1": 1, "XFD1048576": 2}), limits.TOO_LARGE_UNPACKED),
        (b"\0\0\0\x18ftypmp42\0\0\0\0", limits.UNKNOWN_KIND),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(Unreadable) as refusal:
        read(content)

    assert str(refusal.value) == cause


def test_a_workbook_that_unzips_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    with ZipFile(out := BytesIO(samples.workbook(a=[[1]])), "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 100_000)

    with pytest.raises(Unreadable, match="once unpacked"):
        workbook.read(out.getvalue())


@pytest.mark.parametrize("text", ["£3", "é", "KEY=pa§§word", "25°C"])
def test_a_short_utf8_text_is_not_taken_for_shift_jis(text):
    assert read(text.encode()).text == text


def test_an_excel_97_workbook_and_a_webp_picture_are_known_by_their_content():
    old = Path(__file__).with_name("sales.xls").read_bytes()

    assert read(old).text == "日付,品名,数量\n2026-04-01,りんご,3\n"
    assert read(samples.picture("webp")).media.mime_type == "image/png"


@pytest.mark.parametrize(
    ("part", "advice"),
    [("word/document.xml", "Word or"), ("ppt/presentation.xml", "PowerPoint"), ("a.txt", "not plain text")],
)
def test_a_document_or_an_archive_is_refused_with_what_to_send_instead(part, advice):
    with ZipFile(out := BytesIO(), "w") as archive:
        archive.writestr(part, "<x/>")

    with pytest.raises(Unreadable, match=advice):
        workbook.read(out.getvalue())


def test_an_iphone_photo_is_refused_with_what_to_send_instead():
    with pytest.raises(Unreadable, match=r"HEIC.*JPEG"):
        read(b"\0\0\0\x18ftypheic\0\0\0\0")


def test_a_detailed_picture_that_would_be_a_large_png_becomes_a_jpeg():
    Image.frombytes("RGB", (600, 600), random.Random(0).randbytes(3 * 600 * 600)).save(
        out := BytesIO(), "bmp"
    )

    assert seen(out.getvalue())[0] == "image/jpeg"


@pytest.mark.parametrize(
    ("limit", "reader", "content", "cause"),
    [
        ("limits.PDF_PAGES", pdf, samples.pdf("a", "b"), "pages"),
        ("limits.TEXT_CHARACTERS", pdf, samples.pdf("ab"), "once unpacked"),
        ("limits.TEXT_CHARACTERS", workbook, samples.workbook(a=[["ab"]]), "once unpacked"),
        ("pdf._NATIVE_BYTES", pdf, samples.pdf(""), "a scan"),
    ],
    ids=range(4),
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, reader, content, cause):
    monkeypatch.setattr(f"collmbo_bot.files.{limit}", 1)

    with pytest.raises(Unreadable, match=cause):
        reader.read(content)


def test_a_child_that_is_too_slow_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0)

    with pytest.raises(Unreadable, match="took over"):
        read(samples.picture())


def test_a_child_gets_no_secrets_and_one_that_cannot_start_is_tried_again(monkeypatch):
    environments = []

    def run(*_, env=None, **options):
        environments.append(env)
        raise OSError("Cannot allocate memory")

    monkeypatch.setattr(subprocess, "run", run)

    with pytest.raises(Unavailable, match="no room"):
        read(samples.picture())
    assert environments == [{}]


@pytest.mark.parametrize("start", [b"\0\0\0\x1cftypM4A ", b"\x1a\x45\xdf\xa3"])
def test_a_clip_without_a_transcript_gets_advice_on_how_to_make_one(start):
    with pytest.raises(Unreadable, match="Generate transcript"):
        read(start + bytes(20))
