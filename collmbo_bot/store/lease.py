"""One claim's hold on its turn. Every write for the turn goes through it."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from collmbo_bot.core.causes import IncomingMessage, Run
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import FINISHED, Request, Round, Turn
from collmbo_bot.store.database import Database
from collmbo_bot.store.later_messages import LATER_IS_UNANSWERED, LATER_WAITS, LaterMessage, later
from collmbo_bot.store.tables import approvals, calls, rounds, turns, value_of
from collmbo_bot.store.turns import CONVERSATION_IS_FREE, LEASE_SECONDS, at_once, due_at, lock_turns
from collmbo_bot.store.writes import Write, run_in_order, run_joined

T = TypeVar("T")

# In a stopped turn's memo: the text that was on show.
SAID = "said"
_RETRY_SECONDS = 0.25
# How much of its lease a claim relies on without asking the store. Two missed renewals of five can lose it.
_TRUSTED_SHARE = 0.35
# How long a claim that has lost its turn waits for the next one to finish.
_SUCCESSOR_SECONDS = 3600
_HELD = turns.update().where(
    turns.c.id == sa.bindparam("turn"), turns.c.lease == sa.bindparam("held"), turns.c.state == "running"
)
_TOUCH = _HELD.values(lease=turns.c.lease)
_TAKE_LOCK = _HELD.where(CONVERSATION_IS_FREE).values(conversation_lock=turns.c.conversation)
# By whether the leg follows a card: a touch that misses if the asker has written since, and what they have written.
_WATCHES = {
    after_card: (
        _TOUCH.where(~sa.exists().where(condition).correlate(turns)),
        sa.select(later, LATER_WAITS.label("waits"))
        .join_from(turns, later, condition)
        .where(turns.c.id == sa.bindparam("turn"))
        .order_by(later.c.at),
    )
    for after_card, condition in ((False, LATER_WAITS), (True, LATER_IS_UNANSWERED))
}
# A statement sees nothing that was committed after it began, even once it has waited for that transaction's lock.
# So these touches also miss if the turn's row was updated meanwhile.
_UNCHANGED = sa.text("turns.xmin = (SELECT seen.xmin FROM turns AS seen WHERE seen.id = :turn)")
_JOINED_TOUCHES = {after_card: touch.where(_UNCHANGED) for after_card, (touch, _) in _WATCHES.items()}
_IS_STOPPED = sa.select(turns.c.stopped).where(turns.c.id == sa.bindparam("turn"))


class Stopped(LeaseLost):
    """The turn was stopped through another process, and is to be handed over."""


class Lease:
    """One claim's hold on a turn, which lapses unless extended. Every write for the turn goes through it."""

    def __init__(self, database: Database, turn: Turn, seconds: float = LEASE_SECONDS) -> None:
        self.database = database
        self.turn = replace(turn, fence=self)
        self.confirmed_at = self._extended_at = time.monotonic()
        self._seconds, self._memo = seconds, turn.memo
        # Set once this process must do no more for the turn.
        self.lost = threading.Event()
        # Set along with it: the calls in flight.
        self.dependants: list[threading.Event] = []
        # The text that this claim has shown. The store has only that of whole rounds.
        self.said: list[str] = []
        # As of the last `write`, oldest first.
        self.later_messages: list[LaterMessage] = []
        # A run's owner wrote while it did not hold the conversation's lock. No message steers a run.
        self.overtaken = False
        # Set by `finish`: nothing of the turn is left to claim.
        self.finished = False
        self._key = {"turn": turn.id, "held": turn.lease}
        self._renewed_at = self._taken_up_at = self.database.clock.now()

    def note_renewal(self, asked_at: float) -> None:
        """The store extended the lease when asked at this monotonic time."""
        self.confirmed_at = self._extended_at = asked_at
        self._taken_up_at = self._at_work_since()
        self._renewed_at = self.database.clock.now()

    def check(self) -> None:
        if self.lost.is_set():
            raise LeaseLost
        if (now := time.monotonic()) - self._extended_at > self._seconds * _TRUSTED_SHARE:
            self.write(lambda _: None)
            self.confirmed_at = now

    def await_successor(self) -> Json | None:
        query = sa.select(turns.c.state, turns.c.leg, turns.c.memo).where(turns.c.id == self.turn.id)
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _SUCCESSOR_SECONDS:
            with suppress(StoreError), self.database.read() as connection:
                if (row := connection.execute(query).first()) is None:
                    return None
                if row.state == "done" or (row.state != "running" and row.leg > self.turn.leg):
                    finished: Json | None = row.memo.get(FINISHED)
                    return finished
            time.sleep(_RETRY_SECONDS + waited / 20)
        return None

    def unattended_seconds(self) -> float:
        """Return how long after its message, its due time or its last click the turn was last taken up.

        Unbroken work does not count, however long it takes.
        """
        request = self.turn.request
        return self._at_work_since() - (request.attended_at or request.at)

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        return self._patiently(self.database.read, work)

    def write(
        self, work: Callable[[sa.Connection], T], *, repeatable: bool = False, others: Collection[str] = ()
    ) -> T:
        """Do `work` only while the lease is held. It must be safe to repeat: a commit's reply can be lost.

        `others` are the ids of the other turns that it changes.
        """

        def fenced(connection: sa.Connection) -> T:
            if others:
                lock_turns(connection, turns.c.id.in_([self.turn.id, *others]))
            self._touch(connection)
            return work(connection)

        return self._patiently(partial(self.database.write, repeatable=repeatable), fenced)

    def write_all(self, writes: Sequence[Write]) -> None:
        """Make these writes while the lease is held: the first, and the others if that changes a row.

        On PostgreSQL this takes one statement, unless something has happened to the turn.
        """
        touch = _JOINED_TOUCHES[bool(self.turn.card)]
        joined = partial(run_joined, check=touch, values=self._key, writes=writes)
        if not self.database.is_sqlite and self._write_one(joined):
            self.later_messages = []
        else:
            self.write(partial(run_in_order, writes=writes), repeatable=True)

    def is_stopped(self, connection: sa.Connection) -> bool:
        return bool(connection.scalar(_IS_STOPPED, {"turn": self.turn.id}))

    def remember(self, memo: Json) -> None:
        self._set(memo=memo)
        self._memo = memo

    def release_conversation_lock(self) -> None:
        self._set(conversation_lock=None)

    def acquire_conversation_lock(self) -> None:
        """Wait until no other turn speaks in the conversation."""
        while True:
            try:
                if self.write(lambda connection: connection.execute(_TAKE_LOCK, self._key).rowcount):
                    break
            except sa.exc.IntegrityError:
                pass  # Another process took it in the same instant.
            self.lost.wait(_RETRY_SECONDS)
        if not isinstance(self.turn.request.cause, Run):
            return
        own = turns.alias("own")
        newer = sa.exists().where(
            own.c.id == self.turn.id,
            *(turns.c[name] == own.c[name] for name in ("surface", "conversation", "requester")),
            turns.c.at > own.c.at,
        )
        self.overtaken = bool(self.read(lambda connection: connection.scalar(sa.select(newer))))

    def park(self, approval_id: str, shown: int) -> None:
        """Let go until the card is decided or expires."""

        def work(connection: sa.Connection) -> None:
            card = connection.execute(approvals.select().where(approvals.c.id == approval_id)).one()
            stopped = self.is_stopped(connection)
            # A quick click can come before the turn has parked.
            due = (
                due_at(card.expires_at)
                if card.decision == "pending" and not stopped
                else at_once(self.database.clock.now())
            )
            self._update(connection, _HELD, **self._next_leg(shown) | due | {"card": approval_id})

        self.write(work)

    def move(self, request: Request, shown: int) -> None:
        """Go on at once, in another conversation."""
        place = {"conversation": request.conversation, "origin": request.origin, "cause": request.cause}
        self._set(
            **self._next_leg(shown),
            **place,
            memo=self._lasting_memo(),
            moved_from=self.turn.request.conversation,
        )

    def pause(self, shown: int) -> None:
        """Let go until someone asks for more, unless they have already."""

        def work(connection: sa.Connection) -> None:
            resumed = connection.scalar(sa.select(turns.c.resumed_leg).where(turns.c.id == self.turn.id))
            asked = resumed == self.turn.leg
            paused = {} if asked else {"state": "paused", "stopped": False, **due_at(None)}
            self._update(connection, _HELD, **self._next_leg(shown) | paused, first_round=shown)

        self.write(work)

    def postpone(self, seconds: float) -> None:
        """Let go, and have the same leg played again later."""
        self._set(
            state="parked",
            conversation_lock=None,
            **due_at(self.database.clock.now() + seconds),
            **self._given_back(),
        )

    def finish(self, *, unanswered: bool = False) -> None:
        """End the turn. A message that is left `unanswered` goes on holding its author's approved cards."""
        noted = unanswered and isinstance(self.turn.request.cause, IncomingMessage)
        values = self._finished() | {"cause": IncomingMessage(unanswered=True) if noted else None}
        self._write_one(lambda connection: self._update(connection, _HELD, **values))
        self.finished = True

    def give_way(self, successor: Turn, cause: IncomingMessage, last: Round | None) -> None:
        """Finish, and pass the conversation straight to the asker's waiting turn, which gets this cause."""
        here = self.turn.request.conversation

        def work(connection: sa.Connection) -> None:
            self._update(connection, _HELD, **self._finished())
            if last:
                this = (rounds.c.turn_id == self.turn.id) & (rounds.c.number == last.number)
                marked = replace(last.message, steered=True)
                connection.execute(rounds.update().where(this).values(message=marked))
            waiting = turns.update().where(turns.c.id == successor.id, turns.c.state == "queued")
            lock = here if successor.request.conversation == here else None
            connection.execute(waiting.values(state="parked", conversation_lock=lock, cause=cause))

        self.write(work, others=[successor.id])

    def hand_over(self, *, even_mid_write: bool) -> bool:
        """Make the turn due for another process at once. Tried only once, for we are shutting down."""
        asked_at = time.monotonic()
        in_flight = sa.exists().where(calls.c.turn_id == self.turn.id, calls.c.sent, calls.c.result.is_(None))
        with self.database.write() as connection:
            self._update(connection, _TOUCH)
            if not even_mid_write and connection.scalar(sa.select(in_flight)):
                return False
            row = connection.execute(turns.select().where(turns.c.id == self.turn.id)).one()
            if row.stopped:
                self._update(connection, _HELD, memo=row.memo | {SAID: "".join(self.said)})
            self._update(connection, _HELD, **at_once(self.database.clock.now()), **self._given_back())
        self.confirmed_at = asked_at
        self.drop()
        return True

    def drop(self) -> None:
        for event in (self.lost, *self.dependants):
            event.set()

    def _touch(self, connection: sa.Connection) -> None:
        """Lock the turn's row, and learn of the asker's newer messages. With none, that is one statement."""
        touch, listing = _WATCHES[bool(self.turn.card)]
        if connection.execute(touch, self._key).rowcount:
            self.later_messages = []
            return
        self._update(connection, _TOUCH)
        self.later_messages = [
            LaterMessage(Turn(row.id, value_of(Request, row)), bool(row.waits))
            for row in connection.execute(listing, {"turn": self.turn.id})
        ]

    def _finished(self) -> dict[str, Any]:
        # The origin and the cause may quote the message, which Slack keeps and we need not.
        forgotten = {"origin": {}, "cause": None, "memo": self._lasting_memo()}
        return {"state": "done", "due_at": None, "conversation_lock": None, **forgotten}

    def _at_work_since(self) -> float:
        # A gap in the renewals means that the process was paused, or the database down.
        now = self.database.clock.now()
        return now if now - self._renewed_at > LEASE_SECONDS else self._taken_up_at

    def _lasting_memo(self) -> Json:
        return {key: value for key, value in self._memo.items() if key == FINISHED}

    def _given_back(self) -> dict[str, int]:
        """Only crashes add up to giving a turn up. The next claim must still find it interrupted."""
        return {"lease": self.turn.lease + 1, "attempt": max(1, self.turn.attempt - 1)}

    def _next_leg(self, shown: int) -> dict[str, Any]:
        let_go = {
            "state": "parked",
            "conversation_lock": None,
            "card": None,
            **at_once(self.database.clock.now()),
        }
        return let_go | {"leg": self.turn.leg + 1, "attempt": 0, "shown": shown}

    def _set(self, **values: Any) -> None:
        self._patiently(self.database.write, lambda connection: self._update(connection, _HELD, **values))

    def _write_one(self, statement: Callable[[sa.Connection], T]) -> T:
        return self._patiently(partial(self.database.write, one_statement=True), statement)

    def _update(self, connection: sa.Connection, update: sa.Update, **values: Any) -> None:
        if not connection.execute(update, self._key | values).rowcount:
            raise LeaseLost

    def _patiently(
        self, connect: Callable[[], AbstractContextManager[sa.Connection]], work: Callable[[sa.Connection], T]
    ) -> T:
        # Outlast a database outage here, where a result that is not yet stored is still in hand.
        while not self.lost.is_set():
            try:
                with connect() as connection:
                    return work(connection)
            except StoreError:
                self.lost.wait(_RETRY_SECONDS)
        raise LeaseLost
