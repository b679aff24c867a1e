"""Remembers how long a server has asked to be left alone."""

import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

import httpx2

from collmbo_bot.core.clock import SYSTEM_CLOCK

# The wait holds for all of a server's tools, though the limit may be one tool's.
LONGEST_SECONDS = 300


class RetryAfter:
    """A server's last Retry-After. One for each connection, so that it outlives a session."""

    def __init__(self) -> None:
        self._until = 0.0

    @property
    def seconds(self) -> float:
        """How long there is still to wait."""
        return max(0.0, self._until - time.monotonic())

    def note(self, response: httpx2.Response) -> None:
        if response.status_code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            asked = _seconds(response.headers.get("retry-after", ""))
            if asked > 0:
                self._until = max(self._until, time.monotonic() + min(asked, LONGEST_SECONDS))


def _seconds(header: str) -> float:
    """Read a Retry-After header, which is a number of seconds or a date."""
    with suppress(ValueError, OverflowError):
        return mktime_tz(date) - SYSTEM_CLOCK.now() if (date := parsedate_tz(header)) else float(header)
    return 0.0
