"""Where nobody has called on the bot, the model may leave a message unanswered."""

import pytest

from collmbo_bot.core.runs import SILENCE, silent_ending
from collmbo_bot.engine.spoken_reply import NOTHING
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.fakes.slack import FakeSlack
from tests.harness import running_bot


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    shop = McpServer()
    shop.tool(lambda: "3 yen", name="price", read_only=True)
    shop.tool(lambda: "bought", name="buy")
    shop.tool(lambda: "sold", name="sell")
    with shop, FakeSlack() as slack:
        settings = {
            "CHANNELS": f"{slack.channel.id}: {{answer: every message}}",
            "POLICY": "rules: [{name: Buying, tool: buy, then: allow}]",
        }
        with running_bot(tmp_path_factory.mktemp("bot"), slack, settings, servers={"shop": shop}) as bot:
            yield bot


def hear(bot, *steps, mention=False):
    bot.model.reset()
    bot.model.will(*steps)
    thread = (bot.slack.mention if mention else bot.slack.post)("Lunch, anyone?")
    bot.model.wait_for_requests(len(steps))
    bot.wait_until_idle()
    return thread


@pytest.mark.parametrize("line", [SILENCE, f"**{SILENCE}**.", f"`{SILENCE}`\r\n\n", r"NOTHING\_TO\_REPORT"])
def test_the_word_counts_on_the_last_line_however_it_is_dressed(line):
    assert silent_ending(f"I looked.\n{line}") == line
    assert not silent_ending(f"{line}\nBut the feed is stale.")
    assert not silent_ending(f"The feed is stale, so not {line}")


def test_an_unmentioned_message_that_ends_in_silence_shows_nothing_at_all(bot):
    before = len(bot.slack.calls)
    hear(bot, [say("Let me look."), call("price-0")], say(f"It is not for me.\n\n{SILENCE}"))

    assert [
        each.method for each in bot.slack.calls[before:] if each.method.startswith(("chat", "assist"))
    ] == []
    assert SILENCE in bot.model.requests[0].system


def test_an_unmentioned_message_can_still_be_answered_and_writes_and_cards_always_show(bot):
    answered, written = hear(bot, say("Try the cafe.")), hear(bot, call("buy-0"), say(SILENCE))

    assert [message.text for message in answered.bot_messages] == ["Try the cafe."]
    (step,) = written.bot_messages
    assert "buy" in step.full_text
    assert SILENCE not in step.full_text
    assert hear(bot, call("sell-0")).wait_for_card()


@pytest.mark.parametrize(("said", "shown"), [(f"**{SILENCE}**", NOTHING.text), (f"No.\n{SILENCE}", "No.")])
def test_a_mention_is_always_answered_and_never_with_the_word(bot, said, shown):
    thread = hear(bot, say(said), mention=True)

    assert [message.text.strip() for message in thread.bot_messages] == [shown]


@pytest.mark.parametrize(("first", "shown"), [(SILENCE, "Yes, please."), ("Try the cafe.", "Try the cafe.")])
def test_a_message_that_gains_a_mention_by_an_edit_has_one_answer(bot, first, shown):
    thread = hear(bot, say(first))
    bot.model.will(say("Yes, please."))

    thread.root.edit(f"<@{bot.app.slack.installed.me.user}> Lunch, anyone?")
    bot.wait_until_idle()

    assert [message.text for message in thread.bot_messages] == [shown]
    assert bot.model.rejections == []
