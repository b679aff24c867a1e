"""Fires the schedules that are due. While none is, it costs one indexed query a second."""

import logging
import threading
from collections.abc import Callable

from collmbo_bot.core.errors import StoreError
from collmbo_bot.engine.schedules.requests import firing
from collmbo_bot.store.schedules import Schedules

logger = logging.getLogger(__name__)

# A thousand schedules at 08:00 must leave room for the people who are typing.
RUNS_AT_ONCE = 40
TICK_SECONDS = 1.0


class Ticker:
    """Repeats a job on a thread of its own, whatever it raises."""

    def __init__(self, job: Callable[[], object], seconds: float, *, at_once: bool = False) -> None:
        self._job, self._seconds = job, seconds
        self._next = 0 if at_once else seconds
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(self._next):
            self._next = self._seconds
            try:
                self._job()
            except StoreError:
                pass  # The database has logged it.
            except Exception:
                logger.exception("Unattended work met an error, and goes on.")


def start_clock(schedules: Schedules, wake: Callable[[], None], seconds: float = TICK_SECONDS) -> Ticker:
    def tick() -> None:
        if schedules.fire(firing, RUNS_AT_ONCE):
            wake()

    return Ticker(tick, seconds)
