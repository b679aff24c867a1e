"""A paper broker: an MCP server on stdio. Run it with `python -m collmbo_bot.demo.broker`."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from collmbo_bot.core.tools import Json
from collmbo_bot.demo.account import CENT, PRICES, Order, PaperAccount, Refusal, Side, listed, plain

INSTRUCTIONS = (
    "A paper broker: the money and the prices are made up, and amounts are US dollars. "
    "An order fills at once, at the quoted price."
)

Symbol = Annotated[str, Field(description=f"One of {', '.join(PRICES)}.")]
# Strict, or `true` would be an order for one.
Quantity = Annotated[float | None, Field(strict=True, description="Shares or coins. Fractions are fine.")]
Dollars = Annotated[float | None, Field(strict=True, description="The order's worth, in place of quantity.")]


def broker(account: PaperAccount) -> MCPServer:
    server = MCPServer("paper-broker", instructions=INSTRUCTIONS, log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    trades = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

    # Coroutines that never wait run one at a time, so two orders can't spend the same cash.
    @server.tool(annotations=reads)
    async def get_price(symbol: Symbol) -> Json:
        """The price of one share or coin."""
        with _refusals():
            return {"symbol": listed(symbol), "price": str(PRICES[listed(symbol)])}

    @server.tool(annotations=reads)
    async def get_portfolio() -> Json:
        """The account's cash, positions and total value."""
        values = {name: (held * PRICES[name]).quantize(CENT) for name, held in account.holdings.items()}
        positions = [
            {"symbol": name, "quantity": plain(account.holdings[name]), "value": str(value)}
            for name, value in values.items()
        ]
        return {
            "cash": str(account.cash),
            "positions": positions,
            "total": str(sum(values.values(), account.cash)),
        }

    @server.tool(annotations=reads)
    async def list_orders() -> Json:
        """The orders filled so far, oldest first."""
        return {"orders": [_receipt(order) for order in account.orders]}

    @server.tool(annotations=trades)
    async def place_order(
        side: Side, symbol: Symbol, quantity: Quantity = None, dollars: Dollars = None
    ) -> Json:
        """Buy or sell at the market price. Give either quantity or dollars."""
        with _refusals():
            order = account.trade(side, symbol, _exact(quantity), _exact(dollars))
        return _receipt(order) | {"cash": str(account.cash)}

    return server


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise ToolError(str(refusal)) from None


def _exact(number: float | None) -> Decimal | None:
    # By way of its shortest text, which is what the caller wrote.
    return None if number is None else Decimal(str(number))


def _receipt(order: Order) -> Json:
    return {
        "order": order.number,
        "side": order.side,
        "symbol": order.symbol,
        "quantity": plain(order.quantity),
        "total": str(order.total),
    }


if __name__ == "__main__":
    broker(PaperAccount()).run()
