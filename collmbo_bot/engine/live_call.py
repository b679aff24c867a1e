"""A call in flight, as its tool sees the host."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from collmbo_bot.core.events import Answered, Event, NeedsInput, Progress
from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.ram_budget import PROCESSING, Reservation
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.toolbox import CallContext, Caller
from collmbo_bot.core.tools import Result
from collmbo_bot.core.turns import Call
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.questions import QuestionStore

# The answer may reach another process, so the store is the only place to look for it.
_POLL_SECONDS = 0.2

# Makes the calls that a call asks for, until it is given up.
MakeCalls = Callable[
    [Call, Sequence[ToolRequest], threading.Event], Generator[tuple[int, Result], None, None]
]


@dataclass(frozen=True)
class ClearedCall:
    """A call that is cleared to go. If it is a write, its intent is on record."""

    # As it is stored and shown, with a reference in place of each file.
    call: Call
    # Its call has the files' content, for the server.
    context: CallContext
    # It was sent before a crash, and goes again only because it has an idempotency key.
    again: bool
    # Asked before each further try, since a freeze may have come meanwhile.
    may_retry: Callable[[], bool]


class LiveCall(Caller):
    """A call in flight. Through it, the tool reports progress, asks questions and makes nested calls."""

    def __init__(
        self,
        cleared: ClearedCall,
        lease: Lease,
        events: queue.SimpleQueue[Event],
        question_seconds: float,
        make_calls: MakeCalls | None = None,
    ) -> None:
        super().__init__(cleared.context)
        self.cleared, self.call = cleared, cleared.call
        # For a large result, until it is stored.
        self.memory = Reservation(PROCESSING)
        lease.dependants.append(self.given_up)
        if lease.lost.is_set():
            self.given_up.set()
        self._lease = lease
        self.events = events
        self._question_seconds = question_seconds
        self._make_calls = make_calls
        self._started = time.monotonic()
        self._latest: tuple[str, float | None] = ("", None)
        self._open_questions: set[threading.Event] = set()

    def progress(self, message: str, fraction: float | None) -> None:
        self._latest = (message, fraction)
        self.events.put(self.status())

    def status(self) -> Progress:
        return Progress(self.call, time.monotonic() - self._started, *self._latest)

    def ask(self, question: Question) -> Answer:
        if self._lease.turn.request.requester is None or self.call.parent:
            return Answer("decline")
        closed = threading.Event()
        self._open_questions.add(closed)
        try:
            return self._ask(question)
        except LeaseLost:
            return Answer("cancel")
        finally:
            closed.set()

    def call_tools(self, requests: Sequence[ToolRequest]) -> Generator[tuple[int, Result], None, None]:
        make = self._make_calls
        return make(self.call, requests, self.given_up) if make else super().call_tools(requests)

    def end(self) -> None:
        """Mark the call as over, and wait until its questions have closed too."""
        self.given_up.set()
        for closed in list(self._open_questions):
            closed.wait()

    def _ask(self, question: Question) -> Answer:
        questions = QuestionStore(self._lease.database)
        question_id = questions.open(self._lease, self.call.server.name if self.call.server else "", question)
        self.events.put(NeedsInput(self.call, question_id, question))
        deadline = time.monotonic() + self._question_seconds
        answer = None
        while answer is None and time.monotonic() < deadline and not self.given_up.wait(_POLL_SECONDS):
            answer = questions.collect(self._lease, question_id)
        questions.close(self._lease, question_id)
        answer = answer or Answer("cancel")
        self.events.put(Answered(question_id, answer))
        return answer
