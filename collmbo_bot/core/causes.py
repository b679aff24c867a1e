"""What started a turn. It is stored with the turn, so a new field needs a default."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class IncomingMessage:
    """A person or an app wrote to the bot. The request's origin says where."""

    kind: Literal["message"] = "message"
    # It found the backlog full. Whoever claims the turn has only that to say.
    refused: bool = False
    # It does not call on the bot, which hears all that is said there. So the model may stay silent.
    optional: bool = False
    # Its author's running turn gave way to it, and it goes on with that turn's work.
    steers: bool = False
    # Its turn has ended, and the model had no chance to act on it. It may have said "cancel that".
    unanswered: bool = False


@dataclass(frozen=True, kw_only=True)
class Run:
    """Nobody typed this turn. It carries out a standing instruction, with the rights of the requester who owns it."""

    # The name of the RunOwner that keeps the instruction, and the instruction's id there.
    feature: str
    id: str
    title: str
    # The requester's direct messages.
    dm: str
    # It posts at the top level of this channel, or else in the thread of the request's origin.
    channel: str | None
    # The ids of the people whom its post mentions, unless that is in a direct message.
    notify: tuple[str, ...] = ()

    @property
    def private(self) -> bool:
        return self.channel == self.dm


@dataclass(frozen=True, kw_only=True)
class ScheduledRun(Run):
    """The instruction's time has come."""

    kind: Literal["scheduled"] = "scheduled"


@dataclass(frozen=True, kw_only=True)
class EventRun(Run):
    """Something has happened that the instruction waits for."""

    kind: Literal["event"] = "event"
    # Who or what reported it, and in which words. The model reads them as an app's post: as data.
    source: str
    text: str
    # The event is a post that mentions the bot, and this run is its answer.
    mentioned: bool = False


@dataclass(frozen=True, kw_only=True)
class PlainPost:
    """Words to post in the request's channel, with no model. Being a turn gets them there once, and in order."""

    kind: Literal["post"] = "post"
    text: str
    # The text, packed, if it holds words of ours.
    wording: Any = None
    # None for the channel's top level.
    thread: str | None = None
    # The text is a private answer, in Markdown, which the requester shares under their own name.
    shared: bool = False
    # The text is Markdown that the model wrote, and the requester approved for posting under their name.
    on_behalf: bool = False
    # The ids of the people whom it mentions.
    notify: tuple[str, ...] = ()


Cause = IncomingMessage | ScheduledRun | EventRun | PlainPost
