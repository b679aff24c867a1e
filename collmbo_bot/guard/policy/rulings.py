"""What the policy is told about a call, and what it answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import MAX_PREC, Decimal, localcontext
from typing import NamedTuple, Self

from collmbo_bot.core.assessments import Assessment, LimitBalance
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.verdicts import Ask, Deny, Verdict


@dataclass(frozen=True)
class CallSummary:
    server: str
    tool: str
    read_only: bool
    arguments: Json
    # None when an app or a workflow asked.
    requester: Person | None
    channel: str
    # An event started its turn, so outside text may have chosen the call.
    triggered: bool = False


class Charge(NamedTuple):
    """What a call adds to a running total. It goes over if the sum since `since` then passes the `limit`."""

    counter: str
    # None when everyone shares the counter.
    person: str | None
    amount: Decimal
    since: float
    # Its `left` is still to be worked out.
    limit: LimitBalance
    if_over: Ask | Deny


@dataclass(frozen=True)
class Ruling:
    # None when no rule spoke, which leaves the call to the default.
    verdict: Verdict | None = None
    charges: tuple[Charge, ...] = ()
    assessment: Assessment = field(default_factory=Assessment, compare=False)

    def with_totals(self, taken: Callable[[Charge], Iterable[Decimal]]) -> Self:
        """Apply the running limits, given the amounts that other calls have taken from each."""
        if not self.charges:
            return self
        verdict, limits = self.verdict, []
        for charge in self.charges:
            with localcontext(prec=MAX_PREC):
                left = charge.limit.maximum - sum(taken(charge), charge.amount)
            limits.append(replace(charge.limit, left=left))
            if left >= 0:
                continue
            if isinstance(over := charge.if_over, Deny):
                return type(self)(over, (), replace(self.assessment, rules=(charge.limit.rule,)))
            ask = verdict if isinstance(verdict, Ask) else Ask(())
            verdict = Ask(tuple(dict.fromkeys(ask.quorums + over.quorums)), ask.reasons + over.reasons)
        return replace(self, verdict=verdict, assessment=replace(self.assessment, limits=tuple(limits)))
