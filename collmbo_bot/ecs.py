"""Keeps ECS from stopping this task, in a deploy or a scale-in, while a long write runs."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3

from collmbo_bot.settings import Settings

logger = logging.getLogger(__name__)

# Short and often renewed, so that a release that gets lost can't hold up a deploy for long.
EXPIRES_IN_MINUTES = 5


class TaskProtection:
    """Holds ECS task protection during writes.

    Does nothing off ECS. Only its own thread talks to the agent, so a write never waits for that.
    """

    def __init__(self, settings: Settings, after_seconds: float = 3, renew_seconds: float = 30) -> None:
        self._after = after_seconds
        self._renew = renew_seconds
        self._lock = threading.Lock()
        self._starts: list[float] = []
        self._closed = threading.Event()
        self._watcher = None
        if agent := settings.environment.get("ECS_AGENT_URI"):
            url = f"{agent}/task-protection/v1/state"
            self._watcher = threading.Thread(target=self._watch, args=(url,), name="ecs", daemon=True)
            self._watcher.start()

    @contextmanager
    def during_write(self) -> Iterator[None]:
        start = time.monotonic()
        with self._lock:
            self._starts.append(start)
        try:
            yield
        finally:
            with self._lock:
                self._starts.remove(start)

    def close(self) -> None:
        self._closed.set()
        if self._watcher:
            self._watcher.join()

    def _watch(self, url: str) -> None:
        held, asked_at = False, 0.0
        while not self._closed.wait(self._after / 4):
            now = time.monotonic()
            with self._lock:
                wanted = any(now - start >= self._after for start in self._starts)
            if wanted != held or (held and now - asked_at >= self._renew):
                # A request that failed may still have taken effect. The renewal is its retry.
                held, asked_at = wanted, now
                _set_protection(url, wanted)
        if held:
            _set_protection(url, False)


def _set_protection(url: str, enabled: bool) -> None:
    state = {"ProtectionEnabled": enabled} | ({"ExpiresInMinutes": EXPIRES_IN_MINUTES} if enabled else {})
    try:
        answer = urllib3.request("PUT", url, json=state, timeout=5, retries=False).json()
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        answer = str(error)
    match answer:
        case {"protection": _}:
            logger.info("Scale-in protection is %s", "on" if enabled else "off")
        case _:
            logger.warning(
                "ECS did not change scale-in protection: %s. The task role needs ecs:UpdateTaskProtection.",
                answer,
            )
