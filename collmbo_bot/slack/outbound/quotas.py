"""What this process has spent of Slack's quotas, and what Slack has told it to wait for."""

import threading
import time
from collections import deque
from collections.abc import Callable

from cachetools import LRUCache

# Calls, and in how many seconds. These are Slack's published floors; it often allows more.
PUBLISHED = {
    "chat.startStream": (20, 60),
    "chat.stopStream": (20, 60),
    "chat.appendStream": (100, 60),
    "chat.update": (50, 60),
    "chat.postMessage": (1, 1),
}
# The rest of each quota is kept for calls that cannot be left out, such as an answer's last words.
OPTIONAL_SHARE = 0.8


class Quotas:
    """Only Slack's 429 holds a call back. The counts decide whether an optional call is worth making."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._spent: LRUCache[tuple[str, str], deque[float]] = LRUCache(1000)
        self._paused_until: LRUCache[tuple[str, str], float] = LRUCache(1000)

    def spend(self, method: str, channel: str = "", *, optional: bool = False) -> bool:
        """Count a call. An optional one that can't be spared is not counted, and gives False."""
        with self._lock:
            if optional and not self._spare(method, channel):
                return False
            if method in PUBLISHED:
                calls = self._spent.setdefault(_key(method, channel), deque(maxlen=PUBLISHED[method][0]))
                calls.append(self._clock())
            return True

    def spare(self, method: str, channel: str = "") -> bool:
        with self._lock:
            return self._spare(method, channel)

    def pause(self, method: str, channel: str, seconds: float) -> None:
        with self._lock:
            self._paused_until[_key(method, channel)] = self._clock() + seconds

    def paused_for(self, method: str, channel: str = "") -> float:
        with self._lock:
            return max(0.0, self._paused_until.get(_key(method, channel), 0.0) - self._clock())

    def _spare(self, method: str, channel: str) -> bool:
        key, now = _key(method, channel), self._clock()
        calls, seconds = PUBLISHED[method]
        recent = sum(at > now - seconds for at in self._spent.get(key, ()))
        return recent < calls * OPTIONAL_SHARE and self._paused_until.get(key, 0.0) <= now


def _key(method: str, channel: str) -> tuple[str, str]:
    return method, channel if method == "chat.postMessage" else ""
