"""Where a standing instruction speaks, and the plain posts that it makes or that tell its owner of a pause."""

from dataclasses import dataclass, replace

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.turns import Request
from collmbo_bot.locales.phrases import Phrase, packed, phrase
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


def title_of(task: str) -> str:
    """Return the start of a task, on one line."""
    line = " ".join(task.split())
    return line if len(line) <= _TITLE_LENGTH else f"{line[: _TITLE_LENGTH - 1]}…"


def plain_post(key: str, conversation: str, channel: str, owner: str, text: str) -> Request:
    """Return the turn that posts this text, as it is, at the channel's top level. The queue gives it its time."""
    post = PlainPost(text=text, wording=packed(text) if isinstance(text, Phrase) else None)
    return Request(key, conversation, channel, owner, 0, cause=post)


def alarm(place: PostTarget, owner: str, subject: str, why: str) -> Request:
    """Tells an owner that something of theirs has paused."""
    text = phrase(
        "I have paused {subject}. {why} You can resume or cancel it on my Home tab.", subject=subject, why=why
    )
    return to_owner(place, owner, text)


def to_owner(place: PostTarget, owner: str, text: str) -> Request:
    return plain_post(f"owner:{owner}:{new_id()}", f"owner:{owner}", place.dm, owner, text)
