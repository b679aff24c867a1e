"""A paper account. Its prices are made up, and never move."""

from dataclasses import dataclass, field
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from types import MappingProxyType
from typing import Literal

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


class Refusal(Exception):
    """The account is unchanged. The text says why."""


@dataclass(frozen=True)
class Order:
    number: int
    side: Side
    symbol: str
    quantity: Decimal
    total: Decimal


def listed(symbol: str) -> str:
    if (symbol := symbol.strip().upper()) not in PRICES:
        raise Refusal(f"No such symbol. This broker trades {', '.join(PRICES)}.")
    return symbol


def plain(quantity: Decimal) -> str:
    return f"{quantity.normalize():f}"


@dataclass
class PaperAccount:
    cash: Decimal = Decimal("5000.00")
    holdings: dict[str, Decimal] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)

    def trade(self, side: Side, symbol: str, quantity: Decimal | None, dollars: Decimal | None) -> Order:
        symbol = listed(symbol)
        quantity = _size(PRICES[symbol], quantity, dollars)
        # Against the customer, so that no run of small orders makes money.
        total = (quantity * PRICES[symbol]).quantize(CENT, ROUND_UP if side == "buy" else ROUND_DOWN)
        held = self.holdings.get(symbol, Decimal(0))
        if side == "buy" and total > self.cash:
            raise Refusal(f"That costs ${total:,}, and the account has ${self.cash:,}.")
        if side == "sell" and quantity > held:
            raise Refusal(f"The account holds {plain(held)} {symbol}, not {plain(quantity)}.")
        sign = 1 if side == "buy" else -1
        self.cash -= sign * total
        self.holdings[symbol] = held + sign * quantity
        if not self.holdings[symbol]:
            del self.holdings[symbol]
        self.orders.append(Order(len(self.orders) + 1, side, symbol, quantity, total))
        return self.orders[-1]


def _size(price: Decimal, quantity: Decimal | None, dollars: Decimal | None) -> Decimal:
    amount = dollars if quantity is None else quantity
    if amount is None or (quantity is not None and dollars is not None):
        raise Refusal("Give either quantity or dollars.")
    if not amount.is_finite() or not 0 < amount <= LARGEST_AMOUNT:
        raise Refusal(f"The amount must be above 0, and at most {LARGEST_AMOUNT:,}.")
    size = (amount / price if quantity is None else amount).quantize(SMALLEST_QUANTITY, ROUND_DOWN)
    if quantity is not None and size != quantity:
        raise Refusal("A quantity has at most eight decimal places.")
    if not size:
        raise Refusal("That amount is too small to trade.")
    return size
