"""What this process has spent of Slack's quotas, and what Slack has told it to wait for."""

import threading
import time
from collections import deque
from collections.abc import Callable

from cachetools import LRUCache

# Calls, and in how many seconds: Slack's published minimums for the methods that have optional calls.
# Streams are not counted. Slack often allows more than it publishes, and a plain message can replace one.
PUBLISHED = {"chat.update": (50, 60), "chat.postMessage": (1, 1), "assistant.threads.setStatus": (600, 60)}
# The rest of each quota is kept for calls that cannot be left out, such as an answer's last words.
OPTIONAL_SHARE = 0.8


class Quotas:
    """Counts calls to Slack's methods.

    Only Slack's 429 holds a call back. The counts decide whether an optional call is worth making.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._spent: LRUCache[tuple[str, str], deque[float]] = LRUCache(1000)
        self._paused_until: LRUCache[tuple[str, str], float] = LRUCache(1000)

    def spend(self, method: str, channel: str = "") -> None:
        if method in PUBLISHED:
            with self._lock:
                calls = self._spent.setdefault(_key(method, channel), deque(maxlen=PUBLISHED[method][0]))
                calls.append(self._clock())

    def spare(self, method: str, channel: str = "") -> bool:
        if self.paused_for(method, channel):
            return False
        if method not in PUBLISHED:
            return True
        calls, seconds = PUBLISHED[method]
        with self._lock:
            since = self._clock() - seconds
            return (
                sum(at > since for at in self._spent.get(_key(method, channel), ())) < calls * OPTIONAL_SHARE
            )

    def pause(self, method: str, channel: str, seconds: float) -> None:
        with self._lock:
            self._paused_until[_key(method, channel)] = self._clock() + seconds

    def paused_for(self, method: str, channel: str = "") -> float:
        with self._lock:
            return max(0.0, self._paused_until.get(_key(method, channel), 0.0) - self._clock())


def _key(method: str, channel: str) -> tuple[str, str]:
    return method, channel if method == "chat.postMessage" else ""
