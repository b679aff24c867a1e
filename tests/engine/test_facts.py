"""Rules that know what an order is worth, through the real engine and a real MCP connection."""

import json
import threading

import pytest

from collmbo_bot.commands import policy as policy_command
from collmbo_bot.core.events import NeedsApproval
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.controls import Controls
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.guard.receipts.verification import verify
from tests.fakes.models import call, say
from tests.harness.engine import ADMIN, ALICE, BOB

POLICY = """
rules:
  - name: Order value
    tool: buy
    facts:
      quote: {tool: quote, arguments: {symbol: symbol}}
      account: {tool: account}
    values: {value: qty * quote.last, share: value / account.equity}
    require: {value: {maximum: 2000}, share: {maximum: 0.5}}
    limit: {sum: value, max: 10000, per: day}
    keep: [id, fill.price, fee]
"""
TOTAL = """
rules:
  - name: Day's total
    tool: order
    limit:
      - {sum: usd, max: 1000, per: day, then: ask, approvers: {person: [U2, U3], count: 2}}
      - {sum: usd, max: 6000, per: day}
"""
BUY = call("buy-0", symbol="AAPL", qty=10)
THOUSAND = call("order-0", usd=1000)


@pytest.fixture
def market(broker):
    broker.last, broker.quotes, broker.before_answer = "100.10", 0, lambda: None

    @broker.tool(read_only=True)
    def quote(symbol: str) -> str:
        broker.quotes += 1
        broker.before_answer()
        return json.dumps({"symbol": symbol, "last": broker.last})

    @broker.tool(read_only=True)
    def account() -> str:
        broker.before_answer()
        return '{"equity": "10010", "number": "PA-7781"}'

    @broker.tool(destructive=True)
    def buy(symbol: str, qty: float) -> str:
        broker.orders.append(qty)
        return '{"id": "ord-1", "fill": {"price": 100.120}, "note": "not kept"}'

    return broker


def approve(bot, card, *people):
    for person in people or [ALICE]:
        bot.turn_service.vote(card.id, person, approve=True)


def receipt(bot):
    return ReceiptRow.of(bot.app.receipts.latest(1)[0])


def test_the_card_shows_the_worth_and_the_receipt_keeps_the_facts_until_the_asker_is_erased(
    start, model, market
):
    bot = start(POLICY=POLICY)
    model.will(BUY, say("Done."))
    message = bot.send()
    card = message.leg().card
    market.last = "100.20"
    approve(bot, card)

    assert message.leg().outcomes == [Outcome.OK]
    assert card.calls[0].assessment.lines == [
        *("value: 1,001", "share: 0.1", "After this call: 8,999 left of 10,000 value per day")
    ]
    assert "PA-7781" not in repr(model.requests[-1].body)
    row = receipt(bot)
    assert (row.policy, row.rules) == (bot.app.gate.policy.version, '["Order value"]')
    assert [json.loads(fact["result"]).get("last") for fact in json.loads(row.facts)] == ["100.20", None]
    assert json.loads(row.values)[0] == {"rule": "Order value", "name": "value", "value": "1002"}
    assert json.loads(row.result_fields) == {"id": "ord-1", "fill.price": "100.120", "fee": None}

    bot.app.receipts.erase(ALICE.id)
    lines = list(bot.app.receipts.lines())
    assert not [text for text in ("PA-7781", "ord-1", "100.20") if text in "".join(lines)]
    assert (receipt(bot).rules, verify(lines, bot.app.receipts.public_key).problems) == (row.rules, ())


def test_a_value_that_moved_past_its_tolerance_gets_a_new_card(start, model, market):
    bot = start(POLICY=POLICY)
    model.will(BUY, say("Done."))
    message = bot.send()
    first = message.leg().card
    market.last = "110"
    approve(bot, first)
    second = message.leg().card

    assert (market.orders, second.approvers, second.grantable) == ([], (), False)
    assert "value was 1,001 on the last card, and is 1,100 now." in second.reasons
    approve(bot, second)
    assert (message.leg().outcomes, market.orders, len(model.requests)) == ([Outcome.OK], [10], 2)


@pytest.mark.parametrize(("last", "why"), [("300", "but it is 3,000"), (None, '"quote.last" is missing')])
def test_an_approved_order_is_stopped_when_its_price_jumps_past_the_cap_or_goes_missing(
    start, model, market, last, why
):
    bot = start(POLICY=POLICY)
    model.will(BUY, say("Sorry."))
    message = bot.send()
    card = message.leg().card
    market.last = last
    approve(bot, card)

    assert why in message.leg().notices
    assert (market.orders, receipt(bot).outcome, receipt(bot).rules) == ([], "blocked", '["Order value"]')


def test_a_rounds_facts_are_read_once_each_and_side_by_side(start, model, market):
    both = threading.Barrier(2)
    market.before_answer = lambda: both.wait(30)
    model.will([BUY, BUY])
    card = start(POLICY=POLICY.replace("tool: account", "tool: account, timeout: 60")).ask().card

    assert [each.assessment.limits[0].left for each in card.calls] == [8999, 7998]
    assert market.quotes == 1


@pytest.mark.parametrize(
    ("fact", "why"),
    [
        ("tool: backtest, timeout: 1", "did not come in time"),
        ("tool: whoami", "is not JSON"),
        ("tool: price", "could not be read"),
        ("tool: account, server: elsewhere", "not available here"),
        ("tool: order, arguments: {usd: 5}", "not read-only"),
    ],
)
def test_a_fact_that_cannot_be_had_refuses_the_call(start, model, market, fact, why):
    model.will(BUY, say("Sorry."))
    leg = start(POLICY=POLICY.replace("tool: account", fact)).ask()

    assert (leg.outcomes, market.orders) == ([Outcome.BLOCKED], [])
    assert why in leg.notices


def test_replay_judges_a_denied_call_by_the_facts_of_its_time(start, model, market, tmp_path, capsys):
    bot = start(POLICY=POLICY)
    model.will(BUY, say("As you wish."))
    message = bot.send()
    bot.turn_service.vote(message.leg().card.id, ALICE, approve=False)
    message.leg()
    market.last = "1"
    (stricter := tmp_path / "policy.yaml").write_text(POLICY.replace("2000", "1000"))
    policy_command.replay(bot.app, stricter)

    assert "at most 1000, but it is 1,001" in capsys.readouterr().out
    assert (receipt(bot).outcome, "100.10" in receipt(bot).facts) == ("refused", True)


def test_six_orders_in_one_round_need_the_approvers_of_their_total(start, model, broker):
    bot = start(POLICY=TOTAL)
    model.will([THOUSAND] * 6, say("Done."))
    message = bot.send()
    card = message.leg().card
    approve(bot, card, ALICE, BOB)
    bot.wait_until_idle()
    assert broker.orders == []

    approve(bot, card, ADMIN)
    assert message.leg().outcomes == [Outcome.OK] * 6


def test_of_orders_that_wait_side_by_side_only_the_first_passes_on_one_click(start, model, broker):
    bot = start(POLICY=TOTAL)
    model.will(THOUSAND, THOUSAND, say("Done."))
    waiting = [(message := bot.send(conversation=name), message.leg().card) for name in "ab"]
    legs = []
    for message, card in waiting:
        approve(bot, card)
        legs.append(message.leg())

    assert (broker.orders, legs[0].of(NeedsApproval)) == ([1000], [])
    assert [quorum.count for quorum in legs[1].card.quorums] == [2]


def test_a_freeze_spares_the_tools_that_the_policy_names(start, model, market):
    bot = start(POLICY="freeze: {spare: broker/order}\nrules: [{name: Free, then: allow}]")
    Controls(bot.app.gate).set_frozen(Person("U3", "admin", admin=True), frozen=True)
    model.will(BUY, THOUSAND, say("Done."))

    assert (bot.ask().outcomes, market.orders) == ([Outcome.BLOCKED, Outcome.OK], [1000])
