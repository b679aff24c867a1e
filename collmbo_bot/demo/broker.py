"""A paper broker: an MCP server on stdio. Run it with `python -m collmbo_bot.demo.broker`."""

from dataclasses import dataclass, field
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from types import MappingProxyType
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from collmbo_bot.core.tools import Json

# Made up. They never move.
PRICES = MappingProxyType(
    {
        "AAPL": Decimal("230.50"),
        "MSFT": Decimal("415.20"),
        "NVDA": Decimal("140.75"),
        "BTC": Decimal("64000.00"),
        "ETH": Decimal("3200.00"),
    }
)
CENT = Decimal("0.01")
SMALLEST_QUANTITY = Decimal("0.00000001")
LARGEST_AMOUNT = Decimal(10**9)

Side = Literal["buy", "sell"]
INSTRUCTIONS = (
    "A paper broker: the money and the prices are made up, and amounts are US dollars. "
    "An order fills at once, at the quoted price."
)

Symbol = Annotated[str, Field(description=f"One of {', '.join(PRICES)}.")]
# Strict, or `true` would be an order for one.
Quantity = Annotated[float | None, Field(strict=True, description="Shares or coins. Fractions are fine.")]
Dollars = Annotated[float | None, Field(strict=True, description="The order's worth, in place of quantity.")]


def _listed(symbol: str) -> str:
    if (symbol := symbol.strip().upper()) not in PRICES:
        raise ToolError(f"No such symbol. This broker trades {', '.join(PRICES)}.")
    return symbol


def _plain(quantity: Decimal) -> str:
    return f"{quantity.normalize():f}"


@dataclass
class PaperAccount:
    """Cash and holdings. A trade that raises ToolError has changed nothing."""

    cash: Decimal = Decimal("5000.00")
    holdings: dict[str, Decimal] = field(default_factory=dict)
    orders: list[Json] = field(default_factory=list)

    def trade(self, side: Side, symbol: str, quantity: Decimal | None, dollars: Decimal | None) -> Json:
        symbol = _listed(symbol)
        quantity = _size(PRICES[symbol], quantity, dollars)
        # Against the customer, so that no run of small orders makes money.
        total = (quantity * PRICES[symbol]).quantize(CENT, ROUND_UP if side == "buy" else ROUND_DOWN)
        held = self.holdings.get(symbol, Decimal(0))
        if side == "buy" and total > self.cash:
            raise ToolError(f"That costs ${total:,}, and the account has ${self.cash:,}.")
        if side == "sell" and quantity > held:
            raise ToolError(f"The account holds {_plain(held)} {symbol}, not {_plain(quantity)}.")
        sign = 1 if side == "buy" else -1
        self.cash -= sign * total
        self.holdings[symbol] = held + sign * quantity
        if not self.holdings[symbol]:
            del self.holdings[symbol]
        filled = {"side": side, "symbol": symbol, "quantity": _plain(quantity), "total": str(total)}
        self.orders.append({"order": len(self.orders) + 1, **filled})
        return self.orders[-1]


def _size(price: Decimal, quantity: Decimal | None, dollars: Decimal | None) -> Decimal:
    amount = dollars if quantity is None else quantity
    if amount is None or (quantity is not None and dollars is not None):
        raise ToolError("Give either quantity or dollars.")
    if not amount.is_finite() or not 0 < amount <= LARGEST_AMOUNT:
        raise ToolError(f"The amount must be above 0, and at most {LARGEST_AMOUNT:,}.")
    size = (amount / price if quantity is None else amount).quantize(SMALLEST_QUANTITY, ROUND_DOWN)
    if quantity is not None and size != quantity:
        raise ToolError("A quantity has at most eight decimal places.")
    if not size:
        raise ToolError("That amount is too small to trade.")
    return size


def broker(account: PaperAccount) -> MCPServer:
    server = MCPServer("paper-broker", instructions=INSTRUCTIONS, log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    trades = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

    # Coroutines that never wait run one at a time, so two orders can't spend the same cash.
    @server.tool(annotations=reads)
    async def get_price(symbol: Symbol) -> Json:
        """The price of one share or coin."""
        return {"symbol": _listed(symbol), "price": str(PRICES[_listed(symbol)])}

    @server.tool(annotations=reads)
    async def get_portfolio() -> Json:
        """The account's cash, positions and total value."""
        values = {name: (held * PRICES[name]).quantize(CENT) for name, held in account.holdings.items()}
        positions = [
            {"symbol": name, "quantity": _plain(account.holdings[name]), "value": str(value)}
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
        return {"orders": account.orders}

    @server.tool(annotations=trades)
    async def place_order(
        side: Side, symbol: Symbol, quantity: Quantity = None, dollars: Dollars = None
    ) -> Json:
        """Buy or sell at the market price. Give either quantity or dollars."""
        order = account.trade(side, symbol, _exact(quantity), _exact(dollars))
        return order | {"cash": str(account.cash)}

    return server


def _exact(number: float | None) -> Decimal | None:
    # By way of its shortest text, which is what the caller wrote.
    return None if number is None else Decimal(str(number))


if __name__ == "__main__":
    broker(PaperAccount()).run()
