"""A schedule, and how a list shows it."""

from dataclasses import dataclass

from collmbo_bot.features.schedules.timing import in_words, local
from collmbo_bot.features.standing.agenda import Item
from collmbo_bot.features.standing.posts import PostTarget, title_of
from collmbo_bot.locales.phrases import phrase


@dataclass(frozen=True)
class Schedule:
    id: str
    owner: str
    place: PostTarget
    task: str
    timezone: str
    # None for a one-off.
    cron: str | None
    # None while a one-off runs, and once it is over.
    next_at: float | None
    # Why it is paused, if it is.
    paused: str = ""
    # When the last few runs began, oldest first.
    runs: tuple[float, ...] = ()


def title(schedule: Schedule) -> str:
    return title_of(schedule.task)


def as_item(schedule: Schedule) -> Item:
    timing = in_words(schedule.cron) if schedule.cron else phrase("Once")
    when = phrase("{timing} ({zone}).", timing=timing, zone=schedule.timezone)
    if schedule.next_at is not None:
        when = phrase("{when} Next: {time}.", when=when, time=local(schedule.next_at, schedule.timezone))
    return Item(schedule.id, schedule.owner, title(schedule), when, schedule.place, schedule.paused)
