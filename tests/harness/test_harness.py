"""The harness, used as a feature's tests use it."""

import os
from pathlib import Path

import pytest

from tests.fakes.clock import ShiftedClock
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call
from tests.harness import running_bot


@pytest.fixture(scope="module")
def shop():
    server = McpServer()
    server.tool(lambda item: f"{item} costs 3", name="price", read_only=True)
    server.tool(lambda item: f"bought {item}", name="buy")
    with server:
        yield server


@pytest.fixture(scope="module")
def bot(tmp_path_factory, shop):
    with running_bot(tmp_path_factory.mktemp("bot"), servers={"shop": shop}) as bot:
        yield bot


def test_a_tool_is_called_and_the_thread_goes_on(bot):
    first = bot.ask("What does tea cost?", call("price-0", item="tea"), answer="Three yen.").finish()
    second = bot.ask("Is that much?", thread=first.thread, user=bot.bob).finish()

    assert first.results == ["tea costs 3"]
    assert "Three yen." in second.requests[0].text


def test_a_card_is_approved_in_a_dm(bot):
    exchange = bot.dm("Buy tea.", call("buy-0", item="tea"), user=bot.bob).approve()

    assert exchange.results == ["bought tea"]
    assert bot.sql("SELECT state FROM turns WHERE at = ?", float(exchange.message.ts)) == [("done",)]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_card_outlives_a_restart(start_bot, shop, database, request):
    settings = {"SECRET_KEY": "k" * 32}
    if database == "postgresql":
        settings["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    bot = start_bot(settings, servers={"shop": shop})
    exchange = bot.ask("Buy rice.", call("buy-0", item="rice"))
    card = exchange.thread.wait_for_card()
    bot.restart()
    card.click("Approve")

    assert exchange.finish().results == ["bought rice"]
    assert bot.sql("SELECT requester FROM turns WHERE state = ?", "done") == [(bot.alice.id,)]
    assert bot.log.count("Collmbo is ready") == 2


def test_a_bot_does_not_see_the_developers_settings_and_puts_them_back(tmp_path, monkeypatch):
    monkeypatch.setenv("LLM_MAX_ROUNDS", "not a number")
    before = Path.cwd()
    with running_bot(tmp_path, provider="anthropic") as bot:
        bot.ask("Hello.").finish()

    assert (os.environ["LLM_MAX_ROUNDS"], Path.cwd()) == ("not a number", before)
    assert os.environ.get("LLM_MODEL") != bot.env["LLM_MODEL"]


def test_a_card_expires_when_the_test_moves_the_clock(start_bot, shop):
    bot = start_bot(servers={"shop": shop}, clock=ShiftedClock())
    exchange = bot.dm("Buy tea.", call("buy-0", item="tea"))
    exchange.thread.wait_for_message(lambda message: "Approve" in message.buttons)
    bot.wait_until_idle()

    bot.clock.shift(2 * 86400)

    exchange.finish()
    assert "bought tea" not in exchange.results
    assert bot.sql("SELECT decision FROM approvals") == [("expired",)]
