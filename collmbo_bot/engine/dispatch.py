"""Sends a round's calls side by side: retries, progress and questions."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from collmbo_bot.core.events import CallFinished, CallStarted, Event, Notice
from collmbo_bot.core.ram_budget import call_memory
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.core.toolbox import Toolbox
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.live_call import ClearedCall, LiveCall, MakeCalls
from collmbo_bot.engine.open_calls import OpenCalls, idle_clock
from collmbo_bot.engine.telemetry import Telemetry
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.lease import Lease

logger = logging.getLogger(__name__)

# How often a running call reports its elapsed time. After the first, it no longer holds the conversation.
TICK_SECONDS = 3.0
# The more turns wait, the less often each reports, so that together they leave the surface's quota to answers.
_LONGEST_REPORT_GAP = 240.0
# By the idle clock. A turn that has waited this long for its calls gives up its place.
_SET_ASIDE_SECONDS = 0.25
# With so many overdue calls on a server, those who wait for it are told.
_MANY_OVERDUE = 20
_RETRY_AFTER = (0.1, 1.0)
_POLL_SECONDS = 0.1

RecordOutcome = Callable[[Call, Result], Call]


@dataclass(frozen=True)
class Dispatcher:
    """Sends calls that have been cleared to their tools, side by side."""

    toolbox: Toolbox
    telemetry: Telemetry
    # How long a server's question waits for its answer.
    question_seconds: float
    # Held around each write, to keep the platform from stopping the process meanwhile.
    during_write: Callable[[], AbstractContextManager[object]] = nullcontext
    # Frees the place of a turn that waits for a slow call.
    set_aside: Callable[[Lease], None] = lambda _: None
    open_calls: OpenCalls = field(default_factory=OpenCalls)

    def send(
        self, lease: Lease, batch: Sequence[ClearedCall], record: RecordOutcome, make_calls: MakeCalls
    ) -> Iterator[Event]:
        events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        running: dict[str, LiveCall] = {}
        try:
            for cleared in batch:
                running[cleared.call.id] = self._start(cleared, lease, events, make_calls)
            yield from (CallStarted(cleared.call) for cleared in batch)
            for event in self._follow(lease, running, events):
                if isinstance(event, CallFinished) and event.call.result:
                    with running.pop(event.call.id).memory:
                        event = CallFinished(record(event.call, event.call.result))
                yield event
        finally:
            _give_up(running)

    def send_nested(
        self, lease: Lease, batch: Sequence[ClearedCall], given_up: threading.Event
    ) -> Generator[tuple[str, Result], None, None]:
        """Yield each call's id and result. The call that makes them reports the progress, and holds the turn."""
        events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        running = {each.call.id: self._start(each, lease, events) for each in batch}
        try:
            while running:
                if given_up.is_set():
                    raise LeaseLost
                try:
                    event = events.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                if isinstance(event, CallFinished) and event.call.result:
                    with running.pop(event.call.id).memory:
                        yield event.call.id, event.call.result
        finally:
            _give_up(running)

    def _start(
        self,
        cleared: ClearedCall,
        lease: Lease,
        events: queue.SimpleQueue[Event],
        make_calls: MakeCalls | None = None,
    ) -> LiveCall:
        live = LiveCall(cleared, lease, events, self.question_seconds, make_calls)
        run_in_thread("call", self._run, live)
        return live

    def _follow(
        self, lease: Lease, running: dict[str, LiveCall], events: queue.SimpleQueue[Event]
    ) -> Iterator[Event]:
        holds_lock, slow = True, False
        reported = time.monotonic()
        tick, slow_at = reported + TICK_SECONDS, idle_clock() + _SET_ASIDE_SECONDS
        told: set[str] = set()
        while running:
            with suppress(queue.Empty):
                wait = max(0, tick - time.monotonic())
                yield events.get(timeout=wait if slow else min(wait, _SET_ASIDE_SECONDS))
            if running and (slow := slow or idle_clock() >= slow_at):
                self.set_aside(lease)
            if running and time.monotonic() >= tick:
                if lease.lost.is_set():
                    raise LeaseLost
                if holds_lock:
                    lease.release_conversation_lock()
                    holds_lock = False
                gap = min(TICK_SECONDS * self.open_calls.turns() / 2, _LONGEST_REPORT_GAP)
                if time.monotonic() >= reported + gap:
                    yield from [live.status() for live in running.values()]
                    reported = time.monotonic()
                for server in {live.context.tool.server.name for live in running.values()} - told:
                    if self.open_calls.overdue(server) >= _MANY_OVERDUE:
                        told.add(server)
                        yield _still_waiting(server)
                tick = time.monotonic() + TICK_SECONDS
        if not holds_lock:
            lease.acquire_conversation_lock()

    def _run(self, live: LiveCall) -> None:
        result = Result(Outcome.UNKNOWN, "The host failed while it made the call.")
        tool = live.context.tool
        call_memory.set(live.memory)
        try:
            with nullcontext() if tool.read_only else self.during_write():
                result = self.telemetry.call(tool, lambda: self._with_retries(live))
        except Exception:
            logger.exception("The call of %s failed in the host.", tool.spec.name)
        live.end()
        live.events.put(CallFinished(replace(live.call, result=result)))

    def _send_if_room(self, live: LiveCall) -> Result:
        tool = live.context.tool
        with self.open_calls.admit(tool.server, live.call.id, live.context.request.key) as room:
            if room:
                return self.toolbox.send(tool, live.context.call.arguments, live)
        refusal = phrase(
            "{server} has too many calls that it has not answered, so I did not send {tool}. Try again later.",
            server=tool.server.name,
            tool=tool.name,
        )
        live.events.put(Notice(refusal))
        return Result(Outcome.UNSENT, refusal)

    def _with_retries(self, live: LiveCall) -> Result:
        """Send a call. A write goes again only if it provably never left, or under the same idempotency key."""
        tool, may_have_run = live.context.tool, live.cleared.again
        for pause in (*_RETRY_AFTER, None):
            result = self._send_if_room(live)
            harmless = tool.read_only or tool.key_parameter or result.outcome is Outcome.UNSENT
            if pause is None or not (result.transient and harmless) or live.given_up.wait(pause):
                break
            if not live.cleared.may_retry():
                break
            may_have_run |= result.outcome is Outcome.UNKNOWN and not tool.read_only
        if may_have_run and result.outcome in {Outcome.FAILED, Outcome.UNSENT}:
            # "Duplicate key", say, is an error that means the first try worked.
            return Result(
                Outcome.UNKNOWN, f"Its answer was lost. A retry with the same key got: {result.text}"
            )
        return result


def _give_up(running: dict[str, LiveCall]) -> None:
    for live in running.values():
        live.given_up.set()
        live.memory.close()


def _still_waiting(server: str) -> Notice:
    return Notice(phrase("{server} is slow to answer, and many calls are waiting for it.", server=server))
