"""What this process has spent of Slack's quotas, and what Slack has told it to wait for."""

import math
import threading
import time
from bisect import bisect
from collections import deque
from collections.abc import Callable

from cachetools import LRUCache

# Calls, and in how many seconds: Slack's published minimums for the methods that have optional calls.
PUBLISHED = {
    "chat.update": (50, 60),
    "chat.postMessage": (1, 1),
    "chat.appendStream": (100, 60),
    "assistant.threads.setStatus": (600, 60),
}
# The rest of each quota is kept for calls that cannot be left out, such as an answer's last words.
OPTIONAL_SHARE = 0.8
# Slack's published minimum, both for starting streams and for stopping them. It often allows more.
STREAMS_A_MINUTE = 20
# For so long after Slack has refused one of these calls, the minimum is taken for the limit.
_STREAM_LIMIT_SECONDS = 3600
_LONGEST_STREAM_SECONDS = 300
# A stop that is at most this late is not worth giving up a stream for.
_TOLERATED_SECONDS = 5


class Quotas:
    """Counts calls to Slack's methods.

    Only Slack's 429 holds a call back. The counts decide whether an optional call is worth making.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._spent: LRUCache[tuple[str, str], deque[float]] = LRUCache(1000)
        self._paused_until: LRUCache[tuple[str, str], float] = LRUCache(1000)
        self._streams_limited_until = 0.0
        # When each open stream started, by tag.
        self._open: dict[str, float] = {}
        # When each stream of the last minute started, and when it stopped.
        self._stopped: deque[tuple[float, float]] = deque()

    @property
    def streams_limited(self) -> bool:
        """Whether Slack has lately refused to start or stop a stream."""
        return self._clock() < self._streams_limited_until

    @property
    def open_streams(self) -> int:
        return len(self._open)

    def reserve_stop(self, tag: str) -> bool:
        """Return whether a stream may start. One that Slack won't let us stop looks unfinished for up to a minute.

        Slack allows as many stops as starts, so its verdict on a start holds for the stop too. That is not so
        while a stream that it no longer counts as started still needs, or has just had, a stop.
        """
        with self._lock:
            now = self._clock()
            self._open = {key: at for key, at in self._open.items() if at > now - _LONGEST_STREAM_SECONDS}
            while self._stopped and self._stopped[0][1] <= now - 60:
                self._stopped.popleft()
            counted = [*((at, now) for at in self._open.values()), *self._stopped]
            if len(counted) >= STREAMS_A_MINUTE and (
                self.streams_limited
                or any(started < now - 60 < stopped - _TOLERATED_SECONDS for started, stopped in counted)
            ):
                return False
            self._open[tag] = now
            return True

    def settle_stop(self, tag: str, *, spent: bool) -> None:
        """The stream was stopped, or it never started."""
        with self._lock:
            started = self._open.pop(tag, -math.inf)
            if spent:
                self._stopped.append((started, self._clock()))

    def spend(self, method: str, channel: str = "") -> None:
        if method in PUBLISHED:
            with self._lock:
                calls = self._spent.setdefault(_key(method, channel), deque(maxlen=PUBLISHED[method][0]))
                calls.append(self._clock())

    def spare(self, method: str, channel: str = "") -> bool:
        """Return whether a call that can be left out is worth making."""
        calls, seconds = PUBLISHED[method]
        allowed = calls * OPTIONAL_SHARE
        if method == "chat.appendStream":
            # Where Slack promises no stop, each stream keeps an append for its last words.
            at_risk = self.open_streams > STREAMS_A_MINUTE or self.streams_limited
            allowed = calls - self.open_streams if at_risk else math.inf
        with self._lock:
            times = self._spent.get(_key(method, channel), ())
            spent = len(times) - bisect(times, self._clock() - seconds)
        return spent < allowed and not self.paused_for(method, channel)

    def pause(self, method: str, channel: str, seconds: float) -> None:
        with self._lock:
            self._paused_until[_key(method, channel)] = self._clock() + seconds
            if method in ("chat.startStream", "chat.stopStream"):
                self._streams_limited_until = self._clock() + _STREAM_LIMIT_SECONDS

    def paused_for(self, method: str, channel: str = "") -> float:
        with self._lock:
            return max(0.0, self._paused_until.get(_key(method, channel), 0.0) - self._clock())


def _key(method: str, channel: str) -> tuple[str, str]:
    return method, channel if method == "chat.postMessage" else ""
