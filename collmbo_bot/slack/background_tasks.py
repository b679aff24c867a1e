"""Work that follows an acknowledgement. Slack allows three seconds for that, and this may take longer."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, ParamSpec, TypeVar

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.slack.lookups import cause

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

GRACE_SECONDS = 2


class BackgroundTasks:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(32, thread_name_prefix="slack-task")
        self._lock = threading.Lock()
        self._running: set[Future[Any]] = set()

    def run(self, task: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        # The copied context keeps the reader's language.
        context = copy_context()
        future = self._pool.submit(lambda: context.run(task, *args, **kwargs))
        with self._lock:
            self._running.add(future)
        future.add_done_callback(self._finished)
        return future

    def close(self) -> None:
        with self._lock:
            running = set(self._running)
        wait(running, timeout=GRACE_SECONDS)
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _finished(self, future: Future[Any]) -> None:
        with self._lock:
            self._running.discard(future)
        error = None if future.cancelled() else future.exception()
        if isinstance(error, SlackClientError):
            log.warning("A call to Slack failed: %s", cause(error))
        elif error and not isinstance(error, SignInError):
            log.error("Could not finish handling a Slack request.", exc_info=error)
