"""The reply to a run, or to a message that did not call on the bot. It shows nothing until something must be seen."""

from collections.abc import Callable

from collmbo_bot.core.approvals import Decision
from collmbo_bot.core.events import (
    CallFinished,
    CallStarted,
    Decided,
    Event,
    Moved,
    NeedsApproval,
    Notice,
    Progress,
    Resumable,
)
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.runs import SILENCE, silent_ending
from collmbo_bot.core.surface import Reply
from collmbo_bot.core.tools import BUILT_IN, Outcome
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.locales.phrases import phrase

MOVED = Notice(phrase("This goes on in a direct message, because it uses a personal account."))
UNFINISHED = phrase(
    "Its last run could not finish: see what it posted, and check that you and I are still in its channel."
)
UNAPPROVED = phrase("Nobody approved what its last run asked for.")
NO_TOOL_WORKED = phrase("Every tool call of its last run failed.")

_FAILURES = {Outcome.FAILED, Outcome.UNSENT, Outcome.UNKNOWN, Outcome.BLOCKED}


class QuietReply:
    """A reply that holds its events back until there is something that a person must see."""

    def __init__(
        self, reply: Reply, heading: Notice | None = None, ended: Callable[[str], None] | None = None
    ) -> None:
        """Only a run has `ended`. It gets the trouble, or "" if none. It is not called while the run goes on."""
        self._reply, self._ended = reply, ended
        self._held: list[Event] = [heading] if heading else []
        self._events: list[Event] = []
        self._text = ""
        self._answered = self._open = self._abandoned = False

    def begin(self, turn_context: TurnContext) -> None:
        self._reply.begin(turn_context)

    def show(self, event: Event) -> None:
        match event:
            case Text(delta):
                self._text += delta
            case Retracted(length):
                self._text = self._text[: max(0, len(self._text) - length)]
            case Progress():
                if self._open:
                    self._reply.show(event)
            case _:
                self._end_text(answer=not isinstance(event, CallStarted | CallFinished | Moved))
                self._events.append(event)
                self._pass_on(event)

    def finish(self) -> None:
        self._end_text(answer=True)
        if not (self._ended or self._answered) and any(isinstance(each, Notice) for each in self._held):
            self._release()
        self._reply.finish()
        goes_on = self._abandoned or any(isinstance(each, NeedsApproval | Moved) for each in self._events)
        if self._ended and not goes_on:
            self._ended(self._trouble())

    def abandon(self) -> None:
        self._abandoned = True
        self._reply.abandon()

    def _pass_on(self, event: Event) -> None:
        match event:
            case CallStarted(call) | CallFinished(call):
                refused = call.result is not None and call.result.outcome is Outcome.REFUSED
                self._add(event, worth_a_post=refused or not call.read_only)
            case Notice() if not self._ended:
                # Such as that a file could not be read. That matters only if the message was for the bot.
                self._add(event, worth_a_post=False)
            case Moved() if self._ended:
                if self._open:
                    self._reply.show(MOVED)
            case Resumable() if self._ended:
                pass  # No Retry button: that run could overlap the next.
            case _:
                self._add(event, worth_a_post=True)

    def _end_text(self, *, answer: bool) -> None:
        text, self._text = self._text, ""
        if not text.strip():
            return
        self._answered |= answer
        if not silent_ending(text):
            self._add(Text(text.replace(SILENCE, "")), worth_a_post=answer)

    def _add(self, event: Event, *, worth_a_post: bool) -> None:
        self._held.append(event)
        if self._open or worth_a_post:
            self._release()

    def _release(self) -> None:
        self._open = True
        while self._held:
            self._reply.show(self._held.pop(0))

    def _trouble(self) -> str:
        decisions = {each.approval.decision for each in self._events if isinstance(each, Decided)}
        if Decision.WITHDRAWN in decisions:
            return ""
        if Decision.EXPIRED in decisions:
            return UNAPPROVED
        if not self._answered or any(isinstance(each, Resumable) for each in self._events):
            return UNFINISHED
        calls = [each.call for each in self._events if isinstance(each, CallFinished)]
        served = [(call, call.result.outcome) for call in calls if call.result and call.server != BUILT_IN]
        # Connecting works even while its server is down.
        outcomes = {outcome for call, outcome in served if not (call.contained and outcome is Outcome.OK)}
        return NO_TOOL_WORKED if outcomes and outcomes <= _FAILURES else ""
