"""Stored feeds: which process reads each, and how far it has come."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic

import sqlalchemy as sa

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.standing.store import InstructionStore, T, instruction_table
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import Stored, new_id, turns, value_of

feeds = instruction_table(
    "feeds",
    sa.Column("server", Stored(Server), nullable=False),
    sa.Column("types", Stored(tuple[str, ...]), nullable=False),
    sa.Column("last_event_id", sa.Text, nullable=False),
    # The claim that reads it, and when another may take over.
    sa.Column("holder", sa.Text),
    sa.Column("held_until", sa.Double, key="due_at", nullable=False),
    # How many posts it has made since `hour_began`.
    sa.Column("hour_began", sa.Double, nullable=False),
    sa.Column("posts", sa.Integer, nullable=False),
)
# The store's format 1 made the table.
MIGRATIONS = ()
RETENTION = [Retention(feeds.c.owner, feeds.c.idle_since)]


@dataclass(frozen=True, eq=False)
class Claim(Generic[T]):
    """One process's right to read a feed or to poll a watch. A write under an older one raises LeaseLost."""

    instruction: T
    holder: str


class FeedStore(InstructionStore[T]):
    """Keeps instructions that wait for a feed's events. Its table has the columns `holder` and `due_at`."""

    @abstractmethod
    def claim_feeds(self, seconds: float) -> list[Claim[Feed]]:
        """Claim every feed that nobody reads."""

    @abstractmethod
    def take(
        self, claim: Claim[Feed], event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> bool:
        """Move past an event and queue its turn, as one step: so there is neither gap nor repeat.

        Returns False, and stays before the event, while too many posts wait, or if one too many pauses it.
        """

    def renew(self, claims: Collection[Claim[Feed]], until: float) -> set[Claim[Feed]]:
        """Extend these claims, and return those that still stand. A time in the past hands them over."""
        by_key, key = (
            {(each.instruction.id, each.holder): each for each in claims},
            self.table.c["id", "holder"],
        )
        update = self.table.update().where(sa.tuple_(*key).in_(list(by_key))).values(due_at=until)
        with self._database.write() as connection:
            return {by_key[row.id, row.holder] for row in connection.execute(update.returning(*key))}

    def pause(self, id: str, why: str, holder: str | None = None) -> None:
        """Pause it and tell its owner, unless it is paused already, or a `holder` is given who has lost it."""
        with self._database.write() as connection:
            if (row := self._locked(connection, id)) and holder in (None, row.holder):
                self._pause(connection, row, why, holder=None)

    def _claim(
        self, seconds: float, *conditions: sa.ColumnElement[bool], most: int | None = None
    ) -> list[Claim[T]]:
        """Claim those that are due, the longest first, for so many seconds."""
        table, now, holder = self.table, self.clock.now(), new_id()
        free = sa.and_(table.c.paused == "", table.c.due_at <= now, *conditions)
        with self._database.read() as connection:
            oldest = sa.select(table.c.id).where(free).order_by(table.c.due_at).limit(most)
            if not (ids := connection.scalars(oldest).all()):
                return []
        update = table.update().where(free, table.c.id.in_(ids)).values(holder=holder, due_at=now + seconds)
        with self._database.write() as connection:
            return [
                Claim(value_of(self.kind, row), holder) for row in connection.execute(update.returning(table))
            ]

    def _held(self, connection: Transaction, claim: Claim[Any]) -> sa.Row[Any]:
        """Return its row, locked. Raises LeaseLost."""
        if (row := self._locked(connection, claim.instruction.id)) is None or row.holder != claim.holder:
            raise LeaseLost
        return row


class Feeds(FeedStore[Feed]):
    kind, table = Feed, feeds

    def add(self, feed: Feed, objection: Callable[[list[Feed]], str]) -> str:
        """Store it, unless there is an objection, given all the feeds so far. That is returned."""
        with self._database.write() as connection:
            self._database.lock(connection, "feeds")
            if not (why := objection([value_of(Feed, row) for row in connection.execute(feeds.select())])):
                self._database.insert_new(
                    connection, feeds, vars(feed) | self._fresh_start(feed) | {"hour_began": 0}
                )
            return why

    def claim_feeds(self, seconds: float) -> list[Claim[Feed]]:
        return self._claim(seconds)

    def take(
        self, claim: Claim[Feed], event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> bool:
        now, update = self.clock.now(), self._change(claim.instruction.id).values(last_event_id=event_id)
        with self._database.write() as connection:
            row = self._held(connection, claim)
            if post:
                began, posts = (row.hour_began, row.posts) if now < row.hour_began + 3600 else (now, 0)
                if posts >= hourly:
                    why = phrase(
                        "It sent more than {posts_per_hour} events in an hour.", posts_per_hour=hourly
                    )
                    self._pause(connection, row, why, holder=None)
                    return False
                if connection.execute(self._undelivered(post.conversation)).scalar_one() >= waiting:
                    return False
                if self._queue.enqueue(connection, post):
                    update = update.values(hour_began=began, posts=posts + 1)
            connection.execute(update)
            return True

    def _fresh_start(self, instruction: Feed) -> dict[str, object]:
        return {"due_at": 0, "posts": 0}

    def _undelivered(self, conversation: str) -> sa.Select[int]:
        return sa.select(sa.func.count()).where(
            turns.c.surface == self._surface,
            turns.c.due_at.is_not(None),
            turns.c.conversation == conversation,
        )
