"""One customer's money, orders, receipts and events."""

import hashlib
import itertools
import json
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SCOPES = ("read", "paper", "live")
EVENTS = ("fill", "policy_rejected", "position_closed", "sl_hit", "tp_hit", "replay_progress")
JOB_STATES = ("PENDING", "RUNNING", "DONE", "FAILED", "DEAD", "CANCELLED")


class Refusal(Exception):
    """Goes out as a successful result with `ok: false`."""

    def __init__(self, code, **details):
        self.result = {"ok": False, "error": code, **details}


@dataclass
class Job:
    result: dict
    # Each look at the job takes it one state on, and it stays in the last.
    states: list


@dataclass(eq=False)
class Account:
    signer: Ed25519PrivateKey
    balance: float = 5000.0
    venues: set = field(default_factory=lambda: {"paper"})
    prices: dict = field(default_factory=lambda: {"BTCUSDT": 60_000.0, "ETHUSDT": 3_000.0, "EURUSD": 1.1})
    saved: dict = field(default_factory=lambda: {"leverage": 2, "sl_pct": 2, "tp_pct": 4})
    # The server's own policy: max_order_size_usd, leverage_cap, symbol_whitelist.
    rules: dict = field(default_factory=dict)
    frozen: bool = False
    job_states: tuple = JOB_STATES[:3]
    fills: list = field(default_factory=list)
    positions: list = field(default_factory=list)
    orders: dict = field(default_factory=dict)
    trades: list = field(default_factory=list)
    strategies: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    receipts: list = field(default_factory=list)
    events: list = field(default_factory=list)
    # By idempotency key.
    answers: dict = field(default_factory=dict)
    _numbers: itertools.count = field(default_factory=lambda: itertools.count(1))

    def new_ref(self, kind):
        return f"{kind}_{next(self._numbers)}"

    def emit(self, kind, **data):
        assert kind in EVENTS
        self.events.append((kind, data))

    def price(self, venue, symbol):
        if venue not in self.venues:
            raise Refusal("VENUE_NOT_CONNECTED", connected=sorted(self.venues))
        if symbol not in self.prices:
            raise Refusal("SYMBOL_NOT_FOUND")
        return self.prices[symbol]

    def violations(self, plan, rules):
        broken = {
            "max_order_size_usd": lambda cap: plan["size_usd"] > cap,
            "leverage_cap": lambda cap: plan["leverage"] > cap,
            "symbol_whitelist": lambda symbols: plan["symbol"] not in symbols,
        }
        return [name for name, value in rules.items() if broken[name](value)]

    def fill(self, plan):
        self.balance -= plan["margin_usd"]
        self.fills.append(plan)
        self.positions.append(dict(plan))
        self.emit("fill", **plan)

    def position(self, venue, symbol):
        self.price(venue, symbol)
        held = [position for position in self.positions if position["venue"] == venue]
        for position in held:
            if position["symbol"] == symbol:
                return position
        raise Refusal("POSITION_NOT_FOUND", open_positions=held)

    def close(self, position, fraction=1.0, event="position_closed"):
        change = self.prices[position["symbol"]] / position["entry_price"] - 1
        pnl = position["size_usd"] * fraction * change * direction(position["side"])
        trade = position | {"size_usd": position["size_usd"] * fraction, "pnl": round(pnl, 2)}
        self.balance += position["margin_usd"] * fraction + pnl
        for amount in ("size_usd", "margin_usd"):
            position[amount] *= 1 - fraction
        if fraction == 1:
            self.positions.remove(position)
        self.trades.append(trade)
        self.emit(event, **trade)
        return trade

    def move_price(self, symbol, price):
        """The market moves, which sets off stops and targets."""
        self.prices[symbol] = price
        for position in [position for position in self.positions if position["symbol"] == symbol]:
            sign = direction(position["side"])
            if (price - position["sl"]) * sign <= 0:
                self.close(position, event="sl_hit")
            elif position["tp"] and (price - position["tp"]) * sign >= 0:
                self.close(position, event="tp_hit")

    def start_job(self, **result):
        ref = self.new_ref("job")
        self.jobs[ref] = Job(result, list(self.job_states))
        return {"job_ref": ref, "status": "PENDING"}

    def sign(self, action, outcome):
        previous = self.receipts[-1]["hash"] if self.receipts else ""
        body = {
            "receipt_id": self.new_ref("rcpt"),
            "action": action,
            "outcome": json.dumps(outcome, sort_keys=True),
            "prev_hash": previous,
        }
        digest = _digest(body)
        self.receipts.append(body | {"hash": digest, "signature": self.signer.sign(digest.encode()).hex()})
        return self.receipts[-1]

    def verify(self, receipt_id):
        """Whether it and every receipt before it is signed and in its place."""
        previous, valid = "", True
        for receipt in self.receipts:
            try:
                self.signer.public_key().verify(
                    bytes.fromhex(receipt["signature"]), _digest(receipt).encode()
                )
            except InvalidSignature:
                valid = False
            valid &= receipt["prev_hash"] == previous
            if receipt["receipt_id"] == receipt_id:
                return valid
            previous = receipt["hash"]
        raise Refusal("NOT_FOUND")


@dataclass(eq=False)
class Grant:
    """What a credential stands for, be it a secret link or a token."""

    account: Account
    scope: str = "paper"
    revoked: bool = False
    # (time, tool) of each call, for the rate limits.
    uses: list = field(default_factory=list)

    def need(self, scope):
        if SCOPES.index(self.scope) < SCOPES.index(scope):
            raise Refusal("insufficient_scope", required=scope)


def direction(side):
    return 1 if side == "buy" else -1


def _digest(receipt):
    signed = [receipt[key] for key in ("receipt_id", "action", "outcome", "prev_hash")]
    return hashlib.sha256(json.dumps(signed).encode()).hexdigest()
