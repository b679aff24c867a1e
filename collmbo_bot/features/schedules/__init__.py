"""Schedules: turns that begin by the clock."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.core.runs import RunOwner
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.features.schedules.store import Schedules
    from collmbo_bot.slack.live.samples import Samples

# While no schedule is due, a tick costs one indexed query.
TICK_SECONDS = 1.0
# A thousand schedules at 08:00 must leave room for the people who are typing.
RUNS_AT_ONCE = 40


class SchedulesFeature(StandingKind):
    name = "schedules"
    has_tables = True

    @cached_property
    def store(self) -> Schedules:
        from collmbo_bot.features.schedules.store import Schedules

        return Schedules(self.app.database, self.app.slack.surface.name)

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.schedules.tools import ScheduleTools

        return ScheduleTools(self.agenda, self.store, self.app.slack.mentions).tools()

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.features.schedules.schedule import Schedule
        from collmbo_bot.features.standing.slack import samples

        daily = partial(Schedule, task="A task", timezone="UTC", cron="0 8 * * *", next_at=None)
        return samples(cls.name, user, channel, daily)

    def start_jobs(self) -> None:
        from collmbo_bot.engine.ticker import Ticker

        def tick() -> None:
            if self.store.fire(RUNS_AT_ONCE):
                self.app.runner.wake()

        self.app.jobs.callback(Ticker(tick, TICK_SECONDS).stop)

    def run_owners(self) -> list[RunOwner]:
        from collmbo_bot.features.schedules.runs import ScheduleRuns

        return [ScheduleRuns(self.store)]
