"""A call in flight, as its tool sees the host."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Sequence

from collmbo_bot.core.events import Answered, Event, NeedsInput, Progress
from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.ram_budget import PROCESSING, Reservation
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.questions import QuestionStore

# The answer may reach another process, so the store is the only place to look for it.
_POLL_SECONDS = 0.2

# Makes the calls that a call asks for, until it is given up.
MakeCalls = Callable[
    [Call, Sequence[ToolRequest], threading.Event], Generator[tuple[int, Result], None, None]
]


class LiveCall:
    """A call in flight. Through it, the tool reports progress, asks questions and makes nested calls."""

    def __init__(
        self,
        context: CallContext,
        lease: Lease,
        events: queue.SimpleQueue[Event],
        question_seconds: float,
        make_calls: MakeCalls | None = None,
    ) -> None:
        self.context, self.call = context, context.call
        self.given_up = threading.Event()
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
        if self._make_calls:
            yield from self._make_calls(self.call, requests, self.given_up)
        else:
            yield from enumerate(
                [Result(Outcome.REFUSED, "A nested call may make no other.")] * len(requests)
            )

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
