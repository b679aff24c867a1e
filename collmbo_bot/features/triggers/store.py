"""Stored triggers: firing each event once, pausing, and who polls a watch or reads a feed."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.standing.agenda import Item
from collmbo_bot.features.standing.posts import PostTarget, alarm
from collmbo_bot.features.standing.store import PauseReason
from collmbo_bot.features.triggers.firing import DAY, Firing, excess
from collmbo_bot.features.triggers.trigger import Source, Trigger, as_item, topic_of, without_person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.marks import swap_mark
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import Stored, marks, metadata, new_id, value_of
from collmbo_bot.store.turns import TurnQueue

triggers = sa.Table(
    "triggers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("place", Stored(PostTarget), nullable=False),
    sa.Column("task", Stored(str), nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("source", Stored(Source), nullable=False),
    sa.Column("private_to", Stored(Server)),
    sa.Column("paused", PauseReason, nullable=False),
    sa.Column("idle_since", sa.Double),
    sa.Column("topic", sa.Text, nullable=False, index=True),
    # Those of the last day.
    sa.Column("firings", Stored(tuple[Firing, ...]), nullable=False),
    # How many runs in a row have failed, and the key of the last that was counted.
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("last_ended", sa.Text),
    # For a watch or a feed: the claim that polls or reads it, and when the next claim may.
    sa.Column("holder", sa.Text),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("last_event_id", sa.Text, nullable=False),
    # What a watch's test last gave, and how many polls in a row have given nothing.
    sa.Column("was_true", sa.Boolean, nullable=False),
    sa.Column("misses", sa.Integer, nullable=False),
)
RETENTION = Retention(triggers.c.owner, triggers.c.idle_since, (triggers.c.source, without_person))
FAILURES_TO_PAUSE = 3

# It changes whenever a trigger is added or deleted.
_MARK = "triggers"
_VERSION = sa.select(marks.c.value).where(marks.c.name == _MARK)
_ACTIVE = triggers.c.paused == ""
_FRESH = {"paused": "", "idle_since": None, "firings": (), "failures": 0, "due_at": 0, "misses": 0}


@dataclass(frozen=True)
class Claim:
    """The right to poll a watch or to read a feed. A write under an older one raises LeaseLost."""

    trigger: Trigger
    holder: str
    last_event_id: str
    misses: int


class Triggers:
    def __init__(self, database: Database, surface: str) -> None:
        self._database, self.clock = database, database.clock
        self._queue = TurnQueue(database, surface)
        self._topics: frozenset[str] | None = None
        self._version: str | None = None

    def add(self, trigger: Trigger, most: int) -> bool:
        """Return False, and store nothing, if its owner has `most` already."""
        theirs = sa.select(sa.func.count()).where(triggers.c.owner == trigger.owner)
        row = vars(trigger) | _FRESH
        row |= {"topic": topic_of(trigger.source), "last_event_id": "", "was_true": False}
        with self._database.write() as connection:
            swap_mark(self._database, connection, _MARK, new_id())
            if connection.execute(theirs).scalar_one() >= most:
                return False
            self._database.insert_new(connection, triggers, row)
        self._topics = None
        return True

    def get(self, trigger_id: str) -> Trigger | None:
        return next(iter(self._where(triggers.c.id == trigger_id)), None)

    def items(self, owner: str | None) -> list[Item]:
        return [*map(as_item, self._where(sa.true() if owner is None else triggers.c.owner == owner))]

    def delete(self, trigger_id: str) -> None:
        with self._database.write() as connection:
            swap_mark(self._database, connection, _MARK, new_id())
            connection.execute(triggers.delete().where(triggers.c.id == trigger_id))

    def resume(self, trigger_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(_change(trigger_id).where(~_ACTIVE).values(_FRESH))

    def pause(self, trigger_id: str, why: str) -> None:
        """Pause it and tell its owner, unless it is paused already."""
        with self._database.write() as connection:
            if row := _locked(connection, trigger_id):
                self._pause(connection, row, why)

    def has_topic(self, topic: str) -> bool:
        """Return whether any trigger had this topic at the last `refresh`. It makes no query."""
        return topic in (self.refresh() if (topics := self._topics) is None else topics)

    def refresh(self) -> frozenset[str]:
        """Take note of what other processes have added. While nothing has changed, it is one small query."""
        with self._database.read() as connection:
            version, topics = connection.scalar(_VERSION), self._topics
            if topics is None or version != self._version:
                topics = frozenset(connection.scalars(sa.select(triggers.c.topic)))
            self._version, self._topics = version, topics
        return topics

    def waiting_for(self, topic: str) -> list[Trigger]:
        """Return those with this topic that are not paused, oldest first."""
        return self._where(_ACTIVE & (triggers.c.topic == topic)) if self.has_topic(topic) else []

    def fire(self, trigger_id: str, request: Request) -> bool:
        """Queue the run, unless its key is known. Returns False if it is paused, as one run too many leaves it."""
        with self._database.write() as connection:
            row = _locked(connection, trigger_id)
            return row is not None and self._fire(connection, row, request)

    def end_run(self, trigger_id: str, key: str, trouble: str) -> None:
        """Count how a run ended, once. Several failures in a row pause the trigger."""
        with self._database.write() as connection:
            if (row := _locked(connection, trigger_id)) and row.last_ended != key:
                failures = row.failures + 1 if trouble else 0
                connection.execute(_change(trigger_id).values(failures=failures, last_ended=key))
                if failures >= FAILURES_TO_PAUSE:
                    self._pause(connection, row, trouble)

    def claim(self, topic: str, seconds: float, most: int | None = None) -> list[Claim]:
        """Claim the watches or the feeds that are due, for so many seconds."""
        now, holder = self.clock.now(), new_id()
        free = _ACTIVE & (triggers.c.topic == topic) & (triggers.c.due_at <= now)
        with self._database.read() as connection:
            oldest = sa.select(triggers.c.id).where(free).order_by(triggers.c.due_at).limit(most)
            if not (ids := connection.scalars(oldest).all()):
                return []
        update = triggers.update().where(free, triggers.c.id.in_(ids))
        with self._database.write() as connection:
            rows = connection.execute(update.values(holder=holder, due_at=now + seconds).returning(triggers))
            return [Claim(value_of(Trigger, row), holder, row.last_event_id, row.misses) for row in rows]

    def renew(self, holds: Collection[tuple[str, str]], until: float) -> set[tuple[str, str]]:
        """Extend claims, each a trigger's id and its holder. Returns those that still stand."""
        update = triggers.update().where(sa.tuple_(triggers.c.id, triggers.c.holder).in_(holds))
        with self._database.write() as connection:
            rows = connection.execute(update.values(due_at=until).returning(triggers.c.id, triggers.c.holder))
            return {(row.id, row.holder) for row in rows}

    def record_event(self, trigger_id: str, holder: str, event_id: str, request: Request | None) -> None:
        """Move past a feed's event and queue its run, as one step."""
        with self._database.write() as connection:
            row = _held(connection, trigger_id, holder)
            if request is None or self._fire(connection, row, request):
                connection.execute(_change(trigger_id).values(last_event_id=event_id))

    def record_poll(self, claim: Claim, next_at: float, request: Request | None) -> None:
        """Store what a watch's test gave: `request` if it was true. That is queued only if it was false before."""
        with self._database.write() as connection:
            row = _held(connection, claim.trigger.id, claim.holder)
            is_true = request is not None and (row.was_true or self._fire(connection, row, request))
            connection.execute(_change(row.id).values(was_true=is_true, misses=0, due_at=next_at))

    def record_miss(self, claim: Claim, next_at: float) -> None:
        """Count a poll that gave no answer. What the test last gave still stands."""
        with self._database.write() as connection:
            row = _held(connection, claim.trigger.id, claim.holder)
            connection.execute(_change(row.id).values(misses=row.misses + 1, due_at=next_at))

    def _fire(self, connection: Transaction, row: sa.Row[Any], request: Request) -> bool:
        """Return False if it paused instead."""
        if self._queue.has_key(connection, request.key):
            return True
        new = Firing(self.clock.now(), request.conversation)
        earlier = [each for each in row.firings if each.at > new.at - DAY]
        if why := excess(value_of(Trigger, row), earlier, new):
            self._pause(connection, row, why)
            return False
        self._queue.enqueue(connection, request)
        connection.execute(_change(row.id).values(firings=(*earlier, new)))
        return True

    def _pause(self, connection: Transaction, row: sa.Row[Any], why: str) -> None:
        connection.execute(_change(row.id).values(paused=why, holder=None, idle_since=self.clock.now()))
        subject = phrase("your trigger “{title}”", title=value_of(Trigger, row).title)
        self._queue.enqueue(connection, alarm(row.place, row.owner, subject, why))

    def _where(self, condition: sa.ColumnElement[bool]) -> list[Trigger]:
        with self._database.read() as connection:
            rows = connection.execute(triggers.select().where(condition).order_by(triggers.c.id))
            return [value_of(Trigger, row) for row in rows]


def _change(trigger_id: str) -> sa.Update:
    return triggers.update().where(triggers.c.id == trigger_id)


def _locked(connection: Transaction, trigger_id: str) -> sa.Row[Any] | None:
    """Return its row, locked, unless it is paused or gone."""
    query = triggers.select().where(triggers.c.id == trigger_id, _ACTIVE)
    return connection.execute(query.with_for_update()).first()


def _held(connection: Transaction, trigger_id: str, holder: str) -> sa.Row[Any]:
    if (row := _locked(connection, trigger_id)) is None or row.holder != holder:
        raise LeaseLost
    return row
