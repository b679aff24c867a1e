"""What a turn tells its surface. The surface only renders."""

from dataclasses import dataclass

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.turns import Call, Request


@dataclass(frozen=True)
class CallStarted:
    call: Call


@dataclass(frozen=True)
class Progress:
    """How a running call is getting on. Comes when the server reports, and every few seconds in any case."""

    call: Call
    elapsed: float
    message: str = ""
    fraction: float | None = None


@dataclass(frozen=True)
class CallFinished:
    """A call has ended. `call.result` is set. A call that was never sent finishes without having started."""

    call: Call


@dataclass(frozen=True)
class NeedsInput:
    """A running call waits for the requester. The answer goes to `TurnService.answer`."""

    call: Call
    question_id: str
    question: Question


@dataclass(frozen=True)
class Answered:
    """The question is closed: answered, or lapsed as "cancel"."""

    question_id: str
    answer: Answer


@dataclass(frozen=True)
class NeedsApproval:
    """The last event of its leg: the turn parks. Decisions go to `TurnService.vote`."""

    approval: Approval


@dataclass(frozen=True)
class Decided:
    """The first event of the leg after a card. If the card was withdrawn, it is the only one."""

    approval: Approval


@dataclass(frozen=True)
class Notice:
    """Plain words from the bot itself, not the model: a failure, a limit, a warning."""

    text: str


@dataclass(frozen=True)
class Moved:
    """The last event of its leg: the turn goes on in private, as `request`. Leave a pointer."""

    request: Request


@dataclass(frozen=True)
class Resumable:
    """The last event of its leg: the turn failed or met the limit on rounds. `TurnService.resume` takes it up again."""

    turn_id: str
    leg: int
    failed: bool


Event = (
    Text
    | Retracted
    | CallStarted
    | Progress
    | CallFinished
    | NeedsInput
    | Answered
    | NeedsApproval
    | Decided
    | Notice
    | Moved
    | Resumable
)
