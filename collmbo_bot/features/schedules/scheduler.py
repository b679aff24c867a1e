"""Fires the schedules that are due. While none is, it costs one indexed query a second."""

from collections.abc import Callable

from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.features.schedules.requests import firing
from collmbo_bot.features.schedules.store import Schedules

# A thousand schedules at 08:00 must leave room for the people who are typing.
RUNS_AT_ONCE = 40
TICK_SECONDS = 1.0


def start_scheduler(schedules: Schedules, wake: Callable[[], None]) -> Ticker:
    def tick() -> None:
        if schedules.fire(firing, RUNS_AT_ONCE):
            wake()

    return Ticker(tick, TICK_SECONDS)
