"""The scripted model and the broker together, over stdio."""

import json
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import StdioServerParameters, stdio_client
from mcp.server.mcpserver.exceptions import ToolError
from strands.tools.mcp import MCPClient

from collmbo_bot.core.messages import Prompt, ToolMessage, UserMessage
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.demo.broker import PRICES, PaperAccount
from collmbo_bot.demo.script import ScriptedModel


@pytest.fixture(scope="module")
def broker():
    command = StdioServerParameters(command=sys.executable, args=["-m", "collmbo_bot.demo.broker"])
    with MCPClient(lambda: stdio_client(command, errlog=sys.__stderr__)) as client:
        yield client


def call(broker, name, arguments):
    result = broker.call_tool_sync("id", name, arguments)
    return result["status"], result["content"][0]["text"]


def say(broker, text):
    specs = [ToolSpec(f"{tool.tool_name}-3", "", {}) for tool in broker.list_tools_sync()]
    messages = [UserMessage(text)]
    while True:
        stream, shown = ScriptedModel().complete(Prompt("", messages, specs)), ""
        try:
            while True:
                shown += next(stream).delta
        except StopIteration as end:
            message = end.value.message
        if not message.requests:
            return shown
        messages.append(message)
        for request in message.requests:
            _, result = call(broker, request.name.removesuffix("-3"), json.loads(request.arguments))
            messages.append(ToolMessage(request.id, result))


def test_only_orders_need_approval(broker):
    writes = [
        tool.tool_name for tool in broker.list_tools_sync() if not tool.mcp_tool.annotations.read_only_hint
    ]

    assert writes == ["place_order"]


def test_a_conversation_in_two_languages_moves_the_paper_money(broker):
    assert say(broker, "price of Apple and ETH?") == "AAPL is at **$230.50**.\n\nETH is at **$3,200.00**."
    assert "|Cash||$5,000.00|" in say(broker, "Show my portfolio")
    assert say(broker, "Buy 2 AAPL.") == "Bought 2 AAPL for $461.00. Cash left: $4,539.00"
    assert "0.0078125 BTCを $500.00 で買いました" in say(broker, "ビットコインを５００ドル分買って")
    assert "1 AAPLを $230.50 で売りました" in say(broker, "AAPLを1株売って")
    assert "|AAPL|1|$230.50|\n|BTC|0.0078125|$500.00|\n|現金||$4,269.50|" in say(broker, "残高は？")
    assert say(broker, "list my orders").endswith("3. Sold 1 AAPL for $230.50.")
    assert "That costs $64,000.00, and the account has $4,269.50." in say(broker, "buy 1 BTC")


@pytest.mark.parametrize(
    "text",
    [
        "hello",
        "buy BTC",
        "don't buy 1 ETH",
        "buy -1 ETH",
        "buy 1,5 ETH",
        "buy 1 ETH at 3000",
        "buy $1k of ETH",
    ],
)
def test_the_script_says_what_it_is_rather_than_guess_at_an_order(broker, text):
    assert say(broker, text).startswith("I am a scripted stand-in, not a real model.")


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"quantity": -1}, "above 0"),
        ({"quantity": 1e300}, "at most"),
        ({"quantity": True}, "valid number"),
        ({"quantity": 1e-9}, "eight decimal places"),
        ({"dollars": 1e-9}, "too small"),
        ({}, "either"),
        ({"quantity": 1, "dollars": 1}, "either"),
        ({"quantity": 1, "symbol": "DOGE"}, "No such symbol"),
        ({"quantity": 1, "side": "sell"}, "holds 0 NVDA"),
    ],
)
def test_a_wrong_order_is_refused_and_changes_nothing(broker, wrong, reason):
    before = call(broker, "get_portfolio", {})

    status, text = call(broker, "place_order", {"side": "buy", "symbol": "NVDA"} | wrong)

    assert status == "error"
    assert reason in text
    assert call(broker, "get_portfolio", {}) == before


@given(st.lists(st.tuples(st.sampled_from(["buy", "sell"]), st.decimals(0, 30, places=4))))
def test_no_run_of_orders_makes_money_or_debt(orders):
    account = PaperAccount()
    for side, quantity in orders:
        try:
            account.trade(side, "NVDA", quantity, None)
        except ToolError:
            continue
    held = account.holdings.get("NVDA", Decimal(0))

    assert min(account.cash, held) >= 0
    assert 0 <= 5000 - account.cash - held * PRICES["NVDA"] <= Decimal("0.01") * len(orders)


def test_the_very_first_words_say_that_they_are_scripted():
    prompt = Prompt("", [UserMessage("price of BTC")], [ToolSpec("get_price-0", "", {})])

    assert "my answers are scripted" in "".join(text.delta for text in ScriptedModel().complete(prompt))
