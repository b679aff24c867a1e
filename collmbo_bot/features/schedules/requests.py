"""The turns that nobody typed: a schedule's runs, and plain posts such as a feed's events."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from collmbo_bot.core.schedules import PostTarget, Schedule
from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.timing import next_time
from collmbo_bot.locales.phrases import Phrase, packed, phrase

# A run sees so many of the runs before it.
REMEMBERED_RUNS = 3
_TITLE_LENGTH = 120


@dataclass(frozen=True)
class Run:
    """Rides in the request's origin, beside what the surface stored for the message that set it up."""

    schedule: str
    title: str
    dm: str
    # None for the thread in which it was set up.
    channel: str | None

    @classmethod
    def of(cls, request: Request) -> Self | None:
        return cls(**request.origin["run"]) if "run" in request.origin else None

    @property
    def private(self) -> bool:
        return self.channel == self.dm

    def within(self, request: Request) -> Request:
        return replace(request, origin=request.origin | {"run": asdict(self)})


@dataclass(frozen=True)
class Bulletin:
    """Words to post as they are. Being a turn gets them delivered once, and in order."""

    channel: str
    text: str
    # The text, packed, if it holds words of ours.
    wording: Any = None

    @classmethod
    def of(cls, request: Request) -> Self | None:
        return cls(**request.origin["bulletin"]) if "bulletin" in request.origin else None

    def request(self, key: str, conversation: str, owner: str) -> Request:
        stored = {"channel": self.channel, "text": self.text}
        if isinstance(self.text, Phrase):
            stored["wording"] = packed(self.text)
        return Request(key, conversation, self.channel, owner, time.time(), {"bulletin": stored})


def firing(schedule: Schedule) -> tuple[Request, Schedule]:
    """The turn of a schedule that is due, and the schedule after it."""
    now, place = time.time(), schedule.place
    conversation = f"schedule:{schedule.id}" if schedule.cron else place.source.conversation
    key = f"schedule:{schedule.id}:{schedule.next_at}"
    run = Run(schedule.id, title(schedule), place.dm, place.channel)
    request = run.within(
        replace(place.source, key=key, conversation=conversation, at=now, attended_at=schedule.next_at)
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
    return Bulletin(place.dm, text).request(f"owner:{owner}:{time.time_ns()}", f"owner:{owner}", owner)


def title(schedule: Schedule) -> str:
    line = " ".join(schedule.task.split())
    return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"
