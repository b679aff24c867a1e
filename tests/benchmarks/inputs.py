"""Documents and tables of any size, with mixed Japanese and English, as offices and brokers produce them."""

import csv
import json
from datetime import UTC, datetime, timedelta
from functools import cache
from io import BytesIO, StringIO
from random import Random

from PIL import Image, ImageDraw

from tests.files import office_samples, samples

# The first words of every document.
SIGN = "Terms of supply"
_SENTENCES = (
    "Payment is due within {n} days of the invoice's date, unless both parties agree otherwise.",
    "第{n}条に定める納期を過ぎた場合、受注者は遅延損害金を支払うものとします。",
    "See https://example.com/orders/{n} or write to sales{n}@example.com.",
    "Revenue rose by {n}% in Osaka, while costs (freight, duty) fell.",
)
_NAMES = ("トヨタ自動車", "Sony Group", "任天堂", "Keyence, Inc.", "三菱UFJ")


def sentences(count, seed=0):
    random = Random(seed)
    return [random.choice(_SENTENCES).format(n=random.randrange(1000)) for _ in range(count)]


@cache
def fills(count):
    """A broker's records, with a time, a name, and amounts that have separators, signs and units."""
    random, start = Random(0), datetime(2026, 1, 5, 9, tzinfo=UTC)
    return [
        {
            "time": f"{start + timedelta(seconds=47 * n):%Y/%m/%d %H:%M:%S}",
            "order": f"A{random.randrange(10**8):08}",
            "name": random.choice(_NAMES),
            "side": random.choice(("買", "売")),
            "shares": random.randrange(1, 50) * 100,
            "price": round(random.uniform(900, 9000), 1),
            "amount": f"¥{random.randrange(10**7):,}",
            "change": f"{random.uniform(-5, 5):+.2f}%",
        }
        for n in range(count)
    ]


def as_csv(records):
    writer = csv.DictWriter(out := StringIO(), records[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


def as_json(records):
    return json.dumps({"data": records, "next": None}, ensure_ascii=False)


def _pages(count, paragraph, table, row, cell):
    """Each page has ten paragraphs of three sentences, and a table of five rows. The arguments are templates."""
    parts = [paragraph.format(SIGN, "", "")]
    for page in range(count):
        texts = iter(sentences(30, page))
        parts += [paragraph.format(*three) for three in zip(texts, texts, texts, strict=True)]
        parts.append(
            table.format("".join(row.format("".join(map(cell.format, r.values()))) for r in fills(5)))
        )
    return "".join(parts)


def word(pages):
    run = '<w:r><w:rPr>{}<w:sz w:val="21"/><w:lang w:eastAsia="ja-JP"/></w:rPr><w:t>{{}}</w:t></w:r>'
    paragraph = f"<w:p>{run.format('')}{run.format('<w:b/>')}{run.format('')}</w:p>"
    cell = f"<w:tc>{office_samples.paragraph('{}')}</w:tc>"
    return office_samples.word(_pages(pages, paragraph, "<w:tbl>{}</w:tbl>", "<w:tr>{}</w:tr>", cell))


def presentation(slides):
    return office_samples.slides(SIGN, *(" ".join(sentences(8, n)) for n in range(1, slides)))


def open_document(pages):
    body = _pages(
        pages,
        "<text:p>{}<text:span>{}</text:span>{}</text:p>",
        "<table:table>{}</table:table>",
        "<table:table-row>{}</table:table-row>",
        "<table:table-cell><text:p>{}</text:p></table:table-cell>",
    )
    return office_samples.open_document("text", body)


def web_page(pages):
    paragraph = '<div class="row"><p>{} <a href="/more">{}</a></p><ul><li><span>{}</span></li></ul></div>'
    body = _pages(pages, paragraph, "<table>{}</table>", "<tr>{}</tr>", '<td class="n">{}</td>')
    return f'<!doctype html><meta charset="utf-8"><body>{body}</body>'.encode()


def email(attachments):
    files = {f"terms{n}.docx": word(3) for n in range(attachments)}
    return samples.email(web_page(2).decode(), files, subtype="html")


def scan(pages):
    """A4 at 200 dots an inch."""
    page = Image.new("L", (1654, 2339), "white")
    ImageDraw.Draw(page).multiline_text((100, 100), "\n".join(sentences(60)), font_size=28)
    page.save(out := BytesIO(), "pdf", resolution=200, save_all=True, append_images=[page] * (pages - 1))
    return out.getvalue()
