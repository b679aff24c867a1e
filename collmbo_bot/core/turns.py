"""A turn is the work on one message: who asked, where, and the calls that it made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from collmbo_bot.core.assessments import Assessment
from collmbo_bot.core.attachments import Attachment
from collmbo_bot.core.causes import Cause, IncomingMessage
from collmbo_bot.core.messages import AssistantMessage
from collmbo_bot.core.records import Quote
from collmbo_bot.core.tools import BUILT_IN, RUN_CODE, Json, Outcome, Result, Server
from collmbo_bot.locales.phrases import StoredText


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    admin: bool = False
    # Ids and handles of their user groups; filled in only where a rule names a group.
    groups: frozenset[str] = frozenset()
    # The groups that were looked up, or None where nobody is in any. It holds for one leg, and is not stored.
    checked_groups: frozenset[str] | None = field(default=None, compare=False, metadata={"exclude": True})


@dataclass(frozen=True)
class Request:
    """A turn to play, as a surface or a feature hands it in."""

    # Unique within the surface, so that a duplicate event is a no-op.
    key: str
    conversation: str
    channel: str
    # None when an app or a workflow asked.
    requester: str | None
    # When it was posted, in seconds since the epoch.
    at: float
    # Whatever else the surface needs in order to read the conversation and to reply.
    origin: Json = field(default_factory=dict)
    # What its age counts from, if not from `at`: a run's due time, or the last click on its card or Retry.
    attended_at: float | None = field(default=None, compare=False)
    cause: Cause = field(default_factory=IncomingMessage)


def time_after(last: float, now: float) -> float:
    """The time to give a conversation's next request: `now`, unless the clock has gone back since the last."""
    return max(now, last + 0.0001)


class Admission(StrEnum):
    """What became of a request that was handed in."""

    ACCEPTED = "accepted"
    # Accepted, and it waits for its author's running turn to give way. The surface should acknowledge it.
    STEERING = "steering"
    # Accepted, but the turns at work are stuck and leave it no place. The surface should say so.
    QUEUED = "queued"
    DUPLICATE = "duplicate"
    # Past the backlog. The surface should say so, and then dismiss it.
    BUSY = "busy"


# In a turn's memo, and kept when the turn ends: the finished messages, if a claim has ever been interrupted.
FINISHED = "finished"


class Fence(Protocol):
    """Lets a surface write for a turn only while its claim holds the lease."""

    @property
    def confirmed_at(self) -> float:
        """The monotonic time at which the lease was last known to be held. A later write may have been late."""

    def check(self) -> None:
        """Raise LeaseLost if the turn has passed to another claim. Asks the store only if a renewal is overdue."""

    def await_successor(self) -> Json | None:
        """Wait until another claim has ended this leg and none is at work. Returns the memo's FINISHED, if any."""


class _NoFence:
    """For messages that no other claim will write."""

    confirmed_at = 0.0

    def check(self) -> None:
        pass

    def await_successor(self) -> None:
        return None


NO_FENCE: Fence = _NoFence()


@dataclass(frozen=True)
class Turn:
    """A claimed turn. It runs in legs: each ends when the turn parks or is over."""

    id: str
    request: Request
    # Counts claims. A write to the store under an older one is refused.
    lease: int = 1
    # Counts the claims within this leg.
    attempt: int = 1
    # How many legs came before this one.
    leg: int = 0
    # The card that the last leg ended with.
    card: str | None = None
    # Someone pressed Stop.
    stopped: bool = False
    # Where the limit on rounds counts from. Continue and Retry move it.
    first_round: int = 0
    # How many rounds the earlier legs showed.
    shown: int = 0
    # What the surface last saved with `remember`.
    memo: Json = field(default_factory=dict)
    fence: Fence = field(default=NO_FENCE, compare=False, repr=False)

    @property
    def interrupted(self) -> bool:
        """The last claim ended in a crash or a hand-over, so part of this leg may be on show already."""
        return self.attempt > 1


@dataclass(frozen=True)
class Post:
    """One message of the conversation, as a person would read it now."""

    # For a message that began a turn: its Request's key and time. The key of a run's post is its turn's id.
    key: str
    at: float
    author: str
    text: str
    # The bot wrote it.
    mine: bool = False
    attachments: tuple[Attachment, ...] = ()
    # Nobody but the requester can read it.
    private: bool = False
    # Its author's id, if that is a person.
    person: str | None = None
    # An app wrote it, or someone who may not use the bot.
    outside: bool = False
    # What its author typed, where `text` has more: a forwarded message, a link's preview or a file's title.
    typed: str | None = None
    # Its author's, so that it reads the same whoever asks next. Without a time zone, both are the requester's.
    timezone: str | None = None
    locale: str = ""

    @property
    def own_text(self) -> str:
        return self.text if self.typed is None else self.typed


@dataclass(frozen=True)
class PromptText:
    """Text that a feature adds to the system prompt, and where it came from.

    It never counts as the asker's words, so it supplies no address.
    """

    text: str
    # It may hold words from a file, a tool or an app, which could steer the model.
    outside: bool
    # Whose private data it holds. It is then left out wherever others read.
    sources: tuple[Server, ...] = ()
    # If set, it goes among the messages at this time instead, which leaves the start of a cached prompt as it is.
    at: float | None = None
    # The text is stored with the turn's prompt, except for these pieces of it.
    quotes: tuple[Quote, ...] = ()


@dataclass(frozen=True)
class TurnContext:
    """Where a turn takes place."""

    # Oldest first, the turn's own message among them.
    posts: Sequence[Post]
    requester: Person | None
    tools_allowed: bool = True
    # Turns before this time are no part of the context.
    since: float = 0.0
    # For the system prompt: what the model should know about this surface.
    notes: str = ""
    # Nobody but the requester reads here. Elsewhere, a call of a private tool moves the turn.
    private: bool = False
    # What could not be checked about the requester, who therefore has no tools.
    doubt: str = ""
    # A conversation that this one branched from, and when: its turns up to then are context too.
    branched_from: tuple[str, float] | None = None
    # Nobody typed this request, so no grant applies to its writes.
    unattended: bool = False
    # The requester's, as an IANA name.
    timezone: str = "UTC"
    # The language of their app, such as ja-JP, if it is known.
    locale: str = ""
    # What this place has in place of the bot's own prompt, model, servers and skills.
    prompt: str | None = None
    model: str | None = None
    servers: frozenset[str] | None = None
    skills: frozenset[str] | None = None
    # What {bot_user_id} in a prompt stands for.
    bot_user_id: str = "collmbo"
    # What the features add to the system prompt.
    additions: Sequence[PromptText] = ()
    # The ids of the requester's earlier cards that still stand, which the model may withdraw.
    open_cards: Sequence[str] = ()

    @property
    def quotes(self) -> list[Quote]:
        return [quote for each in self.additions for quote in each.quotes]

    @property
    def has_files(self) -> bool:
        return any(post.attachments for post in self.posts)


@dataclass(frozen=True)
class Mark:
    """Tells an approver that a value of a call is not the asker's, and where it came from."""

    # The names and positions that lead to the value, such as ("to", 1).
    path: tuple[str | int, ...]
    # A whole sentence, which names the argument.
    text: StoredText


@dataclass(frozen=True)
class Edit:
    """A person's change to a call's arguments, made on its card."""

    editor: str
    # Only the arguments that differ. One that was added or taken out is in just one of the two.
    before: Json
    after: Json


@dataclass(frozen=True)
class Call:
    """One use of a tool."""

    id: str
    # None when the model named a tool that does not exist.
    server: Server | None
    tool: str
    arguments: Json
    read_only: bool = True
    # Its intent is on record, so it may have been sent.
    sent: bool = False
    result: Result | None = None
    # When the model proposed it.
    at: float = 0.0
    # Above that of every call that the model had seen by then. The calls of a round share it.
    sequence: int = 0
    # As its tool was.
    private: bool = False
    contained: bool = False
    fingerprint: str | None = None
    # What tells it from its round's other writes of the same tool.
    label: str = ""
    # The ids of the calls in doubt that a person was warned of when they approved this one.
    despite: tuple[str, ...] = ()
    # Oldest first. `arguments` are as the last one left them.
    edits: tuple[Edit, ...] = ()
    # Only on a card's copy, so that any process can word the card: who asked, and the call's reasons, packed.
    asker: str | None = field(default=None, compare=False)
    wordings: Json = field(default_factory=dict, compare=False)
    # Also only there: the id of the approved card that no longer holds, if this one asks again.
    replaces_card: str | None = field(default=None, compare=False)
    # And only there: its values that the asker did not say, and what "Allow in this thread" would cover.
    marks: tuple[Mark, ...] = field(default=(), compare=False)
    grant_covers: StoredText = field(default="", compare=False)
    # Likewise: as its tool had them, for the form that edits it; and whether it was asked for in private.
    schema: Json = field(default_factory=dict, compare=False)
    key_parameter: str | None = field(default=None, compare=False)
    in_private: bool = field(default=False, compare=False)
    # What the policy found when it last judged the call: for its card, or as it was sent or refused.
    assessment: Assessment | None = field(default=None, compare=False)
    # The id of the call that made this one, if the model did not make it itself.
    parent: str | None = None

    @property
    def code(self) -> str:
        """The code that it runs, if any."""
        return str(self.arguments.get("code", "")) if (self.server, self.tool) == (BUILT_IN, RUN_CODE) else ""

    @property
    def in_doubt(self) -> bool:
        """Whether it is a write that left and has not been seen to succeed. An error can follow a fill."""
        return self.sent and (self.result is None or self.result.outcome not in (Outcome.OK, Outcome.UNSENT))

    def follows(self, other: "Call") -> bool:
        """Whether the model may have seen the other call when it proposed this one."""
        # Calls that format 1 stored have no sequence, so only their times can order them.
        return self.sequence > other.sequence if self.sequence else self.at > other.at


@dataclass(frozen=True)
class Round:
    """One answer of the model, and a call for each of its requests."""

    number: int
    message: AssistantMessage
    calls: tuple[Call, ...] = ()
    cut_short: bool = False
    # The calls that its calls have made, all ended. The guard knows of them, and the model does not.
    nested: tuple[Call, ...] = ()


@dataclass(frozen=True)
class PastTurn:
    """Another turn of the conversation, and what it has done so far."""

    id: str
    key: str
    at: float
    requester: str | None
    # It may have a card pending.
    under_way: bool
    rounds: tuple[Round, ...]
    # It belongs to the conversation that this one branched from.
    in_trunk: bool = False
