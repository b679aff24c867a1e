"""What has been posted about each open card: its copies, and the mentions and reminders of its approvers.

Any process may claim a card whose state is not the one last shown, so a crash loses no change.
"""

from dataclasses import dataclass, field

import sqlalchemy as sa

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Json, Outcome
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.database import Database
from collmbo_bot.store.tables import announcements, approvals, calls, new_id, turns, votes

CLAIM_SECONDS = 30

_VOTES = sa.select(sa.func.count()).where(votes.c.approval_id == approvals.c.id).scalar_subquery()
_MOVED_ON = turns.c.state.in_(("done", "paused")) | (
    (turns.c.state == "parked") & (sa.func.coalesce(turns.c.card, "") > approvals.c.id)
)
# Nothing more can happen to it. An approved card may yet be withdrawn, until its turn has acted on it.
_SETTLED = approvals.c.decision.not_in((Decision.PENDING, Decision.APPROVED)) | (
    (approvals.c.decision == Decision.APPROVED) & _MOVED_ON
)
_STATES = sa.select(
    announcements.c.approval_id,
    announcements.c.shown,
    announcements.c.remind_at,
    approvals.c.decision,
    _VOTES.label("votes"),
    _SETTLED.label("settled"),
).select_from(announcements.join(approvals).join(turns))


@dataclass
class Announcement:
    """A claim on one card's messages."""

    approval: Approval
    claim: str
    # What `shown` becomes once the messages are up to date.
    state: str
    # Where the card itself is, as the surface gave it.
    place: Json
    # Whatever the surface needs to remember of its messages.
    messages: Json = field(default_factory=dict)
    is_new: bool = False
    reminder_due: bool = False
    # Nothing more can happen to the card, so this is the last claim.
    settled: bool = False


class AnnouncementStore:
    """The copies, mentions and reminders that have been posted about each open approval card."""

    def __init__(self, database: Database) -> None:
        self._database, self.clock = database, database.clock

    def add(self, approval_id: str, place: Json, remind_at: float | None) -> None:
        """Note that a card has been posted. Doing so again changes nothing."""
        row = {"approval_id": approval_id, "place": place, "remind_at": remind_at}
        row |= {"messages": {}, "shown": "", "claim": "", "claimed_until": 0}
        with self._database.write() as connection:
            self._database.insert_new(connection, announcements, row)

    def due(self) -> list[tuple[str, str, bool]]:
        """Return the id and the state of each card that needs work, and whether it is settled."""
        now = self.clock.now()
        with self._database.read() as connection:
            rows = connection.execute(_STATES.where(announcements.c.claimed_until <= now)).all()
        return [
            (row.approval_id, state, bool(row.settled))
            for row in rows
            if (state := f"{row.decision} {row.votes}") != row.shown
            or row.settled
            or (row.remind_at is not None and row.remind_at <= now)
        ]

    def claim(self, approval_id: str, state: str, settled: bool) -> Announcement | None:
        """None if another process has it."""
        now, claim = self.clock.now(), new_id()
        free = (announcements.c.approval_id == approval_id) & (announcements.c.claimed_until <= now)
        taking = announcements.update().where(free).values(claim=claim, claimed_until=now + CLAIM_SECONDS)
        with self._database.write() as connection:
            row = connection.execute(taking.returning(announcements)).first()
        if row is None or (approval := ApprovalStore(self._database).get(approval_id)) is None:
            return None
        remind = row.remind_at is not None and row.remind_at <= now
        return Announcement(approval, claim, state, row.place, row.messages, not row.shown, remind, settled)

    def save(self, announcement: Announcement, hold_seconds: float = CLAIM_SECONDS) -> None:
        """Store its messages, and keep others off it for so long. Raises LeaseLost."""
        self._set(announcement, claimed_until=self.clock.now() + hold_seconds)

    def finish(self, announcement: Announcement) -> None:
        """Its messages are up to date. Raises LeaseLost."""
        if announcement.settled:
            with self._database.write() as connection:
                connection.execute(announcements.delete().where(_held(announcement)))
        else:
            reminded = {"remind_at": None} if announcement.reminder_due else {}
            self._set(announcement, claimed_until=0, shown=announcement.state, **reminded)

    def outcomes(self, approval: Approval) -> list[Outcome | None]:
        """Return how the card's calls ended. None is for one that has gone on to another card."""
        query = sa.select(calls.c.result).where(calls.c.id.in_([call.id for call in approval.calls]))
        with self._database.read() as connection:
            return [result.outcome if result else None for result in connection.scalars(query)]

    def _set(self, announcement: Announcement, **values: object) -> None:
        change = announcements.update().where(_held(announcement))
        with self._database.write() as connection:
            if not connection.execute(change.values(messages=announcement.messages, **values)).rowcount:
                raise LeaseLost


def _held(announcement: Announcement) -> sa.ColumnElement[bool]:
    return (announcements.c.approval_id == announcement.approval.id) & (
        announcements.c.claim == announcement.claim
    )
