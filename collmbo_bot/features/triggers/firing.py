"""Turns an event into a request, and decides when a trigger has fired too often."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from collmbo_bot.core.causes import EventRun
from collmbo_bot.core.turns import Request
from collmbo_bot.features.triggers.trigger import AppPost, Trigger
from collmbo_bot.locales.phrases import phrase

FEATURE = "trigger"
EVENT_CHARACTERS = 8_000
HOUR, DAY = 3600, 86400
RUNS_PER_HOUR = 30
RUNS_PER_DAY = 200
# An app that answers each answer makes a loop within one thread.
RUNS_PER_THREAD = 5
THREAD_SECONDS = 300

_LOOP = phrase("It and the app seem to be answering each other in one thread.")


class Firing(NamedTuple):
    at: float
    conversation: str


def run_request(
    trigger: Trigger,
    key: str,
    source: str,
    text: str,
    under: Request | None = None,
    *,
    mentioned: bool = False,
) -> Request:
    """Return the turn for an event. It answers in the thread of `under`, or else at the top level."""
    if (more := len(text) - EVENT_CHARACTERS) > 0:
        text = f"{text[:EVENT_CHARACTERS]}\n[{more:,} more characters are left out.]"
    place = trigger.place
    run = EventRun(
        feature=FEATURE,
        id=trigger.id,
        title=trigger.title,
        dm=place.dm,
        channel=None if under else place.channel,
        notify=() if under else (trigger.owner,),
        mentioned=mentioned,
        source=source,
        text=text,
    )
    request = under or replace(place.source, conversation=f"{FEATURE}:{trigger.id}")
    # The queue gives it its time.
    return replace(request, key=key, requester=trigger.owner, at=0, attended_at=None, cause=run)


def excess(trigger: Trigger, earlier: Sequence[Firing], new: Firing) -> str:
    """Return why the trigger must pause instead of firing again, or "". `earlier` are those of the last day."""
    recent = [each for each in earlier if each.at > new.at - HOUR]
    if len(recent) >= RUNS_PER_HOUR or len(earlier) >= RUNS_PER_DAY:
        return phrase(
            "It fired more than {hourly} times in an hour or {daily} in a day. That is a flood, or a loop in "
            "which a run causes the next event.",
            hourly=RUNS_PER_HOUR,
            daily=RUNS_PER_DAY,
        )
    if not (isinstance(trigger.source, AppPost) and trigger.answers_in_thread):
        return ""
    here = sum(each.conversation == new.conversation and each.at > new.at - THREAD_SECONDS for each in recent)
    return _LOOP if here >= RUNS_PER_THREAD else ""
