"""Work that goes on while nobody types: schedules, and the feeds that people follow."""

from dataclasses import dataclass

from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request


@dataclass(frozen=True)
class PostTarget:
    """Where something was set up, and where it speaks."""

    # The message that asked for it. Its owner's rights are checked as if they sent it again.
    source: Request
    # The owner's direct messages.
    dm: str
    # It posts at the top level of this channel, or else in the source's own thread.
    channel: str | None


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


@dataclass(frozen=True)
class Feed:
    id: str
    owner: str
    place: PostTarget
    server: Server
    # The types of event to show. Empty for all.
    types: tuple[str, ...] = ()
    last_event_id: str = ""
    paused: str = ""
