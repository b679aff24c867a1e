import threading
from dataclasses import replace

import pytest

from collmbo_bot.core.tools import Outcome
from collmbo_bot.tools.client.connection import ServerConnection
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.sign_ins import caller, recipe
from tests.harness.toolbox import QUICK, eventually


@pytest.fixture
def shared():
    server = McpServer()
    server.tool(lambda: "sunny", name="weather", read_only=True)
    server.resource("notes://today", name="today")(lambda: "a note")
    with server:
        yield server


def connected(start, bank, *people, others=None, extra=None, **rest):
    servers = {"wealthfront": recipe("Wealthfront", bank.origin)["wealthfront"] | (extra or {})}
    bot = start(servers | (others or {}), **rest)
    for person in people:
        bot.sign_in(person, bank.auth, CLIENT_ID=bank.client_id(person, bot.accounts.site.redirect_uri))
    return bot


def test_a_channel_has_only_its_own_servers_tools_and_resources(start, bank, shared):
    bot = connected(start, bank, "alice", others={"web": {"url": shared.url}})
    own, everyones = (
        {"get_accounts-0", "finance_account_details-0"},
        {"weather-1", "list_resources_1", "read_resource_1"},
    )
    assert bot.offered("alice") == own | everyones
    assert bot.offered("alice", frozenset({"wealthfront"})) == own
    assert bot.offered("alice", frozenset({"Web"})) == everyones
    loader = bot.toolbox.catalogue("alice").find("load_tools")
    assert loader.contained
    assert bot.toolbox.send(loader, {"names": ["get_accounts"]}, caller("alice")).loads == ("get_accounts-0",)
    assert not bot.toolbox.send(loader, {"names": ["get_accounts"]}, caller("bob")).loads
    assert not bot.toolbox.send(
        loader, {"names": ["get_accounts"]}, caller("alice", frozenset({"web"}))
    ).loads


def test_people_with_the_same_tools_share_a_catalogue_but_never_an_account(start, bank):
    bot = connected(start, bank, "alice", "bob")
    assert bot.toolbox.catalogue("alice") is bot.toolbox.catalogue("bob")
    tool = bot.toolbox.catalogue("alice").find("get_accounts-0")
    assert "2222.22" in bot.toolbox.send(tool, {}, caller("bob")).text
    assert bot.toolbox.send(tool, {}, caller("carol")).sign_in
    assert "no person asked" in bot.toolbox.send(tool, {}, caller(None)).text


def test_without_personal_servers_a_turn_never_touches_the_database(start, shared):
    bot = start({"web": {"url": shared.url}})
    assert bot.toolbox.catalogue("alice") is bot.toolbox.catalogue("bob")
    assert bot.call("alice", "weather-0").text == "sunny"
    assert "database" not in vars(bot)


@pytest.mark.parametrize("private", [True, False])
def test_resources_and_prompts_are_as_private_as_the_tools(start, bank, private):
    bank.resource("bank://statement", name="statement")(lambda: "a statement")

    @bank.prompt()
    def review():
        return "Review my money."

    bot = connected(start, bank, "alice", extra={"private": private})
    catalogue, [prompt] = bot.toolbox.catalogue("alice"), bot.toolbox.prompts("alice")

    assert {catalogue.find(name).private for name in bot.offered("alice")} | {prompt.private} == {private}
    assert "bank://statement" in bot.call("alice", "list_resources_0").text
    assert "a statement" in bot.call("alice", "read_resource_0", uri="bank://statement").text
    assert bot.toolbox.expand(prompt, {}, "alice").text == "Review my money."
    assert bot.toolbox.expand(prompt, {}, "bob").sign_in
    assert bot.toolbox.prompts("bob") == bot.toolbox.prompts() == []


def test_a_connection_opens_on_first_use_and_closes_when_idle(start, bank, monkeypatch):
    keepers, keep = [], ServerConnection._stay_connected
    monkeypatch.setattr(
        ServerConnection,
        "_stay_connected",
        lambda self: keepers.append(threading.current_thread()) or keep(self),
    )
    bot = connected(start, bank, "alice", delays=replace(QUICK, idle=0.2))
    assert bank.requests == []
    assert bot.call("alice", "get_accounts-0").outcome is Outcome.OK

    eventually(lambda: keepers and not any(keeper.is_alive() for keeper in keepers))

    sent = len(bank.requests)
    assert "get_accounts-0" in bot.offered("alice")
    assert len(bank.requests) == sent
    assert bot.call("alice", "get_accounts-0").outcome is Outcome.OK


def test_a_shared_key_that_is_refused_goes_to_the_admins_and_asks_nobody_to_sign_in(start, bank, caplog):
    bot = start({"bank": {"url": bank.url, "headers": {"Authorization": "Bearer stale"}}})
    [status] = bot.toolbox.statuses(0)
    assert (status.state, "401" in status.reason, "401" in caplog.text) == ("down", True, True)
    assert (bot.offered("alice"), bot.accounts.of("alice")) == (set(), [])


def test_so_does_one_that_is_refused_only_for_calls(start, bank, shared, caplog):
    bot = start({"web": {"url": shared.url, "headers": {"Authorization": "Bearer stale"}}})
    shared.answer_next(bank.auth.challenge())
    assert not bot.call("alice", "weather-0").sign_in
    assert "401" in bot.toolbox.statuses(0)[0].reason
    assert "401" in caplog.text
    bot.call("alice", "weather-0")
    assert bot.toolbox.statuses(0)[0].state == "up"


def test_a_server_that_asks_only_at_a_call_turns_personal_then(start, bank, shared):
    bot = start({"web": {"url": shared.url}})
    shared.answer_next(bank.auth.challenge())
    assert bot.call("alice", "weather-0").sign_in
    assert bot.offered("alice") == {"connect-0"}


def test_a_call_that_was_judged_as_shared_never_runs_on_a_private_account(start, bank):
    bot = connected(start, bank, "alice")
    judged = replace(bot.toolbox.catalogue("alice").find("get_accounts-0"), private=False)

    results = [bot.toolbox.send(judged, {}, caller(person)) for person in ("alice", "bob", None)]

    assert [(r.outcome, r.sign_in) for r in results] == [
        (Outcome.UNSENT, each) for each in (False, True, False)
    ]
    assert bank.calls == []


def test_the_tools_of_someone_who_stays_away_are_forgotten(start, bank):
    bot = connected(start, bank, "alice", delays=replace(QUICK, idle=0.02, remember=0.02))
    assert "get_accounts-0" in bot.offered("alice")
    bank.tool(lambda: "done", name="pay")

    eventually(lambda: not bot.toolbox._personal._pool._pool)

    assert "pay-0" in bot.offered("alice")
