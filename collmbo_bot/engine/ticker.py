"""Background jobs that no error ends."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from collmbo_bot.core.errors import StoreError

logger = logging.getLogger(__name__)


class Ticker:
    """Repeats a job on a thread of its own: every so many seconds, and whenever `wake` is set."""

    def __init__(
        self,
        job: Callable[[], object],
        seconds: float,
        *,
        at_once: bool = False,
        wake: threading.Event | None = None,
    ) -> None:
        self._job, self._seconds = job, seconds
        self._wake = wake or threading.Event()
        self._stopped = False
        if at_once:
            self._wake.set()
        self._thread = threading.Thread(target=self._run, name="ticker", daemon=True)
        self._thread.start()

    def stop(self, *, wait: bool = True) -> None:
        """`wait` for the job, if it is under way."""
        self._stopped = True
        self._wake.set()
        if wait:
            self._thread.join()

    def _run(self) -> None:
        while True:
            self._wake.wait(self._seconds)
            self._wake.clear()
            if self._stopped:
                return
            with logging_errors():
                self._job()


@contextmanager
def logging_errors() -> Iterator[None]:
    """A process whose background thread had died would look healthy, and answer nobody."""
    try:
        yield
    except StoreError:
        pass  # The database has logged it.
    except Exception:
        logger.exception("Background work met an error, and goes on.")
