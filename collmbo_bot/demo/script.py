"""Stands in for a model when none is configured. Every figure in its answers comes from a tool's result."""

import json
import re
import uuid
from collections.abc import Generator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import takewhile

from collmbo_bot.core.messages import (
    AssistantMessage,
    Completion,
    Prompt,
    Text,
    ToolMessage,
    ToolRequest,
    UserMessage,
)
from collmbo_bot.core.tools import Json, ToolSpec
from collmbo_bot.demo.intents import is_japanese, understand

GREETING = """\
A paper broker is connected: a real MCP server, with 5,000 made-up dollars. Ctrl-D leaves. Try:

- What is the price of BTC?
- Buy 2 AAPL
- Buy 1 BTC (a rule works out what that is worth, and refuses)
- Show my portfolio
- ビットコインを500ドル分買って
"""
_HELP = (
    'I am a scripted stand-in, not a real model. I understand only requests such as "price of BTC", '
    '"show my portfolio", "list my orders", "buy 2 AAPL" and "sell $100 of ETH".',
    "私は本物のモデルではなく、台本どおりに動く代役です。「BTCの価格は？」「残高を見せて」「注文履歴」"
    "「AAPLを2株買って」「ETHを100ドル分売って」のような依頼だけがわかります。",
)
_DISCLOSURE = (
    "*No model is configured, so my answers are scripted. Set `LLM_MODEL` to use a real one.*",
    "*モデルが未設定のため、台本どおりに答えます。* `LLM_MODEL` を設定すると本物のモデルを使えます。",
)
_NO_BROKER = ("The paper broker is not connected.", "ペーパーブローカーに接続できていません。")


class ScriptedModel:
    input_tokens = 100_000

    def complete(self, prompt: Prompt) -> Generator[Text, None, Completion]:
        message = _answer(prompt)
        for word in re.findall(r"\s*\S+", message.text):
            yield Text(word)
        return Completion(message)


def _answer(prompt: Prompt) -> AssistantMessage:
    latest = prompt.messages[::-1]
    framed = next((message.text for message in latest if isinstance(message, UserMessage)), "")
    asked = re.sub(r"</?message\b[^>]*>", "", framed).strip()
    japanese = is_japanese(asked)
    results = list(takewhile(lambda message: isinstance(message, ToolMessage), latest))[::-1]
    if results:
        return AssistantMessage("\n\n".join(_report(result.text, japanese) for result in results))
    if not (intents := understand(asked)):
        return AssistantMessage(_HELP[japanese])
    requests = tuple(
        ToolRequest(f"call_{uuid.uuid4().hex[:12]}", name, json.dumps(intent.arguments))
        for intent in intents
        if (name := _offered(intent.tool, prompt.tools))
    )
    if not requests:
        return AssistantMessage(_NO_BROKER[japanese])
    first = not any(isinstance(message, AssistantMessage) for message in latest)
    return AssistantMessage(_DISCLOSURE[japanese] if first else "", requests)


def _offered(tool: str, specs: Sequence[ToolSpec]) -> str | None:
    return next((spec.name for spec in specs if re.fullmatch(rf"{tool}-\d+", spec.name)), None)


def _report(text: str, japanese: bool) -> str:
    with suppress(ValueError):
        match json.JSONDecoder().raw_decode(text, text.index("{"))[0]:
            case {"price": price, "symbol": symbol}:
                return (
                    f"{symbol}は **{_usd(price)}** です。"
                    if japanese
                    else f"{symbol} is at **{_usd(price)}**."
                )
            case {"order": _, "cash": cash} as order:
                return _order(order, japanese) + (" 現金残高: " if japanese else " Cash left: ") + _usd(cash)
            case {"orders": orders}:
                none = "注文はまだありません。" if japanese else "No orders yet."
                return "\n".join(f"{order['order']}. {_order(order, japanese)}" for order in orders) or none
            case {"positions": _} as portfolio:
                return _portfolio(portfolio, japanese)
    # A refusal by a person or a rule is shown by the host. Only the broker's own needs repeating.
    why = f"\n\n> {' '.join(text.split())}" if text.startswith("Error") else ""
    return ("実行されませんでした。" if japanese else "That did not go through.") + why


def _order(order: Json, japanese: bool) -> str:
    what, total, bought = (
        f"{order['quantity']} {order['symbol']}",
        _usd(order["total"]),
        order["side"] == "buy",
    )
    if japanese:
        return f"{what}を {total} で{'買い' if bought else '売り'}ました。"
    return f"{'Bought' if bought else 'Sold'} {what} for {total}."


def _portfolio(portfolio: Json, japanese: bool) -> str:
    head, cash, total = (
        ("銘柄|数量|評価額", "現金", "合計") if japanese else ("Holding|Quantity|Value", "Cash", "Total")
    )
    rows = [f"{each['symbol']}|{each['quantity']}|{_usd(each['value'])}" for each in portfolio["positions"]]
    rows += [f"{cash}||{_usd(portfolio['cash'])}", f"**{total}**||**{_usd(portfolio['total'])}**"]
    return "\n".join(f"|{row}|" for row in (head, ":--|--:|--:", *rows))


def _usd(amount: str) -> str:
    return f"${Decimal(amount):,}"
