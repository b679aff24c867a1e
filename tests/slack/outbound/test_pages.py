import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.messages import Text
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.document import Document
from collmbo_bot.slack.outbound.pages import Page, Writing, paginate
from collmbo_bot.slack.outbound.steps import Step
from tests.fakes.slack import markup
from tests.harness.replies import rendered

WORDS = [
    "word",
    "金曜日",
    "「東京」",
    "。",
    " ",
    " ",
    "\n",
    "\n\n",
    "<!channel>",
    "<@U12>",
    "@here",
    "&gt;",
    "a < b",
]
WHOLE = [
    " **bold** ",
    "は**「東京」**か",
    " **注：**a",
    " `a<b` ",
    "![x](http://e.test/a) ",
    "\n```py\nx<y\n```\n",
    "\n1. Run\n   ```\n   x\n   ```\n   then\n2. Stop\n",
    " <https://e.test|two words> ",
    " \\( a*b \\leq c \\) $x_i$ 2*3 ",
    "\n\\[\na*b\n\\]\n",
]
BROKEN = [
    "**",
    "*",
    "`",
    "```",
    "~~~",
    "!",
    "[",
    "](",
    "<",
    "\\",
    "|",
    "|-|",
    "\r",
    "\0",
    "> ",
    "- ",
    "# ",
    "😀",
]


def texts(pieces, most=40):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def pages(text, limit=10_000):
    return [page.parts[0].markdown for page in paginate([Writing(text)], limit)]


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("締切は**金曜日**です", "締切は<strong>金曜日</strong>です"),
        (
            "候補は**「東京」**か**「大阪」**です",
            "候補は<strong>「東京」</strong>か<strong>「大阪」</strong>です",
        ),
        (
            "**注意：**APIは**`x`**と~~旧~~。",
            "<strong>注意：</strong>APIは <strong><code>x</code></strong> と<s>旧</s>。",
        ),
        (
            "（**50%**）、**¥100**を*「円」*で",
            "（<strong>50%</strong>）、<strong>¥100</strong>を<em>「円」</em>で",
        ),
        ("先は**https://e.test/**です", "先は<strong>https://e.test/</strong> です"),
        ("先は**[表](http://e.test)**です", '先は<strong><a href="http://e.test">表</a></strong>です'),
        (
            "A **bold**, un**believ**able 2 ** 3",
            "A <strong>bold</strong>, un<strong>believ</strong>able 2 ** 3",
        ),
        ("price < 5 && stock > 0", "price &lt; 5 &amp;&amp; stock &gt; 0"),
        ("typed &gt; and <b> and \\<i>", "typed &amp;gt; and &lt;b&gt; and &lt;i&gt;"),
        ("`は**x**&lt;<b>`", "<code>は**x**&amp;lt;&lt;b&gt;</code>"),
        ("![a](http://e.test/?a=1&b=2)", '<a href="http://e.test/?a=1&amp;b=2">a</a>'),
        (
            "<https://e.test/a_(b)?x=1&amp;y|the [docs]>",
            '<a href="https://e.test/a_%28b%29?x=1&amp;y">the [docs]</a>',
        ),
        ("<mailto:a@e.test|Ann>", '<a href="mailto:a@e.test">Ann</a>'),
        (r"So \[ a*b*c \leq 10\% \].", r"So <code>a*b*c \leq 10\%</code>."),
        (
            r"\(x_1\), $y^*_i < z_j$ and $$\{a\}_n$$",
            r"<code>x_1</code>, <code>y^*_i &lt; z_j</code> and <code>\{a\}_n</code>",
        ),
        (
            "**$5** or **$10**, $A_B/$C, US$3-US$4",
            "<strong>$5</strong> or <strong>$10</strong>, $A_B/$C, US$3-US$4",
        ),
        (r"See \[1\], *this* and 2*3*(4+1)", "See [1], <em>this</em> and 2*3*(4+1)"),
        ("<http://e.test>", '<a href="http://e.test">http://e.test</a>'),
    ],
)
def test_markdown_shows_as_meant(text, html):
    assert rendered(pages(text)[0]).replace("\u200b", "") == f"<p>{html}</p>"


def test_only_a_marker_that_needs_it_gets_a_zero_width_space():
    assert pages("**Note:** see (**this**).") == ["**Note:** see (**this**)."]
    assert pages("は**金**で") == ["は\u200b**金**\u200bで"]


EDGES = ["金", "a", "1", "「", "」", "。", "：", "(", ")", "%", "😀"]


@given(texts([*EDGES, " "], 2), texts(EDGES, 3).filter(bool), texts([*EDGES, " "], 2))
def test_bold_is_bold_between_any_neighbours_and_adds_nothing_visible(before, words, after):
    html = rendered(pages(f"x{before}**{words}**{after}x")[0]).replace("\u200b", "")
    assert html == f"<p>x{before}<strong>{words}</strong>{after}x</p>"


@pytest.mark.parametrize(
    "form", ["```py\n{}\n```", "~~~\n{}\n~~~", "````\n```\n{}\n```\n````", "> ```\n> {}\n> ```"]
)
def test_fenced_code_is_untouched(form):
    code = form.format("は**x**です &lt; <b> ![a](b) @here")
    assert pages(code + "\n<b>") == [code + "\n&lt;b>"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("1. Run:\n   ```sh\n   a\n     b\n   ```\n2. Done", "1. Run:\n```sh\na\n  b\n```\n\n2. Done"),
        ("- ```\n  a\n  ```\n- b", "- \u200b\n```\na\n```\n\n- b"),
        (
            "- a\n  - b\n    ~~~\n    c\n    ~~~\n    d\n  - e\n- f",
            "- a\n  - b\n~~~\nc\n~~~\nd\n\n- e\n\n- f",
        ),
        ("1. a\n\t```\n\tb\n\t```", "1. a\n```\nb\n```"),
        ("So\n\\[\na*b*c \\\\\nd_1 \\]\nholds", "So\n```\na*b*c \\\\\nd_1 \n```\nholds"),
        ("- a\n  $$\n  x_1\n  $$", "- a\n```\nx_1\n```"),
    ],
)
def test_code_in_a_list_and_a_formula_of_several_lines_become_fences_at_the_margin(text, shown):
    assert pages(text) == [shown]


def test_code_stays_code_across_pages():
    lines = [f"print({number})" for number in range(3000)]
    split = [page.split("\n") for page in pages("```py\n" + "\n".join(lines) + "\n```")]
    assert len(split) > 1
    assert {(page[0], page[-1]) for page in split} == {("```py", "```")}
    assert [line for page in split for line in page[1:-1]] == lines


def test_a_table_keeps_its_header_across_pages():
    rows = [f"| {number} | x |" for number in range(250)]
    split = [page.split("\n") for page in pages("| a | b |\n|---|---|\n" + "\n".join(rows))]
    assert {tuple(page[:2]) for page in split} == {("| a | b |", "|---|---|")}
    assert [row for page in split for row in page[2:]] == rows
    assert max(map(len, split)) <= 100


def test_a_long_line_is_cut_between_sentences_and_outside_emphasis():
    for page in pages("Some **bold. Still bold** words. " * 1000):
        assert "*" not in rendered(page)


@given(texts(WORDS + WHOLE + BROKEN, 300))
def test_every_page_fits_and_is_neither_blank_nor_a_ping(text):
    for page in pages(text * 3, 400):
        assert page.strip()
        assert len(page.encode()) < 500
        assert markup.pings("", [{"type": "markdown", "text": page}]) == []


@given(texts(WORDS + WHOLE[:4] + ["x" * 500, "長" * 200], 100))
def test_splitting_loses_and_repeats_nothing(text):
    split = "".join(page.parts[0].source for page in paginate([Writing(text)], 400))
    assert re.sub(r"\s", "", split) == re.sub(r"\s", "", text)


@given(
    texts(["!", "[", "]", "(", ")", "a", "![a](b)", "`", "\\", "\n", "```", "> ", "- ", "  ", "\n\n[a]: b\n"])
)
def test_no_image_is_loaded(text):
    assert not any("<img" in rendered(page) for page in pages(text))


@given(texts(WORDS + WHOLE + BROKEN), st.integers(1, 7))
def test_any_chunking_gives_the_same_messages(text, size):
    whole, chunked = Document("turn", 0), Document("turn", 0)
    whole.add(Text(text))
    for start in range(0, len(text), size):
        chunked.add(Text(text[start : start + size]))
        chunked.messages(over=False)
    assert chunked.messages(over=True) == whole.messages(over=True)


@given(texts(WORDS + WHOLE, 15))
def test_well_formed_markdown_streams_without_taking_anything_back(text):
    shown, streamed = Page(()), ""
    for writing in [*(Writing(text[:end], growing=True) for end in range(len(text) + 1)), Writing(text)]:
        [page] = paginate([writing]) or [Page(())]
        streamed += "".join(chunk["text"] for chunk in payloads.chunks(shown, page, "mark"))
        shown = page
    assert streamed == "".join(pages(text))


def test_a_long_line_that_mending_shortens_loses_nothing():
    assert "".join(pages("![a](b)" * 5000)).count("a") == 5000


def test_a_table_does_not_leave_its_header_behind_on_a_full_page():
    table = f"| name | price |\n|{'-' * 40}|{'-' * 40}|\n| a | 1 |"
    assert pages("x" * 310 + "\n" + table, 400) == ["x" * 310, table]


def test_a_step_goes_to_the_next_page_if_its_title_might_not_fit():
    assert [len(page.parts) for page in paginate([Writing("x" * 9_900), Step("fetch")])] == [1, 1]


@given(texts(WORDS + WHOLE + BROKEN + ["長" * 900, "&" * 900, "*" * 1400 + "a" + "*" * 1400], 12))
def test_every_form_of_a_page_fits_an_edit_and_pings_nobody(text):
    for body in [
        body for page in paginate([Writing(text)]) for form in payloads.forms(page) for body in form
    ]:
        assert 0 < len(body["text"].encode()) <= 4000
        assert markup.pings(body["text"], body["blocks"]) == []
