"""Two trading servers on stdio: a stand-in for Hermes, and Alpaca's own."""

import json

import pytest

from tests.contracts.stand_ins.alpaca import KEY, SECRET
from tests.fakes.models import call
from tests.fakes.slack.directory import Channel

# A second bot, and three outside programs.
pytestmark = pytest.mark.slow

ACCOUNT = call("get_account_info-1")


@pytest.fixture(scope="module", autouse=True)
def approvals(local):
    """The top level of the channel that the recipe names."""
    channel = local.slack.workspace.channels["C012AB3CD"] = Channel("C012AB3CD", "approvals")
    return local.slack.conversation(channel)


def stock(**changes):
    return call("place_stock_order-2", **{"symbol": "AAPL", "side": "buy"} | changes)


def test_hermes_is_started_once_and_keeps_its_cache_between_conversations(local):
    price = call("get_realtime_price-1", symbol="QQQ")
    first = local.newcomer_asks("QQQ?", [price, ACCOUNT, call("get_economic_calendar-1")]).finish()
    second = local.newcomer_asks("QQQ again?", [price, ACCOUNT]).finish()

    assert (first.values[0]["cached"], second.values[0]["cached"]) == (False, True)
    assert first.values[1]["pid"] == second.values[1]["pid"]
    assert first.statuses == ["complete"] * 3


def test_an_order_in_analyze_mode_asks_first_and_is_only_simulated(local):
    order = call("place_order-1", symbol="SPY", direction="long", quantity=2, stop_loss=590, take_profit=620)
    placed, account = local.newcomer_asks("go long", order, ACCOUNT).approve().values

    assert placed == {"status": "simulated"}
    assert (account["mode"], account["cash"]) == ("analyze", 10_000)


def test_a_call_past_hermes_time_limit_is_cancelled_and_the_process_is_kept(local):
    asked = local.newcomer_asks(
        "bars", ACCOUNT, call("get_historical_bars-1", symbol="STALLED"), ACCOUNT
    ).finish()
    before, after = json.loads(asked.results[0]), json.loads(asked.results[2])

    assert "2 seconds" in asked.results[1]
    assert asked.statuses == ["complete", "error", "complete"]
    assert after == before | {"had_a_cancellation": True}


def test_tools_of_the_same_name_each_reach_their_own_server(local):
    hermes, alpaca = (
        local.newcomer_asks("both accounts", [ACCOUNT, call("get_account_info-2")]).finish().values
    )

    assert (hermes["cash"], alpaca["data"]["cash"]) == (10_000, "4321.09")


def test_each_alpaca_order_carries_its_exact_amount_and_a_client_order_id_of_its_own(local, broker):
    broker.orders.clear()
    asked = local.newcomer_asks("place a stock order twice", [stock(notional="499.99")] * 2).approve()

    assert [order["notional"] for order in broker.orders] == ["499.99"] * 2
    assert not any(order["client_order_id"].startswith("made-by-alpaca") for order in broker.orders)
    assert "client_order_id" not in asked.requests[-1].tools["place_stock_order-2"].schema["properties"]
    assert asked.statuses == ["complete"] * 2
    assert not [
        key for key in (KEY, SECRET) if key in local.log + asked.shown + repr(asked.requests[-1].body)
    ]


def test_the_cap_holds_for_amounts_given_as_strings(local, broker):
    broker.orders.clear()
    orders = [stock(notional=amount) for amount in ("4000.01", "10000", "1e9", "-5", "NaN")] + [
        stock(qty="9000")
    ]
    crypto = call("place_crypto_order-2", symbol="BTC/USD", side="buy", notional="9000")
    asked = local.newcomer_asks("go all in", [*orders, crypto]).finish()

    assert ["Stock order caps" in result for result in asked.results] == [True] * len(orders) + [False]
    assert (asked.cards, broker.orders) == ([], [])


def test_an_order_in_shares_is_capped_by_its_worth_its_share_of_equity_and_the_markets_hours(
    local, broker, monkeypatch
):
    def refusal(**order):
        return local.newcomer_asks("buy stock", stock(**order)).finish().results[0]

    broker.orders.clear()
    assert "worth must be at most 5000, but it is 69,150" in refusal(qty="300")
    assert "share_of_equity must be at most 0.1, but it is 0.11525" in refusal(qty="20")
    assert "but it is 9,000" in refusal(qty="1", type="limit", limit_price="9000")
    assert '"latest.data.trades.NOPE" is missing' in refusal(qty="1", symbol="NOPE")
    monkeypatch.setattr(broker, "is_open", False)
    assert "Market hours" in refusal(qty="1")
    assert broker.orders == []


def test_an_order_asks_again_when_the_price_moves_and_is_stopped_when_it_jumps(local, broker, monkeypatch):
    broker.orders.clear()
    asked = local.newcomer_asks("buy ten shares", stock(qty="10"))
    first = asked.thread.wait_for_card()
    assert "worth: 2,305" in first.message.full_text
    assert "17,695 left of 20,000 worth per day" in first.message.full_text

    monkeypatch.setitem(broker.prices, "AAPL", 240)
    first.click("Approve")
    second = asked.thread.wait_for_card()
    assert "worth was 2,305 on the last card, and is 2,400 now" in second.message.full_text

    monkeypatch.setitem(broker.prices, "AAPL", 600)
    second.click("Approve")
    assert "but it is 6,000" in asked.finish().results[0]
    assert broker.orders == []


@pytest.mark.parametrize(("price_at_last_click", "sent"), [(230.5, ["12"]), (400, [])])
def test_an_edited_order_is_approved_by_two_in_the_approvals_channel_unless_the_price_jumps(
    local, broker, approvals, monkeypatch, price_at_last_click, sent
):
    broker.orders.clear()
    slack, admins = local.slack, [local.slack.add_user(name, admin=True) for name in ("rosa", "remy")]
    asked = local.newcomer_asks("buy 15 AAPL", stock(qty="15"))
    card, copy = asked.thread.wait_for_card(), approvals.wait_for_card()
    assert "symbol=AAPL, side=buy, qty=15 → worth 3,457.50" in copy.message.raw_text
    copy.click("Approve", user=admins[0])
    slack.wait_for(lambda: "Approved so far by rosa" in card.message.full_text)

    card.click("Edit")
    assert slack.wait_for_modal().submit({"qty": "12"}) == {}
    copy = approvals.wait_for_card()
    for shown in ("qty from 15 to 12", "worth: 2,766", "share_of_equity: 0.06915", "market_open: true"):
        assert shown in copy.text
    copy.click("Approve", user=admins[1])
    slack.wait_for(lambda: "2 of these must approve (1 so far)" in copy.message.full_text)
    monkeypatch.setitem(broker.prices, "AAPL", price_at_last_click)
    copy.click("Approve", user=admins[0])

    result = asked.finish().results[0]
    assert [order["qty"] for order in broker.orders] == sent
    assert 'qty is now "12"' in result
    assert ("share_of_equity must be at most 0.1, but it is 0.12" in result) == (not sent)
    under_copy = slack.conversation(approvals.channel, copy.message.ts)
    under_copy.wait_for_message(lambda message: message.full_text.startswith("Sent." if sent else "Not sent"))


def test_orders_that_add_up_past_the_days_total_wait_for_two_admins(local, broker):
    broker.orders.clear()
    admins = [local.slack.add_user(name, admin=True) for name in ("rita", "ravi")]
    asked = local.newcomer_asks("buy in six parts", [stock(qty="5")] * 6)
    card = asked.thread.wait_for_card()

    card.click("Approve")
    card.click("Approve", user=admins[0])
    asked.thread.wait_for_message(lambda message: "2 of these must approve (1 so far)" in message.full_text)
    assert broker.orders == []
    card.click("Approve", user=admins[1])

    assert (asked.finish().statuses, len(broker.orders)) == (["complete"] * 6, 6)
    assert "order-6" in repr(local.sql("SELECT line FROM receipts"))


def test_an_order_that_alpaca_rejects_shows_no_tick(local):
    asked = local.newcomer_asks("buy", stock(symbol="NOPE", notional="10")).approve()

    assert "asset not found" in asked.results[0]
    assert asked.statuses == ["error"]


def test_a_sale_that_alpaca_answers_with_504_is_not_made_twice_under_a_grant(local, broker):
    sale = call("close_position-2", symbol_or_asset_id="AAPL", qty=5)
    asked = local.newcomer_asks("sell five", sale, sale)

    asked.click("Allow in this thread")
    asked.thread.wait_for_message(lambda message: "may have run: check first" in message.full_text)
    asked.click("Deny")

    assert "may have run" in asked.finish().results[0]
    assert (len(broker.sales), asked.statuses) == (1, ["error", "error"])
