"""Sends a round's calls side by side: intent, send, outcome."""

import contextvars
import logging
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

from collmbo_bot.core.events import CallFinished, CallStarted, Event
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Outcome, Result, Tool, Toolbox
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.live import LiveCall
from collmbo_bot.engine.paging import kept
from collmbo_bot.engine.telemetry import Telemetry
from collmbo_bot.store.journal import Journal

logger = logging.getLogger(__name__)

_RETRY_AFTER = (0.1, 1.0)


@dataclass(frozen=True)
class Dispatcher:
    toolbox: Toolbox
    telemetry: Telemetry
    # How long a server's question waits for its answer.
    question_seconds: float
    # Held around each write, to keep the platform from stopping the process meanwhile.
    during_write: Callable[[], AbstractContextManager[object]] = nullcontext
    # How often a running call reports its elapsed time. After the first, it no longer holds the conversation.
    tick_seconds: float = 3.0
    _threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4096, "call"))

    def send(self, journal: Journal, batch: Sequence[tuple[Call, Tool]]) -> Iterator[Event]:
        events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        running: dict[str, LiveCall] = {}
        try:
            for call, tool in batch:
                intended = call if tool.read_only else journal.intend(call)
                live = running[call.id] = LiveCall(intended, journal.lease, events, self.question_seconds)
                self._threads.submit(contextvars.copy_context().run, self._run, live, tool, events)
                yield CallStarted(intended)
            yield from self._follow(journal, running, events)
        finally:
            for live in running.values():
                live.given_up.set()

    def _follow(
        self, journal: Journal, running: dict[str, LiveCall], events: queue.SimpleQueue[Event]
    ) -> Iterator[Event]:
        speaking = True
        tick = time.monotonic() + self.tick_seconds
        while running:
            try:
                event = events.get(timeout=max(0, tick - time.monotonic()))
                if isinstance(event, CallFinished) and event.call.result:
                    journal.finish(event.call, *kept(event.call.id, event.call.result))
                    del running[event.call.id]
                yield event
            except queue.Empty:
                pass
            if running and time.monotonic() >= tick:
                if journal.lease.lost.is_set():
                    raise LeaseLost
                if speaking:
                    journal.lease.yield_floor()
                    speaking = False
                yield from [live.status() for live in running.values()]
                tick = time.monotonic() + self.tick_seconds
        if not speaking:
            journal.lease.take_floor()

    def _run(self, live: LiveCall, tool: Tool, events: queue.SimpleQueue[Event]) -> None:
        result = Result(Outcome.UNKNOWN, "The host failed while it made the call.")
        try:
            with nullcontext() if tool.read_only else self.during_write():
                result = self.telemetry.call(tool, lambda: self._with_retries(live, tool))
        except Exception:
            logger.exception("The call of %s failed in the host.", tool.spec.name)
        live.end()
        events.put(CallFinished(replace(live.call, result=result)))

    def _with_retries(self, live: LiveCall, tool: Tool) -> Result:
        for pause in _RETRY_AFTER:
            result = self.toolbox.send(tool, live.call.arguments, live)
            harmless = tool.read_only or result.outcome is Outcome.UNSENT
            if not (result.transient and harmless) or live.given_up.wait(pause):
                return result
        return self.toolbox.send(tool, live.call.arguments, live)
