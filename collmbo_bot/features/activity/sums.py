"""Adds up usage on other threads, since in a large workspace that takes longer than a view in Slack can wait."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import date

from collmbo_bot.store import usage
from collmbo_bot.store.database import Database
from collmbo_bot.store.usage import Grouping, Totals

WAIT_SECONDS = 0.5
# How long an overview that was not ready in time serves again, from when it was ready.
REUSE_SECONDS = 60

Overview = Mapping[Grouping, Mapping[str, Totals]]


class UsageSums:
    """Each method waits a moment for its sums, and returns their future, done or not."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._threads = ThreadPoolExecutor(2, "usage")
        self._lock = threading.Lock()
        self._slow_overview: Future[Overview] | None = None
        self._added_at = 0.0

    def grouped(self, by: Grouping, since: date, until: date) -> Future[dict[str, Totals]]:
        adding = self._threads.submit(usage.grouped, self._database, by, since, until)
        wait([adding], WAIT_SECONDS)
        return adding

    def overview(self, since: date, until: date) -> Future[Overview]:
        """Add up those days by everything but the day."""
        with self._lock:
            age = self._database.clock.now() - self._added_at
            if (slow := self._slow_overview) and not (slow.done() and age > REUSE_SECONDS):
                return slow
            adding = self._threads.submit(self._add_up, since, until)
            self._slow_overview = None if wait([adding], WAIT_SECONDS).done else adding
            return adding

    def _add_up(self, since: date, until: date) -> Overview:
        try:
            return {
                by: usage.grouped(self._database, by, since, until) for by in usage.GROUPINGS if by != "day"
            }
        finally:
            self._added_at = self._database.clock.now()
