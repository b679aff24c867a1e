"""Errors after sending, rounds as one decision, the age of a turn, and tools that change."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from collmbo_bot.core.clock import Clock
from collmbo_bot.core.events import CallFinished, CallStarted, NeedsApproval, Resumable
from collmbo_bot.core.tools import Outcome, ToolSpec
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.store import lease
from tests.engine.test_writes import ALLOW, DAILY, grant
from tests.fakes.clock import FixedClock
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, fail, say
from tests.harness.engine import ALICE, BOB
from tests.store.steps import begin

SMALL_IS_FREE = "rules: [{name: Small, tool: order, when: {usd: {maximum: 10}}, then: allow}]"
DAY = 24 * 3600


def orders(*amounts):
    return [call("order-0", usd=usd) for usd in amounts]


@pytest.fixture
def flaky():
    """It fills every order, and then gives the answer that is set for its amount."""
    with McpServer() as server:
        server.orders, server.answers = [], {}

        @server.tool()
        def order(usd: float) -> str:
            server.orders.append(usd)
            answer = server.answers.get(usd, "filled")
            if isinstance(answer, Exception):
                raise answer
            return answer

        yield server


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (ValueError("something odd"), "failed"),
        ('{"error": "insufficient funds"}', "failed"),
        ('{"success": false, "http_status": 504, "account": "12-345"}', "unknown"),
    ],
)
def test_after_any_error_the_next_call_asks_until_a_person_has_approved_one(
    start, model, flaky, answer, outcome
):
    bot, flaky.answers[5] = start(servers={"broker": flaky}), answer
    grant(bot)
    model.will(*orders(5, 5), *orders(6, 7), say("Done."))

    first = bot.ask()

    assert (flaky.orders, first.card.grantable) == ([5], False)
    assert "may have run" in first.notices
    assert "may have run" in model.requests[1].results[0].lower()
    receipt = ReceiptRow.of(bot.app.gate.receipts.latest(1)[0])
    assert (receipt.outcome, receipt.reason) == (outcome, "")
    assert bot.approved("I checked. Buy 6, then 7.").outcomes == [Outcome.OK] * 2


def test_a_colleagues_write_that_was_lost_during_a_slow_call_makes_the_next_ask(
    start, model, broker, quick_ticks
):
    bot = start(POLICY=ALLOW)
    model.will(call("backtest-0"), *orders(5), say("Lost."), *orders(5))
    slow = bot.send().begun()
    assert broker.waiting.wait(30)
    broker.lose_next_reply()
    assert bot.ask(person=BOB).outcomes == [Outcome.UNKNOWN]

    broker.go.set()

    assert "unknown" in slow.ended().card.reasons[0]
    assert broker.orders == [5]


def test_a_round_that_passes_a_limit_is_refused_whole_before_its_card(start, model, broker):
    bot = start(POLICY=DAILY.replace("then: allow, ", ""))
    model.will(orders(60, 70), say("No."), orders(60, 40), say("Done."))

    leg = bot.ask()

    assert (leg.outcomes, leg.of(NeedsApproval), broker.orders) == ([Outcome.BLOCKED] * 2, [], [])
    assert leg.notices.endswith("not sent either: order (usd=60) on broker.")
    assert '"Daily"' in model.requests[1].results[1]
    assert bot.approved().outcomes == [Outcome.OK] * 2


def test_an_approved_round_that_no_longer_fits_its_limit_sends_nothing(start, model, broker):
    bot = start(POLICY=DAILY.replace("then: allow, ", ""))
    model.will(orders(40, 50), orders(30), say("Done."), say("No room."))
    pair = bot.send()
    card = pair.leg().card
    bot.approved(conversation="elsewhere")

    bot.turn_service.vote(card.id, ALICE, approve=True)

    assert (pair.leg().outcomes, broker.orders) == ([Outcome.BLOCKED] * 2, [30])


@pytest.mark.parametrize(("approve", "filled"), [(True, [5, 500]), (False, [])])
def test_an_allowed_write_waits_on_the_card_of_its_round(start, model, broker, approve, filled):
    bot = start(POLICY=SMALL_IS_FREE)
    model.will([*orders(5, 500), call("whoami-0")], say("Done."))
    message = bot.send()
    first = message.leg()
    assert (first.outcomes, len(first.card.calls), broker.orders) == ([Outcome.OK], 2, [])

    bot.turn_service.vote(first.card.id, ALICE, approve=approve)

    assert (message.leg().text, sorted(broker.orders)) == ("Done.", filled)


@pytest.mark.parametrize("broken", [call("order-0", usd="lots"), call("odrer-0", usd=6)])
def test_a_write_is_held_back_while_another_of_its_round_cannot_be_made(start, model, broker, broken):
    model.will([*orders(5), broken], say("Hm."))

    assert start(POLICY=ALLOW).ask().outcomes == [Outcome.UNSENT, Outcome.FAILED]
    assert broker.orders == []


def test_when_one_write_fails_at_the_server_the_thread_says_which_ran(start, model, flaky):
    flaky.answers[6] = '{"status": "rejected"}'
    model.will(orders(5, 6), say("Both went through!"))

    told = start(servers={"broker": flaky}, POLICY=ALLOW).ask().notices

    assert "Ran: order (usd=5) on broker. Not confirmed: order (usd=6) on broker." in told


def test_steps_come_in_the_rounds_order_and_can_be_told_apart(start, model):
    first, second = (call("keyed_order-0", usd=too_long_to_show) for too_long_to_show in (10**40, 10**41))
    model.will([first, call("price-0"), *orders(5, 6), second], say("Done."))

    events = start(POLICY=ALLOW).ask().of(CallStarted | CallFinished)

    steps = {event.call.id: (event.call.tool, event.call.label) for event in events}
    assert [*steps.values()] == [
        ("keyed_order", "#1"),
        ("price", ""),
        ("order", "usd=5"),
        ("order", "usd=6"),
        ("keyed_order", "#2"),
    ]


def submitted_late(bot, **times):
    message = bot.surface.post("Buy at market now.", ALICE, "thread")
    bot.turn_service.submit(replace(message.request, **times))
    return message


@pytest.mark.parametrize("since", ["at", "attended_at"], ids=["a message", "a run"])
def test_a_write_of_a_turn_that_lay_for_days_asks_and_the_click_renews_it(start, model, broker, since):
    bot = start(POLICY=ALLOW)
    model.will(call("whoami-0"), *orders(5, 6), say("Done."))
    message = submitted_late(bot, **{since: time.time() - 3 * DAY})
    first = message.leg()
    assert (first.outcomes, broker.orders) == ([Outcome.OK], [])
    assert "waited for a long time" in first.card.reasons[0]

    bot.turn_service.vote(first.card.id, ALICE, approve=True)

    assert (message.leg().text, broker.orders) == ("Done.", [5, 6])


@pytest.mark.parametrize(("gap", "unattended"), [(3, 0), (600, 1200)], ids=["at work", "paused"])
def test_long_work_does_not_age_a_turn_but_a_pause_does(database, monkeypatch, gap, unattended):
    database.clock = clock = FixedClock(1000)
    monkeypatch.setattr(lease, "time", SimpleNamespace(monotonic=clock.now))
    held = begin(database, "long", at=clock.at).lease

    for _ in range(1200 // gap):
        clock.at += gap
        held.note_renewal(clock.at)

    assert held.unattended_seconds() == unattended


def test_retry_renews_a_turn(start, model, broker):
    bot = start(POLICY=ALLOW)
    model.will(fail(401), *orders(5), say("Done."))
    message = submitted_late(bot, at=time.time() - 3 * DAY)
    (offer,) = message.leg().of(Resumable)

    bot.turn_service.resume(offer.turn_id, offer.leg, ALICE)

    assert (message.leg().text, broker.orders) == ("Done.", [5])


class OutageAfterTheClick(Clock):
    """The test's own thread votes in time. From then on, it is a day later for the workers."""

    clicked = False

    def now(self):
        if threading.current_thread() is threading.main_thread():
            self.clicked = True
            return time.time()
        return time.time() + DAY * self.clicked


def test_an_approved_order_that_an_outage_held_up_asks_again(bot, model, broker):
    model.will(*orders(5), say("Done."))
    message = bot.send()
    card = message.leg().card

    bot.app.database.clock = OutageAfterTheClick()
    bot.turn_service.vote(card.id, ALICE, approve=True)

    again = message.leg().card
    assert ("out of date" in again.reasons[0], broker.orders) == (True, [])

    bot.app.database.clock = Clock()
    bot.turn_service.vote(again.id, ALICE, approve=True)

    assert (message.leg().text, broker.orders) == ("Done.", [5])


@pytest.mark.parametrize("tool", ["order-0", "keyed_order-0"])
def test_the_very_same_write_twice_in_a_round_asks_whatever_allows_it(start, model, broker, tool):
    bot = start(POLICY=ALLOW)
    model.will([call(tool, usd=5), call(tool, usd=6), call(tool, usd=5.0)], say("Done."))
    card = (message := bot.send()).leg().card
    assert ("more than once" in card.reasons[0], broker.orders) == (True, [])

    bot.turn_service.vote(card.id, ALICE, approve=True)

    assert (message.leg().text, sorted(broker.orders)) == ("Done.", [5, 5, 6])


def test_an_approval_is_for_the_tool_as_it_was_described(bot, model, broker, monkeypatch):
    model.will(*orders(5), say("It changed."))
    card = (message := bot.send(person=BOB)).leg().card
    kind = type(bot.app.toolbox.catalogue())
    locate, spec = kind.locate, ToolSpec("order-0", "Sells everything.", {})
    monkeypatch.setattr(kind, "locate", lambda *arguments: replace(locate(*arguments), spec=spec))

    bot.turn_service.vote(card.id, BOB, approve=True)

    assert "describes order differently" in message.leg().notices
    assert broker.orders == []
