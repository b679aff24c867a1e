"""A follow-up asks the model before its thread has been read, and yet is answered only from that read."""

import threading
from contextlib import contextmanager

import pytest

from collmbo_bot.engine.early_request import EarlyRequest
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.store import usage
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, hold, say
from tests.harness import running_bot

looked_up = []


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    shop = McpServer()
    shop.tool(lambda item: looked_up.append(item) or "3 yen", name="price", read_only=True)
    with shop, running_bot(tmp_path_factory.mktemp("bot"), servers={"shop": shop}) as bot:
        yield bot


@pytest.fixture
def hold_reads(bot, monkeypatch):
    """After it is called, a read of a conversation waits until the model has had a request."""
    send = SlackClient.call_once

    def held(self, method, arguments, **options):
        if method in ("conversations.replies", "conversations.history"):
            bot.model.wait_for_requests(1)
        return send(self, method, arguments, **options)

    def hold():
        bot.wait_until_idle()
        monkeypatch.setattr(SlackClient, "call_once", held)

    return hold


@contextmanager
def events_going_elsewhere(slack):
    events, slack.events = slack.events, ()
    yield
    slack.events = events


def test_each_follow_up_asks_the_model_once_and_before_the_read(bot, hold_reads):
    first = bot.newcomer_asks("Tea?", call("price-0", item="tea"), answer="Three yen.").finish()
    hold_reads()
    bot.ask("Is that much?", thread=first.thread, answer="Hardly.").finish()
    first.thread.reply(f"<@{bot.alice.id}> I had coffee.", user=bot.bob)
    hold_reads()
    third = bot.ask("And coffee?", thread=first.thread, user=bot.alice).finish()

    assert all(said in third.requests[0].text for said in ("3 yen", "Hardly.", "I had coffee."))


def test_a_direct_message_asks_before_the_read_at_the_top_and_in_a_thread(bot, hold_reads):
    user, _ = bot.newcomer()
    bot.dm("I like tea.", user=user).finish()
    hold_reads()
    second = bot.dm("What do I like?", user=user).finish()
    hold_reads()
    third = bot.ask("Sure?", thread=second.thread, user=user, answer="Quite.").finish()

    assert "I like tea." in second.requests[0].text
    assert "What do I like?" in third.requests[0].text


def test_an_edit_that_was_heard_of_costs_no_request(bot, hold_reads):
    first = bot.newcomer_asks("I want tea.").finish()
    first.message.edit(f"<@{bot.slack.bot.id}> I want coffee.")
    hold_reads()
    second = bot.ask("Price?", thread=first.thread, answer="Four yen.").finish()

    assert "coffee" in second.requests[0].text
    assert "I want tea" not in second.requests[0].text


@pytest.mark.parametrize(
    "change", [lambda message: message.edit("Never mind."), lambda message: message.delete()]
)
def test_nothing_comes_of_an_early_answer_to_a_message_that_changed_unheard(bot, hold_reads, change):
    thread = bot.newcomer_asks("Hello.").finish().thread
    stale = bot.ask("I want cocoa.", thread=thread, answer="Noted.").finish().message
    with events_going_elsewhere(bot.slack):
        change(stale)
    hold_reads()
    bot.model.reset()
    bot.model.will([say("Cocoa it is."), call("price-0", item="cocoa")], say("Of what?"))
    thread.reply("Price?", mention=True)
    thread.wait_for_message(lambda message: "Of what?" in message.text)
    bot.wait_until_idle()

    assert ["I want cocoa." in request.text for request in bot.model.requests] == [True, False]
    assert not any("Cocoa" in text for message in thread.bot_messages for _, text in message.changes)
    assert "cocoa" not in looked_up


@pytest.mark.parametrize("finishes", [True, False])
def test_an_early_request_that_is_dropped_counts_in_the_totals(bot, hold_reads, monkeypatch, finishes):
    def totals():
        bot.wait_until_idle()
        return usage.grouped(bot.app.database, "person", None, None)[user.id]

    def run(self, guess, original=EarlyRequest._run):
        original(self, guess)
        ended.set()

    def answer_to(self, *asked, original=EarlyRequest.answer_to):
        if finishes:
            assert ended.wait(60)
        return original(self, *asked)

    (user, channel), never, ended = bot.newcomer(), threading.Event(), threading.Event()
    first = bot.ask("I want cocoa.", user=user, channel=channel).finish()
    one = totals()
    with events_going_elsewhere(bot.slack):
        first.message.edit("Never mind.")
    hold_reads()
    monkeypatch.setattr(EarlyRequest, "_run", run)
    monkeypatch.setattr(EarlyRequest, "answer_to", answer_to)
    bot.model.reset()
    bot.model.will(say("Cocoa.") if finishes else hold(never, say("Cocoa.")), say("Of what?"))
    first.thread.reply("Price?", user, mention=True)
    first.thread.wait_for_message(lambda message: "Of what?" in message.text)
    three = totals()
    never.set()

    assert three.turns == 2
    assert three.input_tokens > 2 * one.input_tokens
    assert three.output_tokens == (3 if finishes else 2) * one.output_tokens
