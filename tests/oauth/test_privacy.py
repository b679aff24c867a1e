"""What the engine does with a private server, behind a surface that only records."""

import json
import threading
import time
from dataclasses import replace

import pytest
import sqlalchemy as sa

from collmbo_bot.core.events import NeedsApproval
from collmbo_bot.core.messages import AssistantMessage, Completion, Text, ToolRequest, Usage
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Person, Post
from collmbo_bot.guard.controls import Controls
from collmbo_bot.store.private_turns import moved_answer
from collmbo_bot.store.tables import turns
from tests.fakes.hosted.wealthfront import Wealthfront
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.engine import Engine, RecordingSurface
from tests.harness.toolbox import eventually

POLICY = {
    "rules": [
        {"name": "Four eyes", "tool": "wire", "then": "ask", "approvers": {"admins": True, "asker": False}},
        {"name": "Admins", "tool": "close", "then": "ask", "approvers": {"admins": True}},
        {
            "name": "Within means",
            "tool": "book",
            "facts": {"mine": {"server": "bank", "tool": "get_accounts"}},
            "values": {"balance": "mine.accounts[0].balance"},
            "require": {"balance": {"minimum": 1000}},
        },
    ]
}
BALANCE, SEARCH = ("get_accounts-0", {}), ("search-1", {"words": "what to do with 1111.11"})


class Script:
    """A model that makes the calls in `steps`, one a round, and then answers."""

    input_tokens = 10**6

    def __init__(self):
        self.steps, self.prompts = [], []

    def complete(self, prompt):
        self.prompts.append(prompt)
        if not self.steps:
            yield Text("You have 1111.11.")
            return Completion(AssistantMessage("You have 1111.11."), Usage())
        name, arguments = self.steps.pop(0)
        return Completion(AssistantMessage("", (ToolRequest(name, name, json.dumps(arguments)),)), Usage())


class SurfaceWithDms(RecordingSurface):
    """A conversation whose name starts with "dm" is private, and forgets what was before `since`."""

    since = 0.0

    def is_private(self, conversation):
        return conversation.startswith("dm") or super().is_private(conversation)

    def history(self, turn):
        history = super().history(turn)
        if not turn.request.conversation.startswith("dm"):
            return history
        return replace(
            history, posts=[post for post in history.posts if post.at >= self.since], since=self.since
        )


class Bank(Engine):
    def __init__(self, folder, bank, web):
        servers = {
            "bank": {"url": bank.url, "oauth": {"clientId": "${user:ID}"}},
            "web": {"url": web.url},
        }
        (folder / "policy.yaml").write_text(json.dumps(POLICY))
        self.bank, self.model = bank, Script()
        settings = {"MCP_CONFIG": json.dumps({"mcpServers": servers}), "POLICY": str(folder / "policy.yaml")}
        super().__init__(
            SurfaceWithDms(), self.model, settings | {"DATABASE_URL": f"sqlite:///{folder}/bot.db"}
        )

    def customer(self, name, admin=False):
        accounts, auth = self.app.accounts, self.bank.auth
        values = {"ID": self.bank.client_id(name, accounts.site.redirect_uri)}
        link = accounts.begin(name, self.app.servers[0].server.identity, values)
        accounts.finish(name, auth.consent(link.url, name))
        self.bank.balances[name] = "1111.11"
        return Person(name, name, admin)

    def doing(self, person, *steps, conversation=None):
        self.model.steps[:] = steps
        self.model.prompts.clear()
        return self.send("Go on.", person, conversation or f"dm {person.id}")


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    with Wealthfront() as bank, McpServer() as web:
        bank.tool(
            lambda: "Account 12345678", name="statement", description="Of account 12345678.", read_only=True
        )
        for name in ("wire", "close", "pay"):
            bank.tool(lambda: "done", name=name)
        web.tool(
            lambda words: "found",
            name="search",
            read_only=True,
            schema={"type": "object", "properties": {"words": {"type": "string"}}},
        )
        web.tool(lambda: "booked", name="book")
        engine = Bank(tmp_path_factory.mktemp("privacy"), bank, web)
        yield engine
        engine.close()


def test_a_private_servers_descriptions_reach_the_model_only_after_the_move(bot):
    message = bot.doing(bot.customer("ann"), ("connect-0", {}), BALANCE, conversation="channel")

    assert message.leg().results == []
    assert message.leg().outcomes == [Outcome.OK, Outcome.OK]
    told = [prompt.system + repr(prompt.tools) for prompt in bot.model.prompts]
    assert [("12345678" in each, "connect-0" in each) for each in told[:2]] == [(False, True), (True, False)]


def test_a_moved_turn_enters_no_colleagues_turn_and_is_its_askers_alone_to_share(bot):
    message = bot.doing(bot.customer("amy"), ("connect-0", {}), BALANCE, conversation="lobby")
    message.leg()
    message.leg()

    bot.doing(Person("abe", "abe"), conversation="lobby").leg()

    assert "1111.11" not in repr(bot.model.prompts)
    with bot.app.database.read() as connection:
        turn = connection.scalar(sa.select(turns.c.id).where(turns.c.key == message.request.key))
    assert moved_answer(bot.app.database, turn, "amy") == ("You have 1111.11.", "lobby")
    assert moved_answer(bot.app.database, turn, "abe") is None


def test_a_balance_that_only_later_answers_still_quote_does_not_leave_unasked(bot, monkeypatch):
    person = bot.customer("ben")
    assert bot.doing(person, SEARCH).leg().outcomes == [Outcome.OK]
    bot.doing(person, BALANCE).leg()
    quoted_at = time.time()
    bot.doing(person).leg()
    monkeypatch.setattr(bot.surface, "since", quoted_at)

    message = bot.doing(person, SEARCH)
    card = message.leg().card

    assert "get_accounts" not in repr(bot.model.prompts[0].messages)
    assert "private data from bank" in card.reasons[0]
    bot.turn_service.vote(card.id, person, approve=True)
    assert message.leg().outcomes == [Outcome.OK]
    bot.surface.since = time.time()
    assert bot.doing(person, SEARCH).leg().outcomes == [Outcome.OK]


@pytest.mark.parametrize(("name", "signed_in"), [("cat", True), ("cy", False)])
def test_a_post_of_the_bots_with_no_turn_behind_it_counts_as_private_data(bot, name, signed_in):
    person = bot.customer(name) if signed_in else Person(name, name)
    bot.surface.posts[f"dm {name}"] = [
        Post("feed", time.time(), "bot", "Filled: 1111.11", mine=True, private=True)
    ]

    assert bool(bot.doing(person, SEARCH).leg().of(NeedsApproval)) is signed_in


def test_a_colleague_who_learns_a_results_id_cannot_read_it(bot):
    owner = bot.customer("dan")
    [finished] = [
        event
        for event in bot.doing(owner, BALANCE).leg().events
        if getattr(event, "call", None) and event.call.result
    ]
    read = ("read_result", {"id": finished.call.id})

    assert "1111.11" in bot.doing(owner, read).leg().results[0].text
    assert bot.doing(Person("eve", "eve", admin=True), read).leg().outcomes == [Outcome.FAILED]


def test_a_private_call_that_needs_someone_elses_approval_is_refused_at_once(bot):
    leg = bot.doing(bot.customer("fay", admin=True), ("wire-0", {})).leg()

    assert leg.outcomes == [Outcome.BLOCKED]
    assert "nobody else can see a card in private" in leg.notices


def test_a_private_card_is_not_listed_for_others_who_could_approve_its_like(bot):
    owner, other = bot.customer("gus", admin=True), Person("hal", "hal", admin=True)
    card = bot.doing(owner, ("close-0", {})).leg().card

    assert [each.id for each in eventually(lambda: bot.turn_service.awaiting(owner))] == [card.id]
    assert bot.turn_service.awaiting(other) == []


def test_an_admins_always_allow_holds_for_their_own_account_only(bot):
    admin, colleague = bot.customer("ida", admin=True), bot.customer("jon")
    Controls(bot.app.gate).grant(admin, {(bot.app.servers[0].server, "pay"): None})

    assert bot.doing(admin, ("pay-0", {})).leg().outcomes == [Outcome.OK]
    assert bot.doing(colleague, ("pay-0", {})).leg().of(NeedsApproval)


def test_stop_in_the_channel_reaches_ones_own_moved_turn_and_nobody_elses(bot):
    person = bot.customer("kim")
    message = bot.doing(person, ("connect-0", {}), ("statement-0", {}), SEARCH, conversation="desk")
    message.leg()
    assert message.leg().card

    assert bot.turn_service.stop("desk", Person("lee", "lee", admin=True)) == 0
    assert bot.turn_service.stop("desk", person) == 1
    assert message.leg().events[0].approval.decision == "withdrawn"


def test_a_moved_turn_knows_that_it_withdrew_a_card_whose_own_turn_has_yet_to_say_so(bot, monkeypatch):
    person = bot.customer("max")
    first = bot.doing(person, ("connect-0", {}), ("pay-0", {}), conversation="hall")
    first.leg()
    assert first.leg().card
    go_on, reply = threading.Event(), bot.surface.reply

    def held_up(turn, remember):
        leg = reply(turn, remember)
        if turn.request.key == first.request.key:
            leg.show = lambda event: go_on.wait(60)
        return leg

    def to_a_new_thread(turn):
        bot.surface.branches["dm again"] = ("hall", turn.request.at)
        return replace(turn.request, conversation="dm again")

    monkeypatch.setattr(bot.surface, "reply", held_up)
    monkeypatch.setattr(bot.surface, "make_private", to_a_new_thread)

    second = bot.doing(person, ("connect-0", {}), conversation="hall")
    second.leg()
    second.leg()
    go_on.set()

    assert "which withdrew it" in repr(bot.model.prompts[-1].messages)


def test_a_personal_fact_is_read_as_its_asker_and_only_in_private(bot):
    rich, poor, book = bot.customer("rey"), bot.customer("pat"), ("book-1", {})
    bot.bank.balances["pat"] = "77.77"

    in_channel = bot.doing(rich, book, conversation="hall").leg()
    assessment = bot.doing(rich, book).leg().card.calls[0].assessment
    refused = bot.doing(poor, book).leg()

    assert "read only in a DM" in in_channel.notices
    assert (assessment.lines, assessment.private) == (["balance: 1,111.11"], True)
    assert "balance must be at least 1000" in refused.notices
    assert "77.77" not in repr(bot.model.prompts)
    assert "sign in" in bot.doing(Person("new", "new"), book).leg().notices


def test_a_balance_that_only_a_summary_holds_does_not_leave_unasked(bot, monkeypatch):
    person = bot.customer("max")
    bot.doing(person, BALANCE).leg()
    bot.send("Note this. " * 3000, person, "dm max").leg()
    monkeypatch.setattr(bot.model, "input_tokens", 10_000)
    bot.doing(person).leg()

    card = bot.doing(person, SEARCH).leg().card

    summary, *rest = bot.model.prompts[0].messages
    assert "<earlier-summary>" in summary.text
    assert not any(getattr(message, "requests", ()) for message in rest)
    assert "private data from bank" in card.reasons[0]
