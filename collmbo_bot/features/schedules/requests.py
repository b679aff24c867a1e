"""Turns a schedule that is due into a request."""

from dataclasses import replace

from collmbo_bot.core.causes import ScheduledRun
from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.schedule import Schedule, title
from collmbo_bot.features.schedules.timing import next_time

FEATURE = "schedule"
# A run sees so many of the runs before it.
REMEMBERED_RUNS = 3


def firing(schedule: Schedule, now: float) -> tuple[Request, Schedule]:
    """The turn of a schedule that is due, and the schedule after it."""
    place = schedule.place
    conversation = f"schedule:{schedule.id}" if schedule.cron else place.source.conversation
    key = f"schedule:{schedule.id}:{schedule.next_at}"
    run = ScheduledRun(
        feature=FEATURE,
        id=schedule.id,
        title=title(schedule),
        dm=place.dm,
        channel=place.channel,
        notify=tuple(dict.fromkeys([schedule.owner, *place.notify])),
    )
    request = replace(
        place.source, key=key, conversation=conversation, at=now, attended_at=schedule.next_at, cause=run
    )
    # Counting from now folds all the firings that were missed into this one.
    next_at = next_time(schedule.cron, schedule.timezone, now) if schedule.cron else None
    return request, replace(schedule, next_at=next_at, runs=schedule.runs[-REMEMBERED_RUNS:])
