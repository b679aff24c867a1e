"""Running limits: what a call would add to a counter, and since when the counter runs."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from collmbo_bot.core.assessments import PERIODS, LimitBalance
from collmbo_bot.guard.policy.arguments import Argument, Arguments, read_amount
from collmbo_bot.guard.policy.conditions import Condition
from collmbo_bot.guard.policy.rulings import CallSummary, Charge
from collmbo_bot.guard.policy.spec import Keywords, Limit, Period, RuleSpec
from collmbo_bot.guard.verdicts import Ask, Deny
from collmbo_bot.locales.phrases import phrase

# Apps and workflows share one person's allowance.
APPS = "apps"
_ONE = Decimal(1)


def period_starts(now: float, zone: tzinfo) -> dict[Period, float]:
    """The short periods roll, or a burst across the hour would get twice the limit."""
    today = datetime.fromtimestamp(now, zone).date()
    return {"minute": now - 60, "hour": now - 3600, **_calendar_starts(today, zone)}


@lru_cache(maxsize=8)
def _calendar_starts(today: date, zone: tzinfo) -> Mapping[Period, float]:
    midnight = datetime.combine(today, time(), zone)
    return {
        "day": midnight.timestamp(),
        "week": (midnight - timedelta(days=midnight.weekday())).timestamp(),
        "month": midnight.replace(day=1).timestamp(),
    }


class RunningLimit:
    def __init__(self, limit: Limit, rule: RuleSpec) -> None:
        self.spec = limit
        self._balance = LimitBalance(
            rule.name, limit.sum or "", limit.per, limit.max, asks=limit.then == "ask"
        )
        # Without the maximum, so that changing it keeps what has been used.
        self._counter = f"{rule.name}/{limit.sum or ''}/{limit.per}/{limit.scope}"
        self._fits = _condition(limit.sum, Keywords.model_construct(maximum=limit.max), rule)
        self._by = _condition(limit.by, Keywords.model_construct(), rule)
        what = (
            phrase("{sum} may add up to {max}", sum=limit.sum, max=f"{limit.max:f}")
            if limit.sum
            else phrase("at most {max} calls", max=f"{limit.max:f}")
        )
        whose = phrase("for each person") if limit.scope == "person" else phrase("for everyone together")
        if limit.by:
            whose = phrase("{whose}, by {by}", whose=whose, by=limit.by)
        self._words = phrase("{what} per {period} {whose}", what=what, period=PERIODS[limit.per], whose=whose)
        self.passed = phrase("{words}, and this call would go over", words=self._words)

    def objection(self, arguments: Arguments) -> str | None:
        """Return why the call cannot be charged, however little has been used."""
        found = self._fits.check(arguments) if self._fits else self.spec.max >= _ONE
        if found is False and self.spec.then == "deny":
            return self.passed
        if isinstance(found, bool) and self._by:
            found = self._by.check(arguments)
            if isinstance(found, bool) and not _key(self._by.subject(arguments)):
                found = phrase("{path} is not a name or a number", path=self._by.path)
        return (
            None
            if isinstance(found, bool)
            else phrase("{words}, but {found}", words=self._words, found=found)
        )

    def charge(
        self, call: CallSummary, arguments: Arguments, starts: Mapping[Period, float], if_over: Ask | Deny
    ) -> Charge:
        """Return what the call adds to the total. Only for a call to which there is no objection."""
        amount = summed.amount if self._fits and (summed := self._fits.subject(arguments)) else _ONE
        assert amount is not None
        counter, balance = self._counter, self._balance
        if self._by and (by := self._by.subject(arguments)):
            counter = f"{counter}/{self._by.path}/{hashlib.sha256(_key(by).encode()).hexdigest()[:32]}"
            balance = replace(balance, key=str(by.raw))
        person = (call.requester.id if call.requester else APPS) if self.spec.scope == "person" else None
        return Charge(counter, person, amount, starts[self.spec.per], balance, if_over)


def _condition(path: str | None, keywords: Keywords, rule: RuleSpec) -> Condition | None:
    return Condition(path, {path: keywords}, rule, if_optional=False) if path else None


def _key(value: Argument | None) -> str:
    """Return what all spellings of a value share, so that `aapl` starts no second total. Empty if it has none."""
    if value and isinstance(value.raw, str):
        # The same as a number with leading zeros, with a sign, or in full-width digits.
        amount = value.amount if value.amount is not None else read_amount(value.folded.lstrip("0"))
        return value.folded if amount is None else str(Fraction(amount))
    return "" if value is None or value.amount is None else str(Fraction(value.amount))
