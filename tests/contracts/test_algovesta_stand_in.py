"""What the AlgoVesta stand-in must do for the tests that rely on it to mean anything."""

import json
from itertools import islice

import pytest
import urllib3

from tests.fakes.hosted.algovesta.server import AlgoVesta

BUY = {"venue": "paper", "symbol": "BTCUSDT", "side": "buy", "order_type": "market"}
BTC = {"venue": "paper", "symbol": "BTCUSDT"}


@pytest.fixture(scope="module")
def service():
    with AlgoVesta() as server:
        yield server


class Customer:
    def __init__(self, service, scope="paper"):
        self.service, self.account = service, service.open_account()
        self.key = service.issue(self.account, scope)
        self.url, self.headers = service.link(self.key), {"Accept": "application/json, text/event-stream"}

    def post(self, tool, **arguments):
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        return urllib3.request("POST", self.url, json=message, headers=self.headers)

    def call(self, tool, **arguments):
        return self.post(tool, **arguments).json()["result"]["structuredContent"]

    def write(self, tool, **arguments):
        return self.call(tool, idempotency_key=self.account.new_ref("test-key"), **arguments)


def test_a_reused_key_swallows_a_new_order_but_only_in_its_own_account(service):
    one, other = Customer(service), Customer(service)
    first = one.call("place_order", **BUY, size_usd=100, idempotency_key="same-key")

    assert one.call("place_order", **BUY, size_usd=200, idempotency_key="same-key") == first
    assert other.call("place_order", **BUY, size_usd=200, idempotency_key="same-key")["size_usd"] == 200
    assert one.call("place_order", **BUY, size_usd=200, idempotency_key=None)["error"] == "MISSING_FIELDS"
    assert (one.account.balance, other.account.balance) == (4950, 4900)


def test_an_order_takes_exactly_one_of_four_sizes(service):
    customer = Customer(service)
    sizes = [{"size_usd": 100}, {"margin_usd": 50}, {"risk_pct": 1}, {"lots": 0.001, "symbol": "EURUSD"}]
    plans = [customer.write("simulate_order", **BUY | size)["expected"] for size in sizes]

    assert [plan["size_usd"] for plan in plans] == pytest.approx([100, 100, 100, 110])
    for size in ({}, sizes[0] | sizes[1]):
        assert customer.write("place_order", **BUY, **size)["error"] == "SIZE_AMBIGUOUS"


def test_a_read_key_cannot_write(service):
    customer = Customer(service, "read")

    assert customer.call("get_portfolio_context")["balance"] == 5000
    assert customer.write("create_strategy", name="x")["error"] == "insufficient_scope"


def test_its_own_policy_stops_no_close_or_cancel_and_an_edited_receipt_breaks_the_later_ones(service):
    customer = Customer(service)
    customer.write("place_order", **BUY, size_usd=100)
    resting = customer.write("place_order", **BUY | {"order_type": "limit"}, size_usd=100, entry_price=50_000)
    customer.account.rules["symbol_whitelist"] = []

    assert len(customer.call("list_open_orders")["orders"]) == 1
    assert customer.write("cancel_order", venue="paper", order_ref=resting["order_ref"])["ok"]
    assert customer.write("modify_position", **BTC, sl=59_000)["position"]["sl"] == 59_000
    last = customer.write("close_position", **BTC)["receipt"]["receipt_id"]
    assert customer.call("verify_receipt", receipt_id=last)["valid"]
    customer.account.receipts[0]["outcome"] = "{}"
    assert not customer.call("verify_receipt", receipt_id=last)["valid"]


def test_research_tools_work_on_the_accounts_trades_and_cannot_arm_a_strategy(service):
    customer = Customer(service)
    customer.account.job_states = ("DONE",)
    customer.write("place_order", **BUY, size_usd=100)
    customer.account.move_price("BTCUSDT", 66_000)
    jobs = [
        customer.call("backtest_my_signals", leverage=4),
        customer.call("simulate_policy", natural_text="$50"),
    ]
    strategy = customer.write("create_strategy", name="trend")["strategy_id"]
    customer.write("update_strategy", strategy_id=strategy, changes={"auto_trade": True, "leverage": 3})

    assert customer.call("get_trade_history")["total_pnl"] == 10
    assert customer.call("compare_venues", symbol="BTCUSDT")["venues"] == {"paper": 66_000}
    results = [customer.call("get_job_status", job_ref=job["job_ref"])["result"] for job in jobs]
    assert results == [{"trades": 1, "pnl": 20}, {"blocked": 1}]
    assert [(s["auto_trade"], s["leverage"]) for s in customer.call("list_strategies")["strategies"]] == [
        (False, 3)
    ]


def test_the_feed_resumes_after_the_last_event_seen_and_ends_when_its_key_is_revoked(service):
    customer = Customer(service)
    for _ in range(2):
        customer.write("place_order", **BUY, size_usd=100)
    link = service.link(customer.key, "events")
    feed = urllib3.request("GET", link, headers={"Last-Event-ID": "1"}, preload_content=False, timeout=30)
    customer.account.move_price("BTCUSDT", 50_000)
    lines = (
        line.decode().strip().split(": ", 1) for line in feed if line.strip() and not line.startswith(b":")
    )
    events = [dict(islice(lines, 3)) for _ in range(3)]
    service.keys[customer.key].revoked = True

    assert [(event["id"], event["event"]) for event in events] == [
        ("2", "fill"),
        ("3", "sl_hit"),
        ("4", "sl_hit"),
    ]
    assert json.loads(events[0]["data"])["size_usd"] == 100
    assert list(lines) == []
    assert customer.post("get_portfolio_context").status == urllib3.request("GET", link).status == 401


def test_another_way_to_authenticate_can_be_put_in(service, monkeypatch):
    customer = Customer(service)
    monkeypatch.setattr(
        service, "authenticate", lambda request: service.keys.get(request.headers.get("Token"))
    )
    customer.url = f"{service.origin}/mcp"
    assert customer.post("get_portfolio_context").status == 401

    customer.headers["Token"] = customer.key
    assert customer.call("get_portfolio_context")["balance"] == 5000
