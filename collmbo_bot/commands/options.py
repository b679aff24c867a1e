"""The options that several commands share, and how they are read."""

import re
from datetime import timedelta
from typing import Annotated

from typer import Option

from collmbo_bot.app import App
from collmbo_bot.guard.policy.hours import read_moment, timestamp
from collmbo_bot.settings import SetupError

Since = Annotated[str | None, Option(metavar="DATE", help="From this day or time, in the policy's zone.")]
Until = Annotated[str | None, Option(metavar="DATE", help="Up to this time, or the end of this day.")]
OfPerson = Annotated[str | None, Option(help="Only this member id's.")]


def time_span(app: App, since: str | None, until: str | None) -> tuple[float | None, float | None]:
    start, end = _moment(app, "--since", since), _moment(app, "--until", until)
    if start is not None and end is not None and start >= end:
        raise SetupError("--since: it is not before --until, so nothing could match.")
    return start, end


def member_id(typed: str) -> str:
    """Also in lower case, or as a mention. "you" is whoever chats in the terminal."""
    if match := re.fullmatch(r"(?:<@)?([UW][A-Z0-9]+)(?:\|[^>]*)?>?", typed.strip().upper()):
        return match[1]
    if typed == "you":
        return typed
    raise SetupError(
        f"{typed!r} is not a Slack member id, such as U012AB3CD. Take it from their profile, with Copy member ID."
    )


def _moment(app: App, option: str, given: str | None) -> float | None:
    if given is None:
        return None
    try:
        moment = read_moment(given)
        # A date alone means the whole of that day.
        whole_day = option == "--until" and len(given) <= len("2027-01-06")
        return timestamp(moment + timedelta(days=whole_day), app.policy.timezone)
    except (ValueError, OverflowError):
        raise SetupError(
            f"{option}: give a date or a time, such as 2027-01-06 or 2027-01-06T09:30."
        ) from None
