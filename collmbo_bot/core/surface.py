"""The seam between the engine and the places where people talk to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from collmbo_bot.core.approvals import Approval, Vote
from collmbo_bot.core.events import Event
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Admission, Call, Person, Post, Request, Turn, TurnContext


class Reply(Protocol):
    """Renders one leg of a turn. An interrupted leg's events come again, from its start."""

    def begin(self, turn_context: TurnContext) -> None:
        """The model is about to be asked. Not called for a turn that is declined."""

    def show(self, event: Event) -> None:
        """Never waits for the network."""

    def finish(self) -> None:
        """The leg is over. Returns once all of it has been delivered, or never can be. May raise Undelivered."""

    def abandon(self) -> None:
        """Another claim will take over this leg: send nothing more."""


@dataclass(frozen=True)
class Declined:
    """The request is denied, or needs no answer from the model. It gets only this notice, if there is one."""

    notice: str = ""


@dataclass(frozen=True)
class Allowed:
    # The requester, and what holds in this place. It has no posts yet.
    turn_context: TurnContext


@dataclass(frozen=True)
class Unavailable:
    """The requester cannot be checked just now. That is no denial: a later try may succeed."""

    reason: str
    # What to tell someone who is waiting for an answer, if anything.
    notice: str = ""
    # With no tools, if enough is known to let them chat meanwhile.
    limited: TurnContext | None = None


Authorization = Allowed | Declined | Unavailable


@dataclass(frozen=True)
class History:
    """A conversation as it stands now. The fields are those of TurnContext."""

    posts: Sequence[Post]
    since: float = 0.0
    branched_from: tuple[str, float] | None = None
    notes: str = ""


class Surface(Protocol):
    """A place where people talk to the bot. It says who may ask, what has been said, and shows the answer."""

    @property
    def name(self) -> str: ...

    def authorize(self, request: Request, *, again: bool = False, unattended: bool = False) -> Authorization:
        """Check whether the requester may use the bot where the request comes from. Reads and posts no message.

        `again`: the request is from earlier, so rely on little that is remembered.
        `unattended`: as `again`, and the requester must also still be able to see what is posted there.
        """

    def history(self, turn: Turn) -> History | Declined:
        """Read the conversation of the turn's origin. Declined if that shows its message to need no answer."""

    def likely_history(self, turn: Turn) -> History | None:
        """Guess what `history` will return for a new message, where that would have to wait for a read."""

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        """Does no I/O yet. `remember` stores `turn.memo` for later claims; any thread may call it.

        It raises LeaseLost if the turn has passed to another claim, and never for another reason.
        """

    def make_private(self, turn: Turn) -> Request:
        """Open a place that only the requester can read, for a turn whose context is not private.

        Returns the turn's request with that conversation and origin. After a crash it is called again.
        """


class Undelivered(Exception):
    """The surface has long been failing. The leg is to be played again later."""


class LeaseLost(Exception):
    """The turn is no longer this claim's to work on."""


@dataclass(frozen=True)
class OpenQuestion:
    question: Question
    server: str
    requester: str | None


class TurnService(Protocol):
    """Where a surface hands in messages and decisions. Each method may raise StoreError."""

    def submit(self, request: Request) -> Admission:
        """The message is stored by the time this returns."""

    def dismiss(self, request: Request) -> None:
        """The surface has dealt with a message that found the bot busy. Without this, a later process does."""

    def knows(self, conversation: str, *, unfinished: bool = False) -> bool:
        """Whether the conversation has a stored turn, or one that is `unfinished`."""

    def requests_since(self, conversation: str, at: float) -> list[Request]:
        """Return the conversation's stored requests from that time on."""

    def moved_answer(self, turn_id: str, person: str) -> tuple[str, str] | None:
        """The last words of this person's turn in a private thread, and the conversation that it came from."""

    def approval(self, approval_id: str) -> Approval | None: ...

    def vote(
        self, approval_id: str, person: Person, *, approve: bool, reason: str = ""
    ) -> tuple[Vote, Approval | None]:
        """What became of the vote, and the approval as it now stands. `reason` is for a denial."""

    def edit(self, approval_id: str, person: Person, call: Call, arguments: Json) -> Vote:
        """Give one of the card's calls these arguments, which closes the card. Raises InvalidEdit."""

    def question(self, question_id: str) -> OpenQuestion | None:
        """None once it is closed."""

    def answer(self, question_id: str, person: str, answer: Answer) -> bool:
        """False if the question is closed, or is not this person's."""

    def signed_in(self, person: Person, identity: str) -> None:
        """Resume this person's turns that wait for a sign-in to the server."""

    def awaiting(self, person: Person) -> list[Approval]:
        """The pending cards that this person asked for or may approve."""

    def stop(self, conversation: str, person: Person) -> int:
        """Stop this person's unfinished turns there; an admin stops anyone's. Returns how many."""

    def stop_once(self, request: Request, conversations: Sequence[str], person: Person) -> bool:
        """Act on a message that says stop, in the first of the conversations that has something to stop.

        False if none has, and the message is new. Delivered again, to any process, it does nothing.
        """

    def resume(self, turn_id: str, leg: int, person: Person) -> Vote:
        """Retry or Continue, for the person who asked. A second click comes too late."""
