"""Clocks for a test to hand to the app or the database."""

import time
from dataclasses import dataclass

from collmbo_bot.core.clock import Clock


@dataclass
class FixedClock(Clock):
    """Stands still until the test changes `at`."""

    at: float

    def now(self):
        return self.at


@dataclass
class ShiftedClock(Clock):
    """Runs so many seconds ahead of the real time."""

    seconds: float = 0

    def shift(self, seconds):
        self.seconds = seconds

    def now(self):
        return time.time() + self.seconds
