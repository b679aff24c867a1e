import html
import itertools
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import BUILT_IN, ToolSpec
from collmbo_bot.guard.provenance.addresses import Address, addresses_in, missing_from
from collmbo_bot.guard.provenance.values import values_of

URL = "https://docs.example.com/a"
WORD = st.text("abcXYZ019", min_size=1, max_size=8)
URLS = st.builds("https://{}.example.com/{}?{}=1&b={}".format, WORD, WORD, WORD, WORD)
PROSE = st.sampled_from(
    [
        *("{}", "See {}.", "[the page]({})", "<{}|the page>", "**{}**", '{{"link": "{}"}}', "({}), and"),
        *("詳細は{}を見てください。", "「{}」です", "これ {}、お願い", "<a href='{}'>", "`{}`"),
    ]
)


def unsupplied_urls(arguments, supplied):
    values = values_of(Tool(BUILT_IN, "", ToolSpec("", "", {}), read_only=True), arguments)
    found = [each for value in values for each in addresses_in(value, bare_in_prose=True) if not each.is_mail]
    return [each.text for each in missing_from(supplied, found)]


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


@pytest.mark.parametrize(
    "name",
    [
        *("setup.py", "order.id", "README.md", "run.sh", "lib.rs", "backup.zip", "Acme.Api/Program.cs"),
        *("Acme.Data/Program.cs", "user.name", "order.customer.email", "src/app.io/main.c", ".env.example"),
        *("setup.py:12", "logger.info(x)", "Node.js", "v1.2.3", "1.2.3.4.5", "e.g."),
    ],
)
def test_a_file_name_or_a_dotted_identifier_is_no_address(name):
    assert unsupplied_urls({"what": name, "text": f"Look at {name} first"}, []) == []


@pytest.mark.parametrize(
    "prose", ["{}", "Go to {}, now", "詳細は{}を見て", "_{}_", "so...{}", "({})", "a\n-{}"]
)
@pytest.mark.parametrize(
    "host", ["evil.ru", "42.evil.co.uk", "Evil.COM", "evil.shop", "evil.sh/42", "evil.id?x=1", "evil.example"]
)
def test_any_other_bare_host_with_a_public_suffix_is_one(host, prose):
    assert unsupplied_urls({"what": prose.format(host)}, []) == [host]


@pytest.mark.parametrize(
    ("url", "site", "within"),
    [
        ("https://a.Example.co.jp:81/x", "example.co.jp", True),
        ("https://ann.github.io/", "ann.github.io", False),
        ("https://notexample.co.jp", "notexample.co.jp", False),
        ("https://example.co.jp.evil.com", "evil.com", False),
        ("https://example.co.jp@evil.com/", "example.co.jp@evil.com", False),
        ("https://evil.com\\.example.co.jp/", "evil.com\\.example.co.jp", False),
        ("http://192.0.2.1/x", "192.0.2.1", False),
    ],
)
def test_a_site_is_the_registered_domain_and_cannot_pass_for_another(url, site, within):
    assert (Address((url,)).site, Address((url,)).is_within(["example.co.jp"])) == (site, within)
