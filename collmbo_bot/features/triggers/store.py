"""Stored triggers: firing each event once, pausing, and who polls a watch or reads a feed."""

from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.store import Claim, FeedStore
from collmbo_bot.features.standing.store import FAILURES_TO_PAUSE, instruction_table
from collmbo_bot.features.triggers.firing import DAY, Firing, excess, run_request
from collmbo_bot.features.triggers.migrations import create_table
from collmbo_bot.features.triggers.trigger import FeedEvent, Source, Trigger, Watch, topic_of, without_person
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.shared_values import swap_value
from collmbo_bot.store.tables import Stored, new_id, shared_values, value_of

triggers = instruction_table(
    "triggers",
    sa.Column("task", Stored(str), nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("source", Stored(Source), nullable=False),
    sa.Column("private_to", Stored(Server)),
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
    # What a watch's test last gave.
    sa.Column("was_true", sa.Boolean, nullable=False),
    sa.Column("misses", sa.Integer, nullable=False),
)
MIGRATIONS = [create_table]
RETENTION = [Retention(triggers.c.owner, triggers.c.idle_since, (triggers.c.source, without_person))]

# It changes whenever a trigger is added. The topic of a deleted one lingers until then, and matches no row.
_VERSION_NAME = "triggers"
_VERSION = sa.select(shared_values.c.value).where(shared_values.c.name == _VERSION_NAME)


class Triggers(FeedStore[Trigger]):
    kind, table = Trigger, triggers
    # As of the last `refresh`.
    _topics: frozenset[str] | None = None
    _version: str | None = None

    def add(self, trigger: Trigger, most: int) -> bool:
        """Return False, and store nothing, if its owner has `most` already."""
        others = self._fresh_start(trigger) | {"topic": topic_of(trigger.source), "was_true": False}
        with self._database.write() as connection:
            swap_value(self._database, connection, _VERSION_NAME, new_id())
            added = self._insert(connection, trigger, most, **others)
        self._topics = None
        return added

    def refresh(self) -> frozenset[str]:
        """Take note of what other processes have added. While nothing has changed, it is one small query."""
        with self._database.read() as connection:
            version, topics = connection.scalar(_VERSION), self._topics
            if topics is None or version != self._version:
                topics = frozenset(connection.scalars(sa.select(triggers.c.topic)))
            self._version, self._topics = version, topics
        return topics

    def waiting_for(self, topic: str) -> list[Trigger]:
        """Return those with this topic that are not paused, oldest first. An unknown topic costs no query."""
        known = self.refresh() if (topics := self._topics) is None else topics
        return self._where((triggers.c.paused == "") & (triggers.c.topic == topic)) if topic in known else []

    def fire(self, trigger_id: str, request: Request) -> bool:
        """Queue the run, unless its key is known. Returns False if it is paused, as one run too many leaves it."""
        with self._database.write() as connection:
            row = self._locked(connection, trigger_id)
            return row is not None and self._fire(connection, row, request)

    def end_run(self, trigger_id: str, key: str, trouble: str) -> None:
        """Count how a run ended, once. Several failures in a row pause the trigger."""
        with self._database.write() as connection:
            if (row := self._locked(connection, trigger_id)) and row.last_ended != key:
                failures = row.failures + 1 if trouble else 0
                connection.execute(self._change(trigger_id).values(failures=failures, last_ended=key))
                if failures >= FAILURES_TO_PAUSE:
                    self._pause(connection, row, trouble, holder=None)

    def claim_watches(self, seconds: float, most: int | None = None) -> list[Claim[Trigger]]:
        return self._claim(seconds, triggers.c.topic == Watch.kind, most=most)

    def claim_feeds(self, seconds: float) -> list[Claim[Feed]]:
        claims = self._claim(seconds, triggers.c.topic == FeedEvent.kind)
        return [Claim(_as_feed(each.instruction), each.holder) for each in claims]

    def take(
        self, claim: Claim[Feed], event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> bool:
        """The event starts a run instead of a post. A trigger's own limits are lower than these, so only they apply."""
        with self._database.write() as connection:
            row, server = self._held(connection, claim), claim.instruction.server.name
            if post and isinstance(post.cause, PlainPost):
                run = run_request(value_of(Trigger, row), post.key, server, post.cause.text)
                if not self._fire(connection, row, run):
                    return False
            connection.execute(self._change(row.id).values(last_event_id=event_id))
            return True

    def record_poll(self, claim: Claim[Trigger], next_at: float, request: Request | None) -> None:
        """Store what a watch's test gave: `request` if it was true. That is queued only if it was false before."""
        with self._database.write() as connection:
            row = self._held(connection, claim)
            is_true = request is not None and (row.was_true or self._fire(connection, row, request))
            connection.execute(self._change(row.id).values(was_true=is_true, misses=0, due_at=next_at))

    def record_miss(self, claim: Claim[Trigger], next_at: float) -> None:
        """Count a poll that gave no answer. What the test last gave still stands."""
        with self._database.write() as connection:
            row = self._held(connection, claim)
            connection.execute(self._change(row.id).values(misses=row.misses + 1, due_at=next_at))

    def _fire(self, connection: Transaction, row: sa.Row[Any], request: Request) -> bool:
        """Return False if it paused instead."""
        if self._queue.has_key(connection, request.key):
            return True
        new = Firing(self.clock.now(), request.conversation)
        earlier = [each for each in row.firings if each.at > new.at - DAY]
        if why := excess(value_of(Trigger, row), earlier, new):
            self._pause(connection, row, why, holder=None)
            return False
        self._queue.enqueue(connection, request)
        connection.execute(self._change(row.id).values(firings=(*earlier, new)))
        return True

    def _fresh_start(self, instruction: Trigger) -> dict[str, object]:
        return {"firings": (), "failures": 0, "due_at": 0, "misses": 0}


def _as_feed(trigger: Trigger) -> Feed:
    source = trigger.source
    assert isinstance(source, FeedEvent)
    return Feed(trigger.id, trigger.owner, trigger.place, source.server, source.types, trigger.last_event_id)
