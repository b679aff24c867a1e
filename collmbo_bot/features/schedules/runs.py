"""Tells the engine what a schedule's run is to do, and counts how it ended."""

from dataclasses import dataclass

from collmbo_bot.core.causes import Run
from collmbo_bot.core.runs import SILENCE, Task
from collmbo_bot.core.surface import Declined
from collmbo_bot.core.turns import Turn
from collmbo_bot.features.schedules.schedule import FEATURE
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.locales.phrases import phrase

CANCELLED = phrase("The schedule has been cancelled, so I have stopped.")

_UNATTENDED = (
    "This is a scheduled run: the last message is a task that the person set earlier, and it is due now. "
    "Do it; nobody is there to answer questions."
)
ONE_OFF = f"If what it waits for has not ended, call check_again, and then answer {SILENCE}."


@dataclass(frozen=True)
class ScheduleRuns:
    """The RunOwner of scheduled runs."""

    schedules: Schedules
    name: str = FEATURE

    def task(self, turn: Turn, run: Run) -> Task | Declined:
        if not (schedule := self.schedules.get(run.id)):
            return Declined(CANCELLED if turn.shown else "")
        earlier = [at for at in schedule.runs if at != turn.request.at]
        if schedule.cron:
            return Task(schedule.task, _UNATTENDED, schedule.timezone, earlier)
        thread = schedule.place.source.conversation
        return Task(schedule.task, f"{_UNATTENDED} {ONE_OFF}", schedule.timezone, earlier, continues=thread)

    def heading(self, run: Run) -> str:
        return phrase("Scheduled: {title}", title=run.title)

    def ended(self, turn: Turn, run: Run, trouble: str) -> None:
        self.schedules.end_run(run.id, turn.request.key, trouble)
