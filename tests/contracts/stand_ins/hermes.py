"""A stand-in for Hermes, a resident trading server on stdio. No tool is annotated. The feed of STALLED is silent."""

import os
from collections import Counter
from typing import Literal

from tests.fakes.mcp_servers.script import Script

PRICES = {"SPY": 600.0, "QQQ": 520.0}


def main():
    server = Script()
    cache = Counter()
    account = {"mode": os.environ["TRADING_MODE"], "cash": 10_000.0, "pid": os.getpid()}

    @server.tool
    def get_realtime_price(symbol: str):
        """The last price, from the cache once the symbol is subscribed to."""
        cache[symbol] += 1
        return {"price": PRICES[symbol], "cached": cache[symbol] > 1}

    @server.tool
    def get_historical_bars(symbol: str, days: int = 5):
        """Daily closes."""
        if symbol == "STALLED":
            server.cancelled.wait()
        return {"closes": [PRICES[symbol] - day for day in reversed(range(days))]}

    @server.tool
    def get_account_info():
        """Cash and the trading mode."""
        return account | {"had_a_cancellation": server.cancelled.is_set()}

    @server.tool
    def get_economic_calendar():
        """Coming releases."""
        return {"events": [{"name": "CPI", "impact": "high"}]}

    @server.tool
    def place_order(
        symbol: str,
        direction: Literal["long", "short"],
        quantity: float,
        stop_loss: float,
        take_profit: float,
    ):
        """Open a position. In analyze mode it is only simulated."""
        if account["mode"] == "analyze":
            return {"status": "simulated"}
        account["cash"] -= PRICES[symbol] * quantity
        return {"status": "filled"}

    server.run()


if __name__ == "__main__":
    main()
