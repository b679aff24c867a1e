"""Stored feeds: who reads each, and how far they have come."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import sqlalchemy as sa

from collmbo_bot.core.clock import Clock
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.feeds.feed import Feed, as_item
from collmbo_bot.features.standing.agenda import Item
from collmbo_bot.features.standing.posts import PostTarget
from collmbo_bot.features.standing.store import PauseReason
from collmbo_bot.store.database import Database
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import Stored, metadata, new_id, turns, value_of
from collmbo_bot.store.turns import TurnQueue

feeds = sa.Table(
    "feeds",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("place", Stored(PostTarget), nullable=False),
    sa.Column("server", Stored(Server), nullable=False),
    sa.Column("types", Stored(tuple[str, ...]), nullable=False),
    sa.Column("last_event_id", sa.Text, nullable=False),
    sa.Column("paused", PauseReason, nullable=False),
    sa.Column("idle_since", sa.Double),
    # The claim that reads it, and when another may take over.
    sa.Column("holder", sa.Text),
    sa.Column("held_until", sa.Double, nullable=False),
    # How many posts it has made since `hour_began`.
    sa.Column("hour_began", sa.Double, nullable=False),
    sa.Column("posts", sa.Integer, nullable=False),
)
RETENTION = Retention(feeds.c.owner, feeds.c.idle_since)


@dataclass(frozen=True, eq=False)
class FeedLease:
    """One claim on a feed. A write under an older one raises LeaseLost."""

    feed: Feed
    id: str


class EventOutcome(Enum):
    STORED = auto()
    # Neither of these two has stored anything.
    BACKED_UP = auto()
    FLOODED = auto()


class FeedStore(Protocol):
    """What the readers need of whatever keeps feeds. `Feeds` says what each method does."""

    clock: Clock

    def claim(self, seconds: float) -> list[FeedLease]: ...

    def renew(self, holds: Collection[FeedLease], until: float) -> set[FeedLease]: ...

    def take(
        self, hold: FeedLease, event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> EventOutcome: ...

    def pause(self, hold: FeedLease, why: str, alarm: Request) -> None: ...


class Feeds:
    def __init__(self, database: Database, surface: str) -> None:
        self._database, self._surface, self.clock = database, surface, database.clock
        self._queue = TurnQueue(database, surface)

    def add(self, feed: Feed, objection: Callable[[list[Feed]], str]) -> str:
        """Unless there is an objection, given all the feeds so far. It is returned."""
        with self._database.write() as connection:
            self._database.lock(connection, "feeds")
            if not (why := objection([value_of(Feed, row) for row in connection.execute(feeds.select())])):
                counters = dict.fromkeys(("held_until", "hour_began", "posts"), 0)
                self._database.insert_new(connection, feeds, vars(feed) | counters)
            return why

    def of(self, owner: str | None) -> list[Feed]:
        """Everyone's, given None."""
        theirs = sa.true() if owner is None else feeds.c.owner == owner
        with self._database.read() as connection:
            rows = connection.execute(feeds.select().where(theirs).order_by(feeds.c.id))
            return [value_of(Feed, row) for row in rows]

    def items(self, owner: str | None) -> list[Item]:
        return [*map(as_item, self.of(owner))]

    def delete(self, feed_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(feeds.delete().where(feeds.c.id == feed_id))

    def resume(self, feed_id: str) -> None:
        paused = feeds.update().where(feeds.c.id == feed_id, feeds.c.paused != "")
        with self._database.write() as connection:
            connection.execute(paused.values(paused="", idle_since=None, held_until=0, posts=0))

    def claim(self, seconds: float) -> list[FeedLease]:
        """Every feed that nobody reads."""
        now, hold_id = self._database.clock.now(), new_id()
        free = (feeds.c.paused == "") & (feeds.c.held_until < now)
        with self._database.read() as connection:
            if not connection.scalar(sa.select(feeds.c.id).where(free).limit(1)):
                return []
        claim = feeds.update().where(free).values(holder=hold_id, held_until=now + seconds).returning(feeds)
        with self._database.write() as connection:
            return [FeedLease(value_of(Feed, row), hold_id) for row in connection.execute(claim)]

    def renew(self, holds: Collection[FeedLease], until: float) -> set[FeedLease]:
        """Returns those that still stand. A time in the past hands them over."""
        ours = sa.tuple_(feeds.c.id, feeds.c.holder).in_([(hold.feed.id, hold.id) for hold in holds])
        renewal = feeds.update().where(ours).values(held_until=until).returning(feeds.c.id, feeds.c.holder)
        with self._database.write() as connection:
            kept = {tuple(row) for row in connection.execute(renewal)}
        return {hold for hold in holds if (hold.feed.id, hold.id) in kept}

    def take(
        self, hold: FeedLease, event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> EventOutcome:
        """Move past an event and queue its post, as one step: so there is neither gap nor repeat."""
        now, update = (
            self._database.clock.now(),
            feeds.update().where(_held(hold)).values(last_event_id=event_id),
        )
        with self._database.write() as connection:
            if not (row := connection.execute(feeds.select().where(_held(hold)).with_for_update()).first()):
                raise LeaseLost
            if post:
                began, posts = (row.hour_began, row.posts) if now < row.hour_began + 3600 else (now, 0)
                if posts >= hourly:
                    return EventOutcome.FLOODED
                if connection.execute(self._undelivered(post.conversation)).scalar_one() >= waiting:
                    return EventOutcome.BACKED_UP
                if self._queue.enqueue(connection, post):
                    update = update.values(hour_began=began, posts=posts + 1)
            connection.execute(update)
            return EventOutcome.STORED

    def pause(self, hold: FeedLease, why: str, alarm: Request) -> None:
        update = (
            feeds.update()
            .where(_held(hold))
            .values(paused=why, holder=None, idle_since=self._database.clock.now())
        )
        with self._database.write() as connection:
            if connection.execute(update).rowcount:
                self._queue.enqueue(connection, alarm)

    def _undelivered(self, conversation: str) -> sa.Select[int]:
        return sa.select(sa.func.count()).where(
            turns.c.surface == self._surface,
            turns.c.due_at.is_not(None),
            turns.c.conversation == conversation,
        )


def _held(hold: FeedLease) -> sa.ColumnElement[bool]:
    return (feeds.c.id == hold.feed.id) & (feeds.c.holder == hold.id)
