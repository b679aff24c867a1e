"""Calls that wait for a person's yes, and who may give it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from collmbo_bot.core.assessments import Assessment
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Call, Person
from collmbo_bot.locales.phrases import unpacked

# For `Quorum.send_to`: a direct message to each approver.
DIRECT = "dm"
# The name of the built-in tool that takes a card back.
WITHDRAW_CARD = "withdraw_card"
# In a denied call's result, this goes before the denier's words.
BEFORE_REASON = " Their reason: "
# The longest reason for a denial, in characters.
MAX_REASON = 500


@dataclass(frozen=True)
class Quorum:
    """So many different people out of these must approve."""

    people: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    admins: bool = False
    count: int = 1
    excluded: frozenset[str] = frozenset()
    # Where they get a copy of the card: a channel's id, or DIRECT. Empty if they are to use the card itself.
    send_to: str = ""

    def admits(self, person: Person) -> bool:
        named = (
            person.id in self.people or bool(person.groups & self.groups) or (self.admins and person.admin)
        )
        return named and person.id not in self.excluded

    def met_by(self, approvers: Iterable[Person]) -> bool:
        return sum(map(self.admits, approvers)) >= self.count


class Decision(StrEnum):
    """Where a card stands."""

    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    # The person who asked wrote again, or had the model take it back.
    WITHDRAWN = "withdrawn"
    # Someone changed a call, so its votes have lapsed.
    EDITED = "edited"


class Vote(StrEnum):
    """What became of a click."""

    COUNTED = "counted"
    NOT_ENTITLED = "not entitled"
    # Already decided, expired or gone, or this person has voted.
    TOO_LATE = "too late"


@dataclass(frozen=True)
class Approval:
    """One card: the calls of a round that may not run unasked."""

    id: str
    calls: tuple[Call, ...]
    # Every one must be met.
    quorums: tuple[Quorum, ...]
    expires_at: float
    # Why it asks, where that is more than "this tool is not read-only".
    reasons: tuple[str, ...] = ()
    decision: Decision = Decision.PENDING
    approvers: tuple[Person, ...] = ()
    denier: Person | None = None
    # No rule or doubt is behind it, so the card may offer to allow these tools from now on.
    grantable: bool = False
    # For a grant "in this thread". Set when it is read from the store.
    conversation: str = ""
    # Set when the card asks not for approval but for a sign-in to this server. Denying it declines.
    sign_in: Server | None = None
    # The denier's own words, if they gave any.
    denial_reason: str = ""

    @property
    def asker(self) -> str | None:
        return self.calls[0].asker if self.calls else None

    @property
    def in_private(self) -> bool:
        """Whether only the asker may see the conversation. Other approvers then get the calls alone."""
        return any(call.in_private for call in self.calls)

    @property
    def phrased_reasons(self) -> list[str]:
        """To show. `reasons` are stored in English, so that they compare equal whoever reads the card."""
        wordings = {reason: wording for call in self.calls for reason, wording in call.wordings.items()}
        return [unpacked(reason, wordings.get(reason)) for reason in self.reasons]

    def waits_only_for(self, person: str) -> bool:
        return all(q.people <= {person} and not (q.groups or q.admins) for q in self.quorums)

    def holds(self, call: Call) -> bool:
        return any(call.id == own.id for own in self.calls)

    def assessment_of(self, call: Call) -> Assessment | None:
        """Return the values and limits that this card showed for the call."""
        return next((own.assessment for own in self.calls if own.id == call.id), None)

    def may_edit(self, person: Person) -> bool:
        """A private tool's schema can name its owner's accounts, so only they get the form."""
        approves = any(quorum.admits(person) for quorum in self.quorums)
        return not self.sign_in and (person.id == self.asker or (approves and not self.in_private))

    def voted(self, person: Person, *, approve: bool, requester: str | None, now: float) -> tuple[Vote, Self]:
        """Whoever may approve may also deny, and so may the person who asked."""
        if self.decision is not Decision.PENDING or now >= self.expires_at:
            return Vote.TOO_LATE, self
        entitled = any(quorum.admits(person) for quorum in self.quorums)
        if not approve and (entitled or person.id == requester):
            return Vote.COUNTED, replace(self, decision=Decision.DENIED, denier=person)
        if not entitled:
            return Vote.NOT_ENTITLED, self
        if any(approver.id == person.id for approver in self.approvers):
            return Vote.TOO_LATE, self
        approvers = (*self.approvers, person)
        met = all(quorum.met_by(approvers) for quorum in self.quorums)
        return Vote.COUNTED, replace(
            self, approvers=approvers, decision=Decision.APPROVED if met else self.decision
        )
