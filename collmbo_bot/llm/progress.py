"""Ends a request that is stopped, or that makes no progress."""

import threading
import time
from collections.abc import Callable

import httpcore

_POLL_SECONDS = 0.1
# Claude and OpenAI's models can think, or write a long argument, for minutes and send only keep-alives.
UNSEEN_WORK_FACTOR = 5


class ProgressTimer:
    """Times out a silent stream.

    Counts only the time spent waiting on the provider, so the bot's own load changes nothing.
    """

    def __init__(self, limit: float, stop: threading.Event) -> None:
        self._limit, self._stop = limit, stop
        self._left = limit
        self.expired = False

    def restart(self, *, unseen_work: bool = False) -> None:
        self._left = self._limit * (UNSEEN_WORK_FACTOR if unseen_work else 1)

    def read(self, receive: Callable[[float], bytes]) -> bytes:
        """Wait for the next bytes in short steps, since nothing can wake a thread that reads a socket."""
        silent = 0.0
        while self._left > 0 and silent < self._limit and not self._stop.is_set():
            started = time.monotonic()
            try:
                return receive(_POLL_SECONDS)
            except httpcore.ReadTimeout:
                silent += _POLL_SECONDS
            finally:
                self._left -= min(time.monotonic() - started, _POLL_SECONDS)
        self.expired = True
        raise httpcore.ReadTimeout("The model made no progress.")
