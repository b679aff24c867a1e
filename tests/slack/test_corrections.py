"""Text that has been streamed to Slack and then turns out to be wrong."""

import threading

import pytest

from tests.fakes.models import hold, openai, say
from tests.harness.starting import running_bot

CALL = '{"name": "create_schedule", "arguments": {"cron": "0 9 * * *"}}'


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    with running_bot(tmp_path_factory.mktemp("bot")) as bot:
        yield bot


def corrected(bot, text, *later, ends_with):
    """The model's first word shows in a stream before it writes the rest. Returns the messages that remain."""
    release = threading.Event()
    bot.model.reset()
    bot.model.will(hold(release, say(text), after=2), *later)
    thread = bot.slack.mention("What is it?")
    thread.wait_for_message(lambda message: message.streaming and text.split()[0] in message.full_text)
    release.set()
    bot.slack.wait_for(
        lambda: any(ends_with in each.full_text and not each.streaming for each in thread.bot_messages),
        about=thread,
    )
    bot.wait_until_idle()
    return [message.text for message in thread.bot_messages if not message.buttons]


@pytest.mark.parametrize("words", [5, 4000], ids=["short", "several messages long"])
def test_reasoning_before_a_lone_end_tag_is_taken_back(bot, words):
    text = f"Pondering {'deeply ' * words}now.\n</think>\n\nIt is five."

    assert corrected(bot, text, ends_with="five") == ["It is five."]


def test_a_call_written_as_bare_json_is_taken_back(bot):
    assert corrected(bot, CALL, say("It is five."), ends_with="five") == ["It is five."]


def test_a_model_that_only_ever_writes_calls_as_text_leaves_a_notice_and_no_json(bot):
    texts = corrected(bot, CALL, say(CALL), say(CALL), ends_with="no answer")

    assert texts == ["The model gave no answer. Please ask again."]


def test_a_numbered_source_becomes_a_link(bot, monkeypatch):
    head = openai._head
    monkeypatch.setattr(openai, "_head", lambda *given: head(*given) | {"citations": ["https://a.example/5"]})

    [text] = corrected(bot, "Five[1] is what it is.", ends_with="what it is")

    assert text == "Five[[1]](https://a.example/5) is what it is."
