"""What this process has spent of Slack's quotas, and what Slack has told it to wait for."""

import threading
import time
from collections import deque
from collections.abc import Callable

from cachetools import LRUCache

# Calls, and in how many seconds: Slack's published minimums for the methods that have optional calls.
PUBLISHED = {"chat.update": (50, 60), "chat.postMessage": (1, 1), "assistant.threads.setStatus": (600, 60)}
# The rest of each quota is kept for calls that cannot be left out, such as an answer's last words.
OPTIONAL_SHARE = 0.8
# Slack often allows more streams than it publishes, so this holds only for an hour after it has refused one.
STREAMS_A_MINUTE = 20
_STREAM_LIMIT_SECONDS = 3600
_LONGEST_STREAM_SECONDS = 300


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
        # By a stream's mark, when its stop no longer counts against the quota.
        self._stops: dict[str, float] = {}

    def reserve_stop(self, mark: str) -> bool:
        """Whether a stream may start. One that Slack won't let us stop would look unfinished for up to a minute."""
        with self._lock:
            now = self._clock()
            self._stops = {each: until for each, until in self._stops.items() if until > now}
            if now < self._streams_limited_until and len(self._stops) >= STREAMS_A_MINUTE:
                return False
            self._stops[mark] = now + _LONGEST_STREAM_SECONDS + 60
            return True

    def settle_stop(self, mark: str, *, spent: bool) -> None:
        """The stream was stopped, or it never started."""
        with self._lock:
            self._stops[mark] = self._clock() + (60 if spent else 0)

    def open_streams(self) -> int:
        with self._lock:
            beyond = self._clock() + 60
            return sum(until > beyond for until in self._stops.values())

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
            if method in ("chat.startStream", "chat.stopStream"):
                self._streams_limited_until = self._clock() + _STREAM_LIMIT_SECONDS

    def paused_for(self, method: str, channel: str = "") -> float:
        with self._lock:
            return max(0.0, self._paused_until.get(_key(method, channel), 0.0) - self._clock())


def _key(method: str, channel: str) -> tuple[str, str]:
    return method, channel if method == "chat.postMessage" else ""
