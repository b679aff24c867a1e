"""Counts the turns that wait, and holds the messages that are turned away past the limit."""

import threading
from contextlib import suppress

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.turns import Admission, Request
from collmbo_bot.engine.fairness import Capacity, TurnCounts
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.turns import DueTurn, TurnQueue


class Backlog:
    """The count of waiting turns, and the messages that were turned away because too many wait."""

    def __init__(self, database: Database, queue: TurnQueue, capacity: Capacity) -> None:
        self._database, self._queue, self._capacity = database, queue, capacity
        # As of the last count.
        self.load = TurnCounts(capacity)
        self._counting = threading.Lock()
        # By key, until the surface has said that the bot is busy.
        self._refused: dict[str, Lease] = {}
        self._refusing = threading.Lock()

    def count(self) -> list[DueTurn]:
        # One at a time, so that an older count never replaces a newer one.
        with self._counting:
            due = self._queue.due()
            self.load = TurnCounts(self._capacity, due)
        return due

    def may_have_turns(self) -> bool:
        """Whether the last count found a turn, or one is under way that may. Does no I/O."""
        return self._counting.locked() or self.load.total > 0

    def refuse(self, request: Request) -> Admission:
        if (turn := self._queue.add_refused(request)) is None:
            return Admission.DUPLICATE
        with self._refusing:
            self._refused[request.key] = Lease(self._database, turn)
        return Admission.BUSY

    def dismiss(self, request: Request) -> None:
        with suppress(LeaseLost):
            self._refused[request.key].finish(unanswered=True)
        with self._refusing:
            del self._refused[request.key]

    def refused(self) -> list[Lease]:
        with self._refusing:
            return list(self._refused.values())
