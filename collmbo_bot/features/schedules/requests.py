"""The turns that nobody typed: a schedule's runs, and plain posts such as a feed's events."""

import time
from dataclasses import replace

from collmbo_bot.core.causes import PlainPost, ScheduledRun
from collmbo_bot.core.schedules import PostTarget, Schedule
from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.timing import next_time
from collmbo_bot.locales.phrases import Phrase, packed, phrase

FEATURE = "schedule"
# A run sees so many of the runs before it.
REMEMBERED_RUNS = 3
_TITLE_LENGTH = 120


def plain_post(key: str, conversation: str, channel: str, owner: str, text: str) -> Request:
    """Return the turn that posts this text, as it is, at the channel's top level."""
    post = PlainPost(text=text, wording=packed(text) if isinstance(text, Phrase) else None)
    return Request(key, conversation, channel, owner, time.time(), cause=post)


def firing(schedule: Schedule) -> tuple[Request, Schedule]:
    """The turn of a schedule that is due, and the schedule after it."""
    now, place = time.time(), schedule.place
    conversation = f"schedule:{schedule.id}" if schedule.cron else place.source.conversation
    key = f"schedule:{schedule.id}:{schedule.next_at}"
    run = ScheduledRun(
        feature=FEATURE, id=schedule.id, title=title(schedule), dm=place.dm, channel=place.channel
    )
    request = replace(
        place.source, key=key, conversation=conversation, at=now, attended_at=schedule.next_at, cause=run
    )
    # Counting from now folds all the firings that were missed into this one.
    next_at = next_time(schedule.cron, schedule.timezone, now) if schedule.cron else None
    return request, replace(schedule, next_at=next_at, runs=schedule.runs[-REMEMBERED_RUNS:])


def alarm(place: PostTarget, owner: str, subject: str, why: str) -> Request:
    """Tells an owner that something of theirs has paused."""
    text = phrase(
        "I have paused {subject}. {why} You can resume or cancel it on my Home tab.", subject=subject, why=why
    )
    return to_owner(place, owner, text)


def to_owner(place: PostTarget, owner: str, text: str) -> Request:
    return plain_post(f"owner:{owner}:{time.time_ns()}", f"owner:{owner}", place.dm, owner, text)


def title(schedule: Schedule) -> str:
    line = " ".join(schedule.task.split())
    return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"
