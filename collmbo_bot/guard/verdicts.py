"""What the guard may say of a call."""

from dataclasses import dataclass, field

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.controls import Grant
from collmbo_bot.core.turns import Mark


@dataclass(frozen=True)
class Allow:
    rule: str = ""
    grant: Grant | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Ask:
    quorums: tuple[Quorum, ...]
    reasons: tuple[str, ...] = ()
    # No rule or lasting doubt is behind it, so a grant could spare the next card.
    grantable: bool = False
    # For the card, and filled in only once there is to be one: see `Call`.
    marks: tuple[Mark, ...] = ()
    grant_covers: str = ""


@dataclass(frozen=True)
class Deny:
    reason: str


Verdict = Allow | Ask | Deny
