"""Running limits: what a call would add to a counter, and since when the counter runs."""

from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal

from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Condition
from collmbo_bot.guard.policy.rulings import CallSummary, Charge
from collmbo_bot.guard.policy.spec import Keywords, Limit, Period, RuleSpec
from collmbo_bot.locales.phrases import phrase

# Apps and workflows share one person's allowance.
APPS = "apps"
_ONE = Decimal(1)
_PERIODS = {
    "minute": phrase("minute"),
    "hour": phrase("hour"),
    "day": phrase("day"),
    "week": phrase("week"),
    "month": phrase("month"),
}


def period_starts(now: float, zone: tzinfo) -> dict[Period, float]:
    """The short periods roll, or a burst across the hour would get twice the limit."""
    midnight = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return {
        "minute": now - 60,
        "hour": now - 3600,
        "day": midnight.timestamp(),
        "week": (midnight - timedelta(days=midnight.weekday())).timestamp(),
        "month": midnight.replace(day=1).timestamp(),
    }


class RunningLimit:
    def __init__(self, limit: Limit, rule: RuleSpec) -> None:
        self._sum, self._max, self._per = limit.sum, limit.max, limit.per
        self._personal = limit.scope == "person"
        # Without the maximum, so that changing it keeps what has been used.
        self._counter = f"{rule.name}/{limit.sum or ''}/{limit.per}/{limit.scope}"
        self._fits = None
        if limit.sum:
            within = {limit.sum: Keywords.model_construct(maximum=limit.max)}
            self._fits = Condition(limit.sum, within, rule, if_optional=False)
        what = (
            phrase("{sum} may add up to {max}", sum=limit.sum, max=f"{limit.max:f}")
            if limit.sum
            else phrase("at most {max} calls", max=f"{limit.max:f}")
        )
        whose = phrase("for each person") if self._personal else phrase("for everyone together")
        self._words = phrase(
            "{what} per {period} {whose}", what=what, period=_PERIODS[limit.per], whose=whose
        )
        self.passed = phrase("{words}, and this call would go over", words=self._words)

    def objection(self, arguments: Arguments) -> str | None:
        """Why the call cannot be charged, however little has been used."""
        found = self._fits.check(arguments) if self._fits else self._max >= _ONE
        if found is True:
            return None
        return phrase("{words}, but {found}", words=self._words, found=found) if found else self.passed

    def charge(
        self, facts: CallSummary, arguments: Arguments, starts: Mapping[Period, float], refusal: str
    ) -> Charge:
        """Only for a call to which there is no objection."""
        amount = arguments.values[self._sum].amount if self._sum else _ONE
        assert amount is not None
        person = (facts.requester.id if facts.requester else APPS) if self._personal else None
        return Charge(self._counter, person, amount, self._max, starts[self._per], refusal)
