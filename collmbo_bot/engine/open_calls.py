"""Counts each server's unanswered calls, so that a server that hangs holds up only its own."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from collmbo_bot.core.tools import Server

OVERDUE_SECONDS = 10.0
# With either of these on a server, further calls to it are refused.
MAX_OVERDUE = 200
MAX_OPEN = 2_000


def idle_clock() -> float:
    """Count the seconds in which this process used no CPU. A wait that our own load causes is not the server's."""
    return time.monotonic() - time.process_time()


class OpenCalls:
    """The calls that each server has yet to answer, and whether it has room for another."""

    def __init__(self) -> None:
        # For each server's name and call's id: its turn's key, and when it began by the idle clock.
        self._calls: dict[str, dict[str, tuple[str, float]]] = defaultdict(dict)
        self._lock = threading.Lock()

    @contextmanager
    def admit(self, server: Server, call_id: str, turn: str) -> Iterator[bool]:
        """Count a call for as long as the block lasts. Gives False if its server has no room for it."""
        with self._lock:
            calls = self._calls[server.name]
            room = len(calls) < MAX_OVERDUE or (len(calls) < MAX_OPEN and _overdue(calls) < MAX_OVERDUE)
            if room:
                calls[call_id] = (turn, idle_clock())
        try:
            yield room
        finally:
            with self._lock:
                calls.pop(call_id, None)

    def overdue(self, server_name: str) -> int:
        with self._lock:
            return _overdue(self._calls[server_name])

    def turns(self) -> int:
        """Count the turns that have an open call."""
        with self._lock:
            return len({turn for calls in self._calls.values() for turn, _ in calls.values()})


def _overdue(calls: dict[str, tuple[str, float]]) -> int:
    before = idle_clock() - OVERDUE_SECONDS
    return sum(since <= before for _, since in calls.values())
