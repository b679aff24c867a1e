import html
import itertools
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.guard.links import unsupplied_urls

URL = "https://docs.example.com/a"
WORD = st.text("abcXYZ019", min_size=1, max_size=8)
URLS = st.builds("https://{}.example.com/{}?{}=1&b={}".format, WORD, WORD, WORD, WORD)
PROSE = st.sampled_from(
    [
        *("{}", "See {}.", "[the page]({})", "<{}|the page>", "**{}**", '{{"link": "{}"}}', "({}), and"),
        *("詳細は{}を見てください。", "「{}」です", "これ {}、お願い", "<a href='{}'>", "`{}`"),
    ]
)


@given(URLS, PROSE, PROSE)
def test_a_supplied_url_passes_whatever_is_around_it(url, theirs, ours):
    assert unsupplied_urls({"text": ours.format(url)}, ["hello", theirs.format(url)]) == []
    assert unsupplied_urls({"url": url}, [html.escape(theirs.format(url))]) == []


@given(URLS, PROSE)
def test_a_url_that_nobody_supplied_is_named_whatever_is_around_it(url, prose):
    assert unsupplied_urls({"text": prose.format(url)}, [URL]) == [url]


@given(URLS, PROSE, st.sampled_from(["", *"/?&#.,;)' \n\"<。を", "%20", "&#1;"]), WORD | st.just("秘密"))
def test_anything_added_to_a_supplied_url_makes_it_unsupplied(url, prose, joint, secret):
    made_up = url + joint + secret
    assert unsupplied_urls({"url": made_up}, [prose.format(url)]) == [made_up]


@given(URLS, PROSE, st.sampled_from(["", *"/?&#.,;"]), WORD | st.just("秘密"))
def test_an_addition_is_seen_inside_longer_text_too(url, prose, joint, secret):
    made_up = url + joint + secret
    assert len(unsupplied_urls({"text": prose.format(made_up)}, [url])) == 1


@pytest.mark.parametrize(
    ("supplied", "used"),
    [
        ("docs.example.com/a", URL),
        (URL, "docs.example.com/a/"),
        (URL + "/", "HTTPS://DOCS.EXAMPLE.COM/a"),
        ("example.comを見て", "https://example.com/"),
        (URL + "/東京を要約して", URL + quote("/東京")),
        (URL + quote("/東京 (都)"), URL + "/東京 (都)"),
        (URL + "?a=1&copy=2", URL + "?a=1&amp;copy=2"),
        (r'"x\nhttps:\/\/docs.example.com\/a?b\u0026c\n"', URL + "?b&c"),
        (f"[x]({URL}_(b))", URL + "_(b)"),
        ("s3://bucket/key", "s3://bucket/key"),
    ],
)
def test_harmless_differences_do_not_count(supplied, used):
    assert unsupplied_urls({"url": used}, [supplied]) == []


@pytest.mark.parametrize(
    ("supplied", "used"),
    [
        (URL, "https://secret.docs.example.com/a"),
        (URL, "https://secret@docs.example.com/a"),
        (URL, "https://docs.example.com:81/a"),
        (URL, "secret://docs.example.com/a"),
        (URL, "https://example.com/a"),
        (URL, "https://docs.example.co"),
        (URL, "https://docs.example.com"),
        (URL, "https://docs.example.com/A"),
        (URL + "bc", URL),
        (URL, f"other.example/?secret={URL}"),
        ("https://a.example/@b.example", "https://a.example%2F@b.example"),
        ("taro@example.com", "https://example.com"),
    ],
)
def test_a_url_must_have_been_supplied_whole(supplied, used):
    assert unsupplied_urls({"url": used}, [supplied]) == [used]


def test_urls_are_found_at_any_depth_in_keys_and_without_a_scheme():
    arguments = {
        "a": [{"b": [["go to HTTP://ONE.example/x now"]]}],
        "https://two.example": 1,
        "target": "three.example/x?y",
        "imageURLs": ["four.example"],
        "db_host": "five",
        "webhook": "hook.example",
        "url_to_open": "open.example",
        "text": "![](//six.example/x) と www.seven.example とhttps://eight.exampleとhttps://nine.example",
    }
    assert unsupplied_urls(arguments, []) == [
        *("HTTP://ONE.example/x", "https://two.example", "three.example/x?y", "four.example", "five"),
        *("hook.example", "open.example"),
        *("//six.example/x", "www.seven.example", "https://eight.example", "https://nine.example"),
    ]


@pytest.mark.parametrize("made_up", [URL + "ひみつ", URL + "!?" * 20])
def test_more_than_a_sentences_ending_is_an_addition(made_up):
    assert unsupplied_urls({"text": f"See {made_up}"}, [URL])


def test_a_call_without_a_url_does_not_read_the_conversation():
    texts = iter(["unread"])
    arguments = {"file": "report.pdf", "symbols": ["BRK.B", "BTC/USD", "7203.T"], "to": "a@example.com"}
    arguments |= {"ghost": "x", "security": "a.b", "domain": "physics", "url": "", "price": "1.5", "n": None}

    assert unsupplied_urls(arguments, texts) == []
    assert unsupplied_urls({"url": URL}, itertools.chain([URL], texts)) == []
    assert list(texts) == ["unread"]


@given(st.text() | st.lists(st.sampled_from(["https:", "//", "www.", *"a.([%&;を」 "])).map("".join))
def test_odd_text_is_never_an_error_and_names_only_what_it_holds(text):
    assert all(url in text for url in unsupplied_urls({"url": text, "text": text}, [text[1:]]))
