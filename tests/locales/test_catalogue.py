import json
import re
from dataclasses import asdict
from string import Formatter

import httpx
import pytest

from collmbo_bot.core.approvals import Approval, Quorum
from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call
from collmbo_bot.features.schedules.timing import in_words, local
from collmbo_bot.features.standing.instruction import plain_post
from collmbo_bot.locales.phrases import phrase, unpacked
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.oauth.callback_site import CALLBACK_PATH, CallbackSite
from collmbo_bot.slack.views.approval_cards import ALWAYS, approval_card
from collmbo_bot.web.callback import sign_in_routes
from collmbo_bot.web.server import serving
from tests.locales.messages import PACKAGE, extracted, translations


def japanese(text):
    with speaking(lambda: "ja"):
        return translate(text)


def placeholders(template):
    return sorted((name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None)


def test_every_phrase_has_a_translation_with_the_same_named_placeholders_and_none_is_stale():
    known = translations()
    assert set(known) == set(extracted()), "Run: python -m tests.locales.messages"
    for english, translated in known.items():
        assert translated, english
        assert placeholders(translated) == placeholders(english)
        assert all(name.isidentifier() and not spec for name, spec in placeholders(english))


def test_no_title_label_or_hint_is_cut_by_slacks_limits():
    source = "".join(path.read_text(encoding="utf-8") for path in (PACKAGE / "slack").rglob("*.py"))
    known = translations()
    for pattern, limit in (
        (r'(?:modal|\bform)\(\s*phrase\("([^"]+)"', 24),
        (r'\bform\(.*, phrase\("([^"]+)"\)\)', 24),
        (r'plain\(phrase\("([^"]+)"\), 24', 24),
        (r'"(?:title|text|confirm|deny)": phrase\("([^"]+)"', 30),
        (r'button\(\s*phrase\("([^"]+)"', 30),
    ):
        assert max(len(known[english]) for english in re.findall(pattern, source)) <= limit
    assert max(map(len, known.values())) <= 300
    card = Approval(
        "id", (Call("c", Server("s", "s-1"), "book", {}),), (Quorum(admins=True),), 0, grantable=True
    )
    with speaking(lambda: "ja"):
        assert translate(ALWAYS) in json.dumps(approval_card(card).blocks, ensure_ascii=False)


def test_other_peoples_text_is_neither_translated_nor_formatted():
    assert japanese("Approve") == "Approve"
    assert japanese(phrase("Why: {reason}", reason="Approve")) == "理由: Approve"
    assert (
        japanese(phrase("Why: {reason}", reason="{reason.__class__} %s {")) == "理由: {reason.__class__} %s {"
    )


def test_a_stored_text_is_still_translated():
    text = phrase("Scheduled: {title}", title=phrase("Once"))
    stored = PlainPost(**json.loads(json.dumps(asdict(plain_post("k", "c", "D1", "U1", text).cause))))
    assert stored.text == "Scheduled: Once"
    assert japanese(unpacked(stored.text, stored.wording)) == "スケジュール実行: 1回のみ"


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 8 * * 1-5", "毎週月・火・水・木・金曜日 8:00"),
        ("30 9,15 * * *", "毎日 9:30, 15:30"),
        ("0 8 * * sun", "毎週日曜日 8:00"),
        ("0 0 1,15 * *", "毎月 1, 15 日 0:00"),
        ("*/30 * * * *", "毎日 毎時 0, 30 分"),
        ("0 9-17 * * 7", "毎週日曜日 9, 10, 11, 12, 13, 14, 15, 16, 17 時台の 0 分"),
        ("0 8 1 * 1", "cron 式「0 8 1 * 1」の日時"),
        ("0 8 * * 5#2", "cron 式「0 8 * * 5#2」の日時"),
        ("0 8 l * *", "cron 式「0 8 l * *」の日時"),
    ],
)
def test_a_schedule_is_described_in_japanese(cron, words):
    assert japanese(in_words(cron)) == words


def test_a_time_has_its_weekday_in_japanese():
    assert japanese(local(1_800_000_000, "Asia/Tokyo")) == "2027-01-15（金）17:00"


def test_a_sign_in_page_is_in_the_language_that_the_browser_prefers():
    routes = sign_in_routes(CallbackSite(), lambda _: (Server("<broker>", "b-1"), "12345678"))
    wanted = {
        "ja-JP,en;q=0.8": "ja",
        "fr, en;q=0.2, JA;q=0.5": "ja",
        "en,ja": "en",
        "ja;q=0": "en",
        ";q=.,": "en",
    }
    with serving("127.0.0.1", 0, routes) as port, httpx.Client() as browser:
        url = f"http://127.0.0.1:{port}{CALLBACK_PATH}"
        pages = {header: browser.get(url, headers={"Accept-Language": header}).text for header in wanted}

    assert {header: re.search('lang="(..)"', page)[1] for header, page in pages.items()} == wanted
    assert "&lt;broker&gt; に接続するには" in pages["ja-JP,en;q=0.8"]
    assert not re.search("[a-z]+ [a-z]+", pages["ja-JP,en;q=0.8"].partition("<main>")[2])
