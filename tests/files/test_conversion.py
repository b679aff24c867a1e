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
from pypdf import PdfWriter

from collmbo_bot.core.attachments import FileUnavailable, Unreadable
from collmbo_bot.files import child, image, limits, pdf
from collmbo_bot.files.conversion import convert as read
from collmbo_bot.files.kinds import ReadOptions
from collmbo_bot.files.plain_text import encoding_label, encodings_named
from collmbo_bot.text import decode_settings
from tests.files import samples


def read_here(content):
    """Read as the child does, without the cost of starting it."""
    return child.read(content, ReadOptions())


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
        ("ﾌﾘｺﾐ ｶ)ﾔﾏﾀﾞ ﾃﾞﾝｷﾀﾞｲ", "cp932"),
        ("㈱髙橋への請求書", "cp932"),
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
        ("3°C 25°C", "cp1252"),
        ("€3.50", "cp1252"),
        ("Größe", "cp1252"),
        ("Muñoz Peña García", "cp1252"),
        ("téléphone numéro", "cp1252"),
        ("Jan–Mar", "cp1252"),
        ("山田 佐藤 鈴木", "cp932"),
        ("100円", "cp932"),
        ("Web会議", "cp932"),
        ("ｶ)ﾔﾏﾀﾞ ﾕ)ｽｽﾞｷ", "cp932"),
        ("トヨタ ソニー ホンダ キヤノン", "cp932"),
        ("りんご みかん ばなな ぶどう", "euc_jp"),
    ],
)
def test_an_ordinary_table_whose_bytes_fit_two_encodings_is_read_in_the_right_one(words, encoding):
    table = "id,value\n" + "".join(f"{number},{word}\n" for number, word in enumerate(words.split()))

    assert read(table.encode(encoding)).text == table


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("date,name,amount\n0401,ﾌﾘｺﾐ ｶ)ﾔﾏﾀﾞ,1200\n0402,ﾃﾞﾝｷﾀﾞｲ,800\n", "cp932"),
        ("品名,数量\n" + "りんご,3\nみかん,12\n鉛筆,40\n" * 50, "cp932"),
        ("日付,区分,数量\n" + "2026-01-05,買,100\n2026-01-06,売,200\n" * 100, "cp932"),
        ("사과", "cp949"),
        ("蘋果,3", "cp950"),
        ("品名,数量\nりんご,3\n", "iso2022_jp_ext"),
        ("日期,产品,数量\n2026-04-01,苹果,3\n2026-04-02,香蕉,5\n2026-04-03,销售部,8\n", "gb18030"),
        ("你好，請確認本月的銷售報表。", "cp950"),
        ("날짜,제품,수량\n2026-04-01,사과,3\n2026-04-02,바나나,5\n", "cp949"),
        ("Дата,Товар,Сумма\n2026-04-01,яблоко,3\n", "cp1251"),
        ("Дата,Товар,Сумма\n2026-04-01,яблоко,3\n2026-04-02,Москва,5\n", "koi8-u"),
        ("Καλημέρα, σας στέλνω την αναφορά πωλήσεων. Άννα", "cp1253"),
        ("date,item,price\n2026-04-01,coffee beans,£3.50\n2026-04-02,whole milk,£1.20\n", "cp1252"),
        ("nom,ville\nHélène,Orléans\nFrançois,Besançon\n", "cp1252"),
    ],
)
def test_a_text_that_is_not_unicode_is_read_and_its_encoding_is_named(text, encoding):
    file = read(text.encode(encoding))

    assert (file.text, file.encoding) == (text, encoding)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("数量", "gbk", "It is GBK."),
        ("ﾔﾏﾀﾞ ﾀﾛｳ", "euc_jp", "文字コードはＥＵＣ－ＪＰです"),
        ("Łódź", "cp1250", "Try Windows-1250 please"),
        ("100円", "euc_jp", "EUC-JP"),
        ("사과", "euc_kr", "euc-kr"),
        ("日期", "big5", "Big5"),
        ("μήλο", "cp1253", "cp1253"),
        ("りんご", "utf_8", "Save it as Shift_JIS"),
    ],
)
def test_a_short_text_is_read_in_the_encoding_that_a_message_names(text, encoding, message):
    options = ReadOptions(tuple(encodings_named(message)))

    assert read(text.encode(encoding), options=options).text == text


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("りんご", "cp932"),
        ("ﾔﾏﾀﾞ ﾀﾛｳ", "cp932"),
        ("㈱髙橋", "cp932"),
        ("2026年1月5日", "cp932"),
        ("A型 B型 O型", "cp932"),
        ("○ × △ ① ② ③ ④ ⑤ ⑥ ※", "cp932"),
        ("ATMﾃｽｳﾘｮｳ VISAﾃﾞﾋﾞｯﾄ", "cp932"),
        ("横浜 神戸 福岡", "euc_jp"),
        ("男 女", "euc_jp"),
        ("苹果", "gb18030"),
        ("Dzień dobry, przesyłam raport sprzedaży.", "cp1250"),
    ],
)
def test_a_guess_that_may_be_wrong_is_named_and_the_person_can_correct_it(words, encoding):
    table = "id,value\n" + "".join(f"{number},{word}\n" for number, word in enumerate(words.split()))
    options = ReadOptions(tuple(encodings_named(f"It is {encoding_label(encoding)}.")))

    assert encodings_named(encoding_label(read(table.encode(encoding)).encoding))
    assert read(table.encode(encoding), options=options).text == table


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "euc_jp", "iso2022_jp"])
@pytest.mark.parametrize("start", ["", "a", "ab"])
def test_a_long_text_is_read_whole_wherever_the_guess_stops_looking(start, encoding):
    text = "あ" + start + "本日の売上は前年を上回りました。" * 10_000 + "\n以上です。"

    assert (read(text.encode(encoding)).text, read(text.encode(encoding)).omissions) == (text, ())


def test_characters_that_cannot_be_decoded_are_counted():
    file = read("売上の一覧 �\n".encode() * 20_000 + b"caf\xe9\n")

    assert file.text.endswith("売上の一覧 �\ncaf�\n")
    assert file.omissions == ("1 of its characters could not be decoded, and show as �.",)


def test_a_damaged_byte_does_not_overrule_a_byte_order_mark():
    file = read("銘柄,数量\nトヨタ自動車".encode("utf-8-sig")[:-1])

    assert (file.text, file.encoding, len(file.omissions)) == ("銘柄,数量\nトヨタ自動�", "", 1)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("森鷗外".encode("iso2022_jp_ext"), "森鷗外"),
        ("トヨタ自動車".encode("iso2022_jp")[:-4], "トヨタ自動�"),
    ],
)
def test_iso_2022_jp_with_a_rare_kanji_or_a_cut_does_not_pass_for_utf_8(content, text):
    assert (read(content).text, read(content).encoding) == (text, "iso2022_jp_ext")


def test_a_file_name_or_a_longer_word_names_no_encoding():
    assert encodings_named("See sales_sjis.csv, gbk.txt and the big50 list, in utf8.txt.") == []


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (("山田,東京\n" * 30).encode()[:-2], "UTF-8"),
        (("山田,東京\n" * 30).encode() + b"caf\xe9\n", "utf8"),
        (("山田,東京\n" * 30).encode("cp932")[:-2], "Shift_JIS"),
    ],
    ids=["cut", "stray byte", "cut Shift_JIS"],
)
def test_a_file_with_one_damaged_character_is_read_in_the_encoding_that_is_named(content, name):
    file = read(content, options=ReadOptions(tuple(encodings_named(f"It is {name}."))))

    assert file.text.startswith("山田,東京\n" * 29)
    assert file.omissions == ("1 of its characters could not be decoded, and show as �.",)


def test_a_damaged_byte_does_not_overrule_a_page_that_declares_utf_8():
    file = read('<html><meta charset="utf-8"><p>東京の売上の一覧'.encode() + b"\xe9</p>")

    assert (file.text, len(file.omissions)) == ("東京の売上の一覧�", 1)


def test_a_settings_file_is_only_ever_unicode_or_shift_jis():
    assert decode_settings("A=ﾀｶﾊｼ ｹﾝ".encode("cp932")) == "A=ﾀｶﾊｼ ｹﾝ"
    assert decode_settings("A=上\n下上\n".encode("utf_16")) == "A=上\n下上\n"
    assert decode_settings("A=café\n".encode("cp1252")) is None


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_utf8_text_arrives_unchanged(text):
    assert read(f"# {text}".encode()).text == f"# {text}"


def test_a_workbook_becomes_csv_with_its_dates_and_numbers_as_people_see_them():
    rows = [["日付", "数量", "memo"], [date(2026, 4, 1), 3, "a, b"], [None, 0.1 + 0.2, "007"]]
    text = '日付,数量,memo\n2026-04-01,3,"a, b"\n,0.3,007\n'

    assert read(samples.workbook(売上=rows, blank=[])).text == text
    assert read_here(samples.workbook(売上=rows, b=[[1]])).text == f"[Sheet: 売上]\n{text}[Sheet: b]\n1\n"


def test_a_long_id_keeps_its_digits_and_a_failed_formula_is_not_a_blank():
    with xlsxwriter.Workbook(out := BytesIO()) as book:
        (sheet := book.add_worksheet()).write("A1", 1234567890123456)
        sheet.write_formula("B1", "=1/0", None, "#DIV/0!")

    assert read_here(out.getvalue()).text == "1234567890123456,#DIV/0!\n"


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
        (b"\x7fELF\0\0\0\0", limits.UNKNOWN_KIND),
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
        read_here(out.getvalue())


@pytest.mark.parametrize("text", ["£3", "é", "KEY=pa§§word", "25°C"])
def test_a_short_utf8_text_is_not_taken_for_shift_jis(text):
    assert read(text.encode()).text == text


def test_an_excel_97_workbook_and_a_webp_picture_are_known_by_their_content():
    old = Path(__file__).with_name("sales.xls").read_bytes()

    assert read(old).text == "日付,品名,数量\n2026-04-01,りんご,3\n"
    assert read(samples.picture("webp")).media.mime_type == "image/png"


def test_an_archive_is_refused_with_what_to_send_instead():
    with pytest.raises(Unreadable, match="Save it as PDF"):
        read_here(samples.package({"a.txt": "x"}))


def test_an_iphone_photo_is_refused_with_what_to_send_instead():
    with pytest.raises(Unreadable, match=r"HEIC.*JPEG"):
        read(b"\0\0\0\x18ftypheic\0\0\0\0")


def test_a_detailed_picture_that_would_be_a_large_png_becomes_a_jpeg():
    Image.frombytes("RGB", (600, 600), random.Random(0).randbytes(3 * 600 * 600)).save(
        out := BytesIO(), "bmp"
    )

    assert seen(out.getvalue())[0] == "image/jpeg"


@pytest.mark.parametrize(
    ("limit", "content", "cause"),
    [
        ("limits.PDF_PAGES", samples.pdf("a", "b"), "pages"),
        ("limits.TEXT_CHARACTERS", samples.pdf("ab"), "once unpacked"),
        ("limits.TEXT_CHARACTERS", samples.workbook(a=[["ab"]]), "once unpacked"),
    ],
    ids=range(3),
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, content, cause):
    monkeypatch.setattr(f"collmbo_bot.files.{limit}", 1)

    with pytest.raises(Unreadable, match=cause):
        read_here(content)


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

    with pytest.raises(FileUnavailable, match="no room"):
        read(samples.picture())
    assert environments == [{}]


@pytest.mark.parametrize("start", [b"\0\0\0\x1cftypM4A ", b"\x1a\x45\xdf\xa3"])
def test_a_clip_without_a_transcript_gets_advice_on_how_to_make_one(start):
    with pytest.raises(Unreadable, match="Generate transcript"):
        read(start + bytes(20))


def test_white_text_on_a_transparent_picture_still_shows():
    logo = Image.new("RGBA", (40, 20))
    logo.paste("white", (10, 5, 30, 15))
    logo.save(out := BytesIO(), "png")

    picture = seen(out.getvalue())[1]

    assert (picture.getpixel((0, 0)), picture.getpixel((20, 10))) == ((51, 51, 51), (255, 255, 255))


def test_a_long_screenshot_is_cut_into_slices_at_its_full_width():
    file = read_here(samples.picture(size=(1280, 12_000)))

    sizes = [Image.open(BytesIO(b64decode(each.base64))).size for each in file.pictures]
    assert (sizes, file.omissions) == ([(1280, 2000)] * 7, ())


def test_each_page_of_a_fax_is_shown_and_those_past_the_limit_are_named():
    pages = [Image.new("1", (20, 20))] * (limits.PICTURES + 2)

    file = read_here(samples.picture("tiff", save_all=True, append_images=pages))

    assert (len(file.pictures), file.omissions) == (
        20,
        ("I did not look at these scanned pages: 21-23. Attach them as another file.",),
    )


def test_a_restricted_scan_that_needs_no_password_is_shown_as_pages():
    file = read_here(samples.scan(2, user_password="", owner_password="o"))

    assert ([each.name for each in file.pictures], file.media) == (["page 1", "page 2"], None)


def test_a_pdf_table_keeps_its_empty_cells_and_a_word_keeps_its_hyphen():
    cells = [
        (20, 700, "Item"),
        (200, 700, "Debit"),
        (300, 700, "Credit"),
        (20, 688, "Rent"),
        (200, 688, "90"),
    ]
    cells += [(20, 676, "Sale"), (300, 676, "70"), (20, 664, "a well-"), (20, 652, "known firm")]

    _, header, rent, sale, words = pdf.read(samples.placed_pdf(cells)).text.splitlines()

    assert (rent.index("90"), sale.index("70")) == (header.index("Debit"), header.index("Credit"))
    assert words == "a well-known firm"


@pytest.mark.parametrize("drawn", [0, 90, 180, 270])
@pytest.mark.parametrize("shown", [0, 90, 180])
def test_a_pdf_table_keeps_its_columns_however_its_page_is_turned(drawn, shown):
    cells = [(20, 500, "Item"), (200, 500, "Debit"), (300, 500, "Credit")]
    cells += [(20, 488, "Rent"), (200, 488, "90"), (20, 476, "Sale"), (300, 476, "70")]
    writer = PdfWriter(clone_from=BytesIO(samples.placed_pdf(cells)))
    writer.pages[0].rotate(drawn).transfer_rotation_to_content()
    writer.pages[0].rotate(shown)
    writer.write(out := BytesIO())

    _, header, rent, sale = pdf.read(out.getvalue()).text.splitlines()

    assert header.split() == ["Item", "Debit", "Credit"]
    assert (rent.index("90"), sale.index("70")) == (header.index("Debit"), header.index("Credit"))


@pytest.mark.parametrize(("mode", "big"), [("I;16B", False), ("I;16", True)])
def test_a_scanners_16_bit_tiff_keeps_its_greys(mode, big):
    Image.frombytes(mode, (4, 4), b"\x80" * 32).save(out := BytesIO(), "tiff", big_tiff=big)

    picture = Image.open(BytesIO(b64decode(read_here(out.getvalue()).media.base64)))

    assert picture.getpixel((0, 0)) == (128, 128, 128)


def test_a_filled_pdf_form_gives_its_values():
    assert "[Form field name: 山田]" in pdf.read(samples.pdf_form(name="山田")).text


def test_vertical_japanese_in_a_font_that_is_not_embedded_gives_its_text():
    assert "納期は三月十日です" in read(samples.japanese_pdf("納期は三月十日です", "V")).text
