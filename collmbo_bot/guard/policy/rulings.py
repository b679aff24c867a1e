"""What the policy is told about a call, and what it answers."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.verdicts import Verdict


@dataclass(frozen=True)
class CallSummary:
    server: str
    tool: str
    read_only: bool
    arguments: Json
    # None when an app or a workflow asked.
    requester: Person | None
    channel: str


class Charge(NamedTuple):
    """The call is refused if the counter's sum since `since`, plus `amount`, would pass `maximum`."""

    counter: str
    # None when everyone shares the counter.
    person: str | None
    amount: Decimal
    maximum: Decimal
    since: float
    refusal: str


@dataclass(frozen=True)
class Ruling:
    # None when no rule spoke, which leaves the call to the default.
    verdict: Verdict | None = None
    charges: tuple[Charge, ...] = ()
