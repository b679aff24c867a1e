"""Our own words can be translated after they have been stored."""

import json

import pytest

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.features.schedules.store import schedules
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.store.tables import Stored

KEY = "k3y-0f-the-br0ker"


def japanese(text):
    with speaking(lambda: "ja"):
        return translate(text)


def read_back(value):
    column = Stored(type(value))
    return column.process_result_value(json.loads(json.dumps(column.process_bind_param(value, None))), None)


def lost(said):
    clause = phrase("it reported an error: {said}", said=said)
    return phrase("No result came from {server}: {clause}.", server="broker", clause=clause)


@pytest.mark.parametrize("said", ["Two\nlines", "{braces}", "long " * 200], ids=["lines", "braces", "long"])
def test_a_stored_error_is_shown_in_japanese_whatever_the_server_said(said):
    text = read_back(Result(Outcome.UNKNOWN, lost(said))).text

    assert (text, japanese(text)) == (lost(said), japanese(lost(said)))
    assert said in japanese(text)
    assert "No result" not in japanese(text)


def test_a_servers_words_stay_as_they_are_though_they_read_like_ours():
    assert japanese(read_back(Result(Outcome.FAILED, f"{lost('Busy')}!"[:-1])).text) == lost("Busy")


def test_why_a_file_was_unreadable_is_shown_in_japanese():
    assert japanese(read_back(FileContent(problem=limits.TOO_LARGE)).problem).startswith(
        "50 MB を超えています。"
    )


@pytest.mark.parametrize("hide", [Secrets([KEY]).mask, Secrets([KEY]).scrub], ids=["mask", "scrub"])
def test_a_secret_is_hidden_in_the_wording_too(hide):
    assert japanese(hide(lost(f"Bad key {KEY}"))) == japanese(lost("Bad key [secret]"))
    assert KEY not in japanese(hide(phrase("{a}{b}", a=KEY[:5], b=KEY[5:])))


def test_why_a_schedule_is_paused_is_shown_in_japanese_or_as_format_1_stored_it():
    column = schedules.c.paused.type

    stored = column.process_bind_param(lost("Two\nlines"), None)

    assert japanese(column.process_result_value(stored, None)) == japanese(lost("Two\nlines"))
    assert column.process_result_value("It failed.", None) == "It failed."
