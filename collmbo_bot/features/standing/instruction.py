"""A standing instruction, where it speaks, and the plain posts that it makes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.turns import Request
from collmbo_bot.locales.phrases import Phrase, packed
from collmbo_bot.store.tables import new_id

_TITLE_LENGTH = 120


@dataclass(frozen=True)
class PostTarget:
    """Where something was set up, and where it speaks."""

    # The message that asked for it. Its owner's rights are checked as if they sent it again.
    source: Request
    # The owner's direct messages.
    dm: str
    # It posts at the top level of this channel, or else in the source's own thread.
    channel: str | None
    # The ids of the people whom its posts mention, besides its owner.
    notify: tuple[str, ...] = ()

    def without(self, person: str) -> "PostTarget":
        """Return it with this person no longer mentioned."""
        return replace(self, notify=tuple(each for each in self.notify if each != person))


@dataclass(frozen=True)
class Instruction(ABC):
    """Something that a person has set up, and that goes on while nobody types."""

    id: str
    owner: str
    place: PostTarget
    # Why it is paused, if it is.
    paused: str = field(default="", kw_only=True)

    @property
    @abstractmethod
    def title(self) -> str:
        """What it does, on one line."""

    @property
    @abstractmethod
    def when(self) -> str:
        """When it does that, as a sentence."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """The words that complete "I have paused"."""

    def is_in(self, channel: str) -> bool:
        """Whether it was set up there, and has not moved into private."""
        source = self.place.source
        return (
            source.channel == channel
            and source.conversation.startswith(channel)
            and self.place.channel in (None, channel)
        )

    def to_owner(self, text: str) -> Request:
        """Return the turn that tells its owner this in a direct message."""
        conversation = f"owner:{self.owner}"
        return plain_post(f"{conversation}:{new_id()}", conversation, self.place.dm, self.owner, text)


@dataclass(frozen=True)
class TaskInstruction(Instruction):
    """An instruction whose runs give the model a task."""

    task: str
    timezone: str

    @property
    def title(self) -> str:
        line = " ".join(self.task.split())
        return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"


def plain_post(key: str, conversation: str, channel: str, owner: str, text: str) -> Request:
    """Return the turn that posts this text, as it is, at the channel's top level. The queue gives it its time."""
    post = PlainPost(text=text, wording=packed(text) if isinstance(text, Phrase) else None)
    return Request(key, conversation, channel, owner, 0, cause=post)
