import json
import logging
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.logs import LogFormatter
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.visible import exact_json
from collmbo_bot.settings import parse_settings


@pytest.mark.parametrize(
    "line",
    [
        "POST https://models.example/v1/x?key=made-up-s3cr3t failed",
        "GET 'https://broker.example/u/s3cr3t/mcp'",
        "postgresql://bot:s3cr3t@db.example/bot",
        "Authorization: Bearer abc.s3cr3t.def",
        "Incorrect API key provided: sk-proj-s3cr3t1234",
        "the known one/s3cr3t!",
        "the known one%2Fs3cr3t%21",
    ],
)
def test_a_log_line_holds_no_secret(line):
    secrets = Secrets(parse_settings({"BROKER_API_KEY": "one/s3cr3t!"}).secret_values())

    written = LogFormatter(secrets, as_json=True).format(logging.makeLogRecord({"msg": line}))

    assert "s3cr3t" not in written


@pytest.mark.parametrize("as_json", [True, False])
def test_an_exception_is_logged_on_one_line_by_its_kind_and_place_alone(as_json):
    try:
        raise ValueError("what" + " somebody wrote")
    except ValueError as error:
        record = logging.makeLogRecord(
            {"msg": "It\nfailed.", "exc_info": (ValueError, error, error.__traceback__)}
        )

    (written,) = LogFormatter(Secrets(), as_json=as_json).format(record).splitlines()

    assert "ValueError at core/test_secrets.py" in written
    assert "somebody" not in written


def test_a_result_keeps_its_addresses_and_short_words():
    text = "true: https://news.example/a?key=price"

    assert Secrets(["true"]).mask(text) == text


@given(st.dictionaries(st.text(), st.text()))
def test_arguments_on_a_card_read_back_exactly_and_hide_nothing(arguments):
    shown = exact_json(arguments)

    assert json.loads(shown) == arguments
    assert not {unicodedata.category(character) for character in shown.replace("\n", "")} & {
        "Cc",
        "Cf",
        "Zl",
        "Zp",
    }


def test_a_token_that_replaces_another_is_masked_in_a_text_that_was_clear_before():
    secrets = Secrets(["first-token-1"])
    assert secrets.mask("first-token-1 second-token-2") == "[secret] second-token-2"

    secrets.keep_only("second-token-2")

    assert secrets.mask("first-token-1 second-token-2") == "first-token-1 [secret]"
