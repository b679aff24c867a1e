"""Schedules: turns that begin by the clock."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Job
from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.core.runs import RunOwner
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.features.schedules.store import Schedules
    from collmbo_bot.store.retention import Retention


class SchedulesFeature(StandingKind):
    name = "schedules"

    @staticmethod
    def retention() -> list[Retention]:
        from collmbo_bot.features.schedules.store import RETENTION

        return [RETENTION]

    @cached_property
    def store(self) -> Schedules:
        from collmbo_bot.features.schedules.store import Schedules

        return Schedules(self.app.database, self.app.slack.surface.name)

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.schedules.tools import ScheduleTools

        return ScheduleTools(self.agenda, self.store, self.app.slack.mentions).tools()

    def start_jobs(self) -> Iterator[Job]:
        from collmbo_bot.features.schedules.scheduler import start_scheduler

        yield start_scheduler(self.store, self.app.runner.wake)

    def run_owners(self) -> list[RunOwner]:
        from collmbo_bot.features.schedules.runs import ScheduleRuns

        return [ScheduleRuns(self.store)]
