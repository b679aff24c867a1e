"""The queue of one surface's turns: adding, claiming and keeping leases."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.approvals import Vote
from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.core.turns import NO_FENCE, Person, Request, Turn, time_after
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.later_messages import ASKER_IS_FREE, running_before
from collmbo_bot.store.tables import new_id, turns, value_of

LEASE_SECONDS = 15.0

_other = turns.alias("other")
_same_surface = (_other.c.surface == turns.c.surface) & (_other.c.id != turns.c.id)
CONVERSATION_IS_FREE = ~sa.exists().where(_same_surface, _other.c.conversation_lock == turns.c.conversation)
_NONE_WAITS_AHEAD = (turns.c.state != "queued") | ~sa.exists().where(
    _same_surface,
    _other.c.conversation == turns.c.conversation,
    _other.c.state == "queued",
    _other.c.at < turns.c.at,
)
# Only a wait for a card or for a further try ends by the clock. `LeaseMonitor` says when a lease has run out.
_IS_DUE = turns.c.due_at.is_not(None) & (
    turns.c.claimable | ((turns.c.state != "running") & (turns.c.due_at <= sa.bindparam("now")))
)
_CLAIM = (
    turns.update()
    .where(
        turns.c.id == sa.bindparam("turn"), _IS_DUE, CONVERSATION_IS_FREE, _NONE_WAITS_AHEAD, ASKER_IS_FREE
    )
    .values(
        state="running",
        due_at=sa.bindparam("until"),
        claimable=False,
        lease=turns.c.lease + 1,
        attempt=turns.c.attempt + 1,
        conversation_lock=turns.c.conversation,
    )
    .returning(turns)
)
_DUE = (
    sa.select(
        turns.c.id,
        turns.c.requester,
        turns.c.channel,
        turns.c.state != "queued",
        CONVERSATION_IS_FREE & _NONE_WAITS_AHEAD & ASKER_IS_FREE,
        turns.c.attempt + 1,
        turns.c.stopped,
    )
    .where(turns.c.surface == sa.bindparam("surface"), _IS_DUE)
    .order_by(turns.c.at)
    .limit(2000)
)
_STOPPED = sa.select(turns.c.id).where(
    turns.c.surface == sa.bindparam("surface"), turns.c.due_at.is_not(None), turns.c.stopped
)


def at_once(now: float) -> dict[str, Any]:
    """The column values that let any process claim a turn now."""
    return due_at(now) | {"claimable": True}


def due_at(moment: float | None) -> dict[str, Any]:
    """The column values that keep a turn from being claimed before that moment, or at all."""
    return {"due_at": moment, "claimable": False}


def lock_turns(transaction: Transaction, *conditions: sa.ColumnElement[bool]) -> Sequence[str]:
    """Lock those turns, and return their ids. Whatever changes several does this first, so that no two deadlock."""
    in_order = sa.select(turns.c.id).where(*conditions).order_by(turns.c.id)
    return transaction.scalars(in_order.with_for_update()).all()


@dataclass(frozen=True)
class DueTurn:
    """A turn that is due."""

    id: str
    requester: str | None
    channel: str
    # It has begun before: it comes back from a card, a crash or a hand-over.
    resumed: bool
    # Nothing in its conversation is ahead of it.
    ready: bool
    # Which attempt at its leg a claim would be.
    attempt: int
    stopped: bool


class TurnQueue:
    """One surface's stored turns, which any process may add to and claim from."""

    def __init__(self, database: Database, surface: str, lease_seconds: float = LEASE_SECONDS) -> None:
        self._database = database
        self._surface = surface
        self.lease_seconds = lease_seconds

    def add(self, request: Request, *, claim: bool) -> Turn | bool:
        """Store a message. Returns the turn if it could be claimed at once, and else whether it was new."""
        try:
            with self._database.write() as connection:
                if not (turn_id := self._insert(connection, request)):
                    return False
                return (claim and self._claim(connection, turn_id)) or True
        except sa.exc.IntegrityError:
            # Another process took the conversation's lock in the same instant.
            if not claim:
                raise
            return self.add(request, claim=False)

    def running_before(self, request: Request) -> list[IncomingMessage]:
        """Return the causes of its author's running turns that a stored message waits for."""
        this = (turns.c.surface == self._surface) & (turns.c.key == request.key) & (turns.c.state == "queued")
        with self._database.read() as connection:
            return list(connection.scalars(sa.union_all(*(q.where(this) for q in running_before(turns)))))

    def enqueue(self, transaction: Transaction, request: Request) -> Request | None:
        """Store a turn that the host starts, behind all others of its conversation. None if its key is known.

        Turns run in the order of their times, so its time is moved on if our clock is behind the last one's.
        """
        here = (turns.c.surface == self._surface) & (turns.c.conversation == request.conversation)
        last = transaction.scalar(sa.select(sa.func.max(turns.c.at)).where(here)) or 0
        request = replace(request, at=time_after(last, request.at or self._database.clock.now()))
        return request if self._insert(transaction, request) else None

    def has_key(self, transaction: Transaction, key: str) -> bool:
        known = sa.exists().where(turns.c.surface == self._surface, turns.c.key == key)
        return bool(transaction.scalar(sa.select(known)))

    def add_refused(self, request: Request) -> Turn | None:
        """Store a message that is turned away, if it is new. It is held, unlocked, until that has been said."""
        refused = replace(request, cause=IncomingMessage(refused=True))
        with self._database.write() as connection:
            until = self._database.clock.now() + self.lease_seconds
            turn_id = self._insert(connection, refused, state="running", **due_at(until))
        return Turn(turn_id, refused, lease=0, attempt=0) if turn_id else None

    def due(self) -> list[DueTurn]:
        with self._database.read() as connection:
            rows = connection.execute(_DUE, {"surface": self._surface, "now": self._database.clock.now()})
            return [DueTurn(*row) for row in rows]

    def claim(self, turn_id: str) -> Turn | None:
        try:
            with self._database.write(one_statement=True) as connection:
                return self._claim(connection, turn_id)
        except sa.exc.IntegrityError:
            return None

    def renew(self, held: Collection[Turn]) -> set[str]:
        """Extend these leases. Returns the ids of those that another claim has taken, or that are gone."""
        ids = [turn.id for turn in held]
        ours = turns.c.id.in_(ids) & sa.tuple_(turns.c.id, turns.c.lease).in_([(t.id, t.lease) for t in held])
        with self._database.write() as connection:
            kept = lock_turns(connection, ours)
            renewal = turns.update().where(turns.c.id.in_(kept), turns.c.state == "running")
            connection.execute(renewal.values(due_at(self._database.clock.now() + self.lease_seconds)))
        return set(ids) - set(kept)

    def stop(self, conversation: str, person: Person) -> int:
        """Mark turns as stopped. Whoever runs one sees the mark; a parked one becomes due."""
        with self._database.write() as connection:
            return self._stop(connection, conversation, person)

    def stop_once(self, request: Request, conversations: Sequence[str], person: Person) -> bool:
        """Stop turns for a message, and store that as a finished turn, so that its key is taken.

        Returns False, and stores nothing, if the message is new and there is nothing to stop.
        """
        with self._database.write() as connection:
            if not (turn_id := self._insert(connection, request, state="done", **due_at(None))):
                return True
            if any(self._stop(connection, each, person) for each in conversations):
                return True
            connection.execute(turns.delete().where(turns.c.id == turn_id))
            return False

    def _stop(self, connection: sa.Connection, conversation: str, person: Person) -> int:
        theirs = sa.true() if person.admin else turns.c.requester == person.id
        # A turn that has moved into private is its asker's alone to stop.
        moved = (turns.c.moved_from == conversation) & (turns.c.requester == person.id)
        here = (turns.c.surface == self._surface) & ((turns.c.conversation == conversation) | moved)
        claimable = turns.c.claimable | (turns.c.state == "parked")
        ids = lock_turns(connection, here, theirs, turns.c.due_at.is_not(None), ~turns.c.stopped)
        update = turns.update().where(turns.c.id.in_(ids))
        return connection.execute(update.values(stopped=True, claimable=claimable)).rowcount

    def stopped(self, turn_ids: Collection[str]) -> set[str]:
        """Return those of these unfinished turns that have been stopped."""
        with self._database.read() as connection:
            return set(connection.scalars(_STOPPED, {"surface": self._surface})).intersection(turn_ids)

    def resume(self, turn_id: str, leg: int, person: Person) -> Vote:
        """The offer is on show before its leg has ended, so the turn may have yet to pause."""
        this = turns.c.id == turn_id
        with self._database.write() as connection:
            row = connection.execute(turns.select().where(this).with_for_update()).first()
            offered = (("running", leg), ("paused", leg + 1))
            if row is None or (row.state, row.leg) not in offered or row.resumed_leg == leg:
                return Vote.TOO_LATE
            if not (row.requester == person.id if row.requester else person.admin):
                return Vote.NOT_ENTITLED
            now = self._database.clock.now()
            resumed = {"state": "parked", **at_once(now)} if row.state == "paused" else {"resumed_leg": leg}
            connection.execute(turns.update().where(this).values(attended_at=now, **resumed))
            return Vote.COUNTED

    def knows(self, conversation: str, *, unfinished: bool = False) -> bool:
        found = sa.exists().where(turns.c.surface == self._surface, turns.c.conversation == conversation)
        if unfinished:
            found = found.where(turns.c.due_at.is_not(None))
        with self._database.read() as connection:
            return bool(connection.scalar(sa.select(found)))

    def requests_since(self, conversation: str, at: float) -> list[Request]:
        query = sa.select(*turns.c["key", "conversation", "channel", "requester", "at", "origin"]).where(
            turns.c.surface == self._surface, turns.c.conversation == conversation, turns.c.at >= at
        )
        with self._database.read() as connection:
            return [Request(*row) for row in connection.execute(query)]

    def _insert(self, connection: sa.Connection, request: Request, **instead: Any) -> str | None:
        """Store a turn, by default as queued. Returns its id, or None if its key is known."""
        turn_id = new_id()
        row = {"id": turn_id, "surface": self._surface, "state": "queued", "stopped": False, "memo": {}}
        row |= dict.fromkeys(("lease", "attempt", "leg", "shown", "first_round"), 0)
        row |= at_once(self._database.clock.now()) | vars(request) | instead
        return turn_id if self._database.insert_new(connection, turns, row) else None

    def _claim(self, connection: sa.Connection, turn_id: str) -> Turn | None:
        now = self._database.clock.now()
        row = connection.execute(
            _CLAIM, {"turn": turn_id, "now": now, "until": now + self.lease_seconds}
        ).first()
        return value_of(Turn, row, request=value_of(Request, row), fence=NO_FENCE) if row else None
