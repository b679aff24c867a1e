"""Picks receipts by date, tool, outcome and person, and totals them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import MAX_PREC, Decimal, localcontext
from fnmatch import fnmatchcase

from collmbo_bot.guard.policy.arguments import Arguments, read_amount
from collmbo_bot.guard.receipts.chain import Part, Receipt
from collmbo_bot.guard.receipts.table import who


@dataclass(frozen=True)
class ReceiptFilter:
    # In seconds since the epoch. `until` is not included.
    since: float | None = None
    until: float | None = None
    # A tool's name, or server/tool. * is a wildcard.
    tool: str | None = None
    outcome: str | None = None
    # Who asked, decided, approved or denied.
    person: str | None = None

    def matches(self, receipt: Receipt) -> bool:
        event = _part(receipt, "event")
        at = datetime.fromisoformat(event["at"]).timestamp()
        names = event.get("tool", ""), f"{event.get('server', '')}/{event.get('tool', '')}"
        return (
            (self.since is None or at >= self.since)
            and (self.until is None or at < self.until)
            and (self.tool is None or any(fnmatchcase(name.lower(), self.tool.lower()) for name in names))
            and self.outcome in (None, event.get("outcome"))
            and (self.person is None or any(part.get("person") == self.person for part in receipt.parts))
        )


EVERY_RECEIPT = ReceiptFilter()


@dataclass
class Total:
    """One person's calls that had one outcome."""

    person: str = ""
    outcome: str = ""
    calls: int = 0
    sum: Decimal = Decimal(0)
    # How many of them have no such number, and so are not in the sum.
    without: int = 0


def totals_by_person(receipts: Iterable[Receipt], name: str | None, person: str | None) -> list[Total]:
    """Count each person's calls, or this one's, and add up the value, kept field or argument of this name."""
    totals: defaultdict[tuple[str, str], Total] = defaultdict(Total)
    for receipt in receipts:
        event, asker = _part(receipt, "event"), _part(receipt, "asker")
        if event["kind"] != "call" or person not in (None, asker.get("person")):
            continue
        # By id, since a name can change.
        total = totals[asker.get("person") or who(asker), event.get("outcome", "")]
        total.person, total.outcome = who(asker), event.get("outcome", "")
        total.calls += 1
        if name is None or (amount := _amount(asker, name)) is None:
            total.without += 1
        else:
            with localcontext(prec=MAX_PREC):
                total.sum += amount
    return [totals[key] for key in sorted(totals)]


def _amount(asker: Part, name: str) -> Decimal | None:
    for value in json.loads(asker.get("values", "[]")):
        if value["name"] == name:
            return read_amount(value["value"])
    if name in (kept := json.loads(asker.get("result_fields", "{}"))):
        return read_amount(kept[name])
    argument = Arguments(json.loads(asker.get("arguments", "{}"))).values.get(name)
    return argument.amount if argument else None


def _part(receipt: Receipt, role: str) -> Part:
    return next(part for part in receipt.parts if part["role"] == role)
