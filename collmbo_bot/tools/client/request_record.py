"""The record of one request to a server, which each layer on its way fills in."""

import asyncio
import threading
import time
from contextvars import ContextVar
from dataclasses import dataclass, field

from mcp.types import ErrorData

from collmbo_bot.core.ram_budget import Reservation, call_memory
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase


@dataclass(eq=False)
class RequestRecord:
    seconds: float = 0.0
    caller: Caller | None = None
    is_write: bool = False
    started: float = field(default_factory=time.monotonic)
    # Holds a large reply's room in memory. Only a call has one.
    memory: Reservation | None = field(default_factory=call_memory.get)

    method: str = ""
    request_id: int | str | None = None
    # The call became one of the protocol's tasks, and `reply` is the last look at it.
    polled: bool = False
    # Raised before a request leaves, and lowered only on proof that it never reached the server's handler.
    deliveries: int = 0
    reply: Json | ErrorData | None = None
    # What went wrong on the way, in words that are safe to show.
    fault: str = ""
    status: int | None = None
    # The same request may fare better soon.
    transient: bool = True
    # The server has forgotten our session.
    expired: bool = False
    # The server turned it away until the person signs in.
    sign_in: bool = False

    # Questions that wait for the person. The time limit waits with them.
    open_questions: int = 0
    # The server asked something that could not be put to anyone.
    question_dropped: bool = False

    task: asyncio.Task[object] | None = None
    stopped: threading.Event = field(default_factory=threading.Event)

    def fail(self, fault: str, *, transient: bool = True) -> None:
        # What its response does after we have stopped it is no reason to try again.
        if not self.stopped.is_set():
            self.fault, self.transient = fault, transient

    def never_arrived(self, fault: str, *, transient: bool = True) -> None:
        self.deliveries -= 1
        self.fail(fault, transient=transient)

    def stop_if_due(self) -> None:
        """Cancel the request if it is given up or overdue; the SDK tells the server. Runs on the event loop."""
        if (task := self.task) is None or self.stopped.is_set():
            return
        if self.caller and self.caller.given_up.is_set():
            fault = phrase("the call was given up")
        elif not self.open_questions and time.monotonic() > self.started + self.seconds:
            limit = f"{self.seconds:g}"
            fault = phrase("it did not answer within the time limit of {seconds} seconds", seconds=limit)
        else:
            return
        self.fail(fault, transient=False)
        self.stopped.set()
        task.cancel()


# Strands and the SDK carry the context from the calling thread down to the HTTP request, and back up.
CURRENT: ContextVar[RequestRecord | None] = ContextVar("request_record", default=None)
