"""A schedule, and the turn that it starts when it is due."""

from dataclasses import dataclass, replace

from collmbo_bot.core.causes import ScheduledRun
from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.timing import in_words, local, next_time
from collmbo_bot.features.standing.instruction import TaskInstruction
from collmbo_bot.locales.phrases import phrase

FEATURE = "schedule"


@dataclass(frozen=True)
class Schedule(TaskInstruction):
    # None for a one-off.
    cron: str | None
    # None while a one-off runs, and once it is over.
    next_at: float | None
    # When the last few runs began, oldest first.
    runs: tuple[float, ...] = ()

    @property
    def when(self) -> str:
        timing = in_words(self.cron) if self.cron else phrase("Once")
        when = phrase("{timing} ({zone}).", timing=timing, zone=self.timezone)
        if self.next_at is None:
            return when
        return phrase("{when} Next: {time}.", when=when, time=local(self.next_at, self.timezone))

    @property
    def subject(self) -> str:
        return phrase("your schedule “{title}”", title=self.title)

    def time_after(self, now: float) -> float | None:
        """Return when it repeats next. Counting from now folds all the firings that were missed into one."""
        return next_time(self.cron, self.timezone, now) if self.cron else None

    def request(self, now: float) -> Request:
        """Return the turn of the firing that is due."""
        place = self.place
        conversation = f"schedule:{self.id}" if self.cron else place.source.conversation
        key, notify = f"schedule:{self.id}:{self.next_at}", tuple(dict.fromkeys([self.owner, *place.notify]))
        run = ScheduledRun(
            feature=FEATURE, id=self.id, title=self.title, dm=place.dm, channel=place.channel, notify=notify
        )
        return replace(
            place.source, key=key, conversation=conversation, at=now, attended_at=self.next_at, cause=run
        )
