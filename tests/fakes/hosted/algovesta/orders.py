"""An order's arguments, and what they come to once the saved settings fill the gaps."""

from pydantic import BaseModel, ConfigDict, PositiveFloat

from tests.fakes.hosted.algovesta.account import Refusal, direction

SIZES = ("size_usd", "margin_usd", "risk_pct", "lots")
LOT = 100_000


class Order(BaseModel):
    # The real server's required fields take null too, so that one refusal can name all that are missing.
    model_config = ConfigDict(extra="forbid")

    venue: str | None
    symbol: str | None
    side: str | None
    order_type: str | None
    idempotency_key: str | None
    size_usd: PositiveFloat | None = None
    margin_usd: PositiveFloat | None = None
    risk_pct: PositiveFloat | None = None
    lots: PositiveFloat | None = None
    leverage: PositiveFloat | None = None
    entry_price: PositiveFloat | None = None
    sl: float | None = None
    tp: float | None = None
    sl_pct: float | None = None
    tp_pct: float | None = None

    def plan(self, account):
        needed = ["venue", "symbol", "side", "order_type", *["entry_price"] * (self.order_type == "limit")]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise Refusal("MISSING_FIELDS", fields=missing)
        if self.side not in ("buy", "sell") or self.order_type not in ("market", "limit"):
            raise Refusal("INVALID_ORDER")
        price = account.price(self.venue, self.symbol)
        price = self.entry_price if self.order_type == "limit" else price
        leverage = 1 if self.lots else self.leverage or account.saved.get("leverage", 1)
        size = self._size(account, price, leverage)
        exits = {name: self._exit(account, name, price) for name in ("sl", "tp")}
        if exits["sl"] is None:
            raise Refusal("SL_REQUIRED")
        given = {
            "leverage": self.leverage or self.lots,
            "sl": self.sl or self.sl_pct,
            "tp": self.tp or self.tp_pct,
        }
        return {
            "venue": self.venue,
            "symbol": self.symbol,
            "side": self.side,
            "entry_price": price,
            "size_usd": size,
            "margin_usd": size / leverage,
            "leverage": leverage,
            "prefs_used": [name for name, value in given.items() if not value],
            **exits,
        }

    def _size(self, account, price, leverage):
        given = [name for name in SIZES if getattr(self, name) is not None]
        if len(given) != 1:
            raise Refusal("SIZE_AMBIGUOUS", give_one_of=SIZES)
        worth = dict(zip(SIZES, (1, leverage, account.balance * leverage / 100, LOT * price), strict=True))
        return getattr(self, given[0]) * worth[given[0]]

    def _exit(self, account, name, price):
        percent = getattr(self, f"{name}_pct") or account.saved.get(f"{name}_pct")
        away = direction(self.side) * (1 if name == "tp" else -1)
        return getattr(self, name) or (percent and round(price * (1 + away * percent / 100), 5))
