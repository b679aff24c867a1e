"""What the guard may say of a call."""

from dataclasses import dataclass, field

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.controls import Grant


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


@dataclass(frozen=True)
class Deny:
    reason: str


Verdict = Allow | Ask | Deny
