"""The wall clock. `App` has one, and the database carries it to the parts that store or judge a time.

Durations and time-outs use `time.monotonic` instead, and order comes from the store.
"""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> float:
        """Return the seconds since the epoch."""
        return time.time()  # noqa: TID251

    def utc(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC)


# Read directly only for a time that is shown, or compared with another machine's, such as Slack's or a Retry-After.
SYSTEM_CLOCK = Clock()
