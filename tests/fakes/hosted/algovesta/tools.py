"""The twenty tools. Each docstring is the description that a client is sent."""

import csv
import io
import re

from tests.fakes.hosted.algovesta.account import Refusal
from tests.fakes.hosted.algovesta.orders import Order

DESTRUCTIVE = ("place_order", "cancel_order", "close_position", "modify_position", "update_strategy")
WRITES = (*DESTRUCTIVE, "create_strategy")
TAKE_AN_ORDER = ("simulate_order", "place_order")
_SETTINGS = ("leverage", "sl_pct", "tp_pct", "enabled")


class Tools:
    def __init__(self, grant):
        self._grant, self._account = grant, grant and grant.account

    def get_portfolio_context(self):
        """Balance, venues and open positions."""
        account = self._account
        return {"balance": account.balance, "venues": sorted(account.venues), "positions": account.positions}

    def get_market_price(self, symbol: str, venue: str = "paper"):
        """The last price of a symbol."""
        return {"symbol": symbol, "last": self._account.price(venue, symbol)}

    def compare_venues(self, symbol: str):
        """A symbol's price on each connected venue."""
        return {"venues": {venue: self._account.price(venue, symbol) for venue in self._account.venues}}

    def simulate_order(self, **order):
        """What an order would do, and whether the account's rules allow it. Sends nothing."""
        plan = Order(**order).plan(self._account)
        return {"expected": plan, "violations": self._account.violations(plan, self._account.rules)}

    def place_order(self, **order):
        """Place an order, sized by one field. Leave out sl, tp and leverage to use the saved settings."""
        account, order = self._account, Order(**order)
        plan = order.plan(account)
        self._trade_on(order.venue)
        if violations := account.violations(plan, account.rules):
            account.emit("policy_rejected", symbol=order.symbol, violations=violations)
            raise Refusal("POLICY_REJECTED", violations=violations)
        if plan["margin_usd"] > account.balance:
            raise Refusal("INSUFFICIENT_BALANCE")
        ref = account.new_ref("ord")
        if order.order_type == "market":
            account.fill(plan)
        elif order.venue in ("paper", "mt5"):
            account.orders[ref] = plan | {"order_ref": ref}
        else:
            raise Refusal("live_limit_not_supported")
        return {"order_ref": ref, "status": "PENDING" if ref in account.orders else "FILLED", **plan}

    def list_open_orders(self, venue: str | None = None):
        """Limit orders that have not filled."""
        return {
            "orders": [order for order in self._account.orders.values() if venue in (None, order["venue"])]
        }

    def cancel_order(self, venue: str, order_ref: str, idempotency_key: str | None):
        """Cancel a limit order."""
        self._trade_on(venue)
        if self._account.orders.get(order_ref, {}).get("venue") != venue:
            raise Refusal("NOT_FOUND")
        return {"cancelled": self._account.orders.pop(order_ref)}

    def close_position(self, venue: str, symbol: str, idempotency_key: str | None, fraction: float = 1):
        """Close a position, or a fraction of it."""
        self._trade_on(venue)
        if not 0 < fraction <= 1:
            raise Refusal("INVALID_FRACTION")
        return {"closed": self._account.close(self._account.position(venue, symbol), fraction)}

    def modify_position(
        self,
        venue: str,
        symbol: str,
        idempotency_key: str | None,
        sl: float | None = None,
        tp: float | None = None,
    ):
        """Move a position's stop or target."""
        self._trade_on(venue)
        position = self._account.position(venue, symbol)
        if sl is not None and sl <= 0:
            raise Refusal("SL_REMOVAL_FORBIDDEN")
        position.update(sl=sl or position["sl"], tp=tp or position["tp"])
        return {"position": dict(position)}

    def get_trade_history(self):
        """Closed trades and their total."""
        return {
            "trades": self._account.trades,
            "total_pnl": sum(trade["pnl"] for trade in self._account.trades),
        }

    def verify_receipt(self, receipt_id: str):
        """Check a receipt's signature and its place in the chain."""
        return {"valid": self._account.verify(receipt_id)}

    def compile_policy(self, natural_text: str):
        """Preview risk rules that are given in words. It activates nothing."""
        patterns = {"max_order_size_usd": r"\$(\d+)", "leverage_cap": r"(\d+)x"}
        found = {name: re.search(pattern, natural_text) for name, pattern in patterns.items()}
        return {"preview": {name: int(match[1]) for name, match in found.items() if match}, "active": False}

    def list_strategies(self):
        """The account's strategies."""
        return {"strategies": list(self._account.strategies.values())}

    def create_strategy(self, name: str, idempotency_key: str | None):
        """Add a strategy, which does not trade by itself."""
        ref = self._account.new_ref("strategy")
        self._account.strategies[ref] = {"strategy_id": ref, "name": name, "auto_trade": False}
        return dict(self._account.strategies[ref])

    def update_strategy(self, strategy_id: str, changes: dict, idempotency_key: str | None):
        """Change a strategy's settings. It cannot turn trading on."""
        if (strategy := self._account.strategies.get(strategy_id)) is None:
            raise Refusal("NOT_FOUND")
        strategy.update({name: value for name, value in changes.items() if name in _SETTINGS})
        return strategy | {"refused_fields": [name for name in changes if name not in _SETTINGS]}

    def replay_channel(self, channel: str, days: int = 30):
        """What following a signal channel would have done."""
        self._account.emit("replay_progress", channel=channel, percent=100)
        return {"channel": channel, "days": days, "signals": 0}

    def backtest_my_signals(self, leverage: float):
        """Start a job that reruns past trades at another leverage."""
        pnl = sum(trade["pnl"] * leverage / trade["leverage"] for trade in self._account.trades)
        return self._account.start_job(trades=len(self._account.trades), pnl=pnl)

    def simulate_policy(self, natural_text: str):
        """Start a job that counts the past trades which these rules would have blocked."""
        account, rules = self._account, self.compile_policy(natural_text)["preview"]
        return account.start_job(
            blocked=sum(bool(account.violations(trade, rules)) for trade in account.trades)
        )

    def import_tradingview_backtest(self, csv_text: str):
        """Start a job on a whole exported list of trades, with its header row."""
        rows = csv.DictReader(io.StringIO(csv_text, newline=""))
        try:
            profits = [float(row["Profit"]) for row in rows]
        except (KeyError, TypeError, ValueError):
            raise Refusal("CSV_INVALID", line=rows.line_num) from None
        return self._account.start_job(trades=len(profits), pnl=sum(profits))

    def get_job_status(self, job_ref: str):
        """A job's state, and its result once it is DONE."""
        if (job := self._account.jobs.get(job_ref)) is None:
            raise Refusal("NOT_FOUND")
        status = job.states.pop(0) if len(job.states) > 1 else job.states[0]
        return {"status": status, "result": job.result if status == "DONE" else None}

    def _trade_on(self, venue):
        self._grant.need("paper" if venue == "paper" else "live")


NAMES = tuple(name for name in vars(Tools) if not name.startswith("_"))
