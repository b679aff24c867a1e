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
        self._read_at = 0.0
        self.expired = False

    def restart(self, *, unseen_work: bool = False) -> None:
        self._left = self._limit * (UNSEEN_WORK_FACTOR if unseen_work else 1)

    def read(self, receive: Callable[[float], bytes], gap: float = 0) -> bytes:
        """Return the next bytes, no sooner than `gap` seconds after the last.

        It waits in short steps, since nothing can wake a thread that reads a socket.
        """
        if gap and (early := self._read_at + gap - time.monotonic()) > 0:
            time.sleep(early)
            self._left -= early
        # Each step that passes in silence costs CPU, which a crowd is short of.
        silent, step = 0.0, min(_POLL_SECONDS + 4 * gap, self._limit)
        while self._left > 0 and silent < self._limit and not self._stop.is_set():
            started = time.monotonic()
            try:
                return receive(step)
            except httpcore.ReadTimeout as timeout:
                # It is in a cycle with its frames, which would keep the whole request for the garbage collector.
                if timeout.__cause__:
                    timeout.__cause__.__traceback__ = None
                silent += step
            finally:
                self._read_at = time.monotonic()
                self._left -= min(self._read_at - started, step)
        self.expired = True
        raise httpcore.ReadTimeout("The model made no progress.")
