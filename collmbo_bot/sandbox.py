"""Runs untrusted Python in a process of its own, with no disk, network or environment."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import files

from collmbo_bot.core.ram_budget import MemoryBudget, Reservation

# For all runs together. Each reserves its whole limit, so this also bounds how many there are.
MEMORY = MemoryBudget(1_024_000_000)

_POLL_SECONDS = 0.05
_ERROR_LENGTH = 2_000
# Room for the garbage that one allocation may leave until the next collection.
_BYTES_PER_ALLOCATION = 640
_BUSY = "Too much other code is running. Try again later."
_STOPPED = "The code was stopped."


@dataclass(frozen=True)
class Limits:
    """What one run may use."""

    memory_bytes: int = 64_000_000
    # Of the code's own work, and in all: with the wait for memory and for the host's functions.
    work_seconds: float = 30
    total_seconds: float = 300
    output_characters: int = 4_000_000
    host_calls: int = 5_000


@dataclass(frozen=True)
class Execution:
    """How a run ended."""

    # What the code printed, even if it then failed.
    output: str = ""
    # For whoever wrote the code, with the line where there is one. Empty if it ran to its end.
    error: str = ""
    out_of_memory: bool = False


class Abort(Exception):
    """Raised by a host function to end the run. The code cannot catch it, and its text is the run's error."""


def execute(
    code: str,
    *,
    inputs: Mapping[str, object] | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    prelude: str = "",
    limits: Limits | None = None,
    timezone: str = "UTC",
    given_up: threading.Event | None = None,
) -> Execution:
    """Run `prelude` and then `code`, with `inputs` and `functions` as globals. Setting `given_up` ends it.

    The functions run on this thread, and the code can catch what they raise. One that waits should watch
    `given_up`, which is also set when the time is up.
    """
    import pydantic_monty as monty

    limits, given_up = limits or Limits(), given_up or threading.Event()
    deadline = time.monotonic() + limits.total_seconds
    with ExitStack() as stack:
        # Not `close`, which collects this process's garbage. The memory was another's.
        memory = Reservation(MEMORY)
        stack.callback(memory.try_resize, 0)
        while not memory.try_resize(limits.memory_bytes):
            if given_up.wait(_POLL_SECONDS) or time.monotonic() > deadline:
                return Execution(error=_STOPPED if given_up.is_set() else _BUSY)
        # A new process each time, so that nothing of one person's run is left for the next.
        with (
            monty.Monty(binary_path=_binary(), min_processes=0, max_checkouts_per_worker=1) as pool,
            pool.checkout(
                limits={
                    "max_memory": limits.memory_bytes,
                    "max_feed_duration_secs": limits.work_seconds,
                    "max_suspensions": limits.host_calls,
                    "max_total_sleep_secs": 0,
                    # Each collection walks every object, so at a fixed interval large data takes quadratic time.
                    "gc_interval": limits.memory_bytes // _BYTES_PER_ALLOCATION,
                },
                os_policy={"timezone": timezone},
            ) as session,
        ):
            assert session.worker_pid
            worker = _Worker(session.worker_pid, limits)
            lookup = {name: worker.abortable(function) for name, function in (functions or {}).items()}
            try:
                with worker.watched(given_up, deadline):
                    # Without the None, a last expression's value is copied to this process, whatever its size.
                    session.feed_run(
                        f"{prelude}\nNone", inputs=dict(inputs or {}), print_callback=worker.print
                    )
                    session.feed_run(f"{code}\n\nNone", external_lookup=lookup, print_callback=worker.print)
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                # The first feed is the prelude, whose lines the code's author has never seen.
                numbers = [each.line for each in error.traceback() if each.filename == "<python-input-1>"]
                text = _quoted(code, numbers[-3:]) + error.display("type-msg")[:_ERROR_LENGTH]
                return worker.ended(text, out_of_memory=isinstance(error.exception(), MemoryError))
            except monty.MontyError as error:
                return worker.ended(f"The sandbox failed: {str(error)[:_ERROR_LENGTH]}")
            return worker.ended()


class _Worker:
    """Collects what a sandbox's process prints, and kills it when it must end early."""

    def __init__(self, pid: int, limits: Limits) -> None:
        self._pid, self._limits = pid, limits
        self._printed: list[str] = []
        self._length = 0
        self._killed_for = ""

    def print(self, _stream: str, text: str) -> None:
        self._length += len(text)
        if self._length > (most := self._limits.output_characters):
            self._kill(f"The code printed more than {most:,} characters.")
        else:
            self._printed.append(text)

    def abortable(self, function: Callable[..., object]) -> Callable[..., object]:
        def run(*arguments: object, **named: object) -> object:
            try:
                return function(*arguments, **named)
            except Abort as abort:
                self._kill(str(abort))
                raise

        return run

    @contextmanager
    def watched(self, given_up: threading.Event, deadline: float) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_POLL_SECONDS):
                if given_up.is_set():
                    self._kill(_STOPPED)
                elif time.monotonic() > deadline:
                    self._kill(f"The code took more than {self._limits.total_seconds:g} seconds in all.")
                    given_up.set()

        watcher = threading.Thread(target=watch, name="sandbox", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def ended(self, error: str = "", *, out_of_memory: bool = False) -> Execution:
        return Execution("".join(self._printed), self._killed_for or error, out_of_memory)

    def _kill(self, reason: str) -> None:
        # Monty has no way to interrupt a run, and code can catch whatever the host raises.
        if not self._killed_for:
            self._killed_for = reason
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)


def _quoted(code: str, numbers: list[int]) -> str:
    """Return these lines of the code. An error past its end belongs to the last."""
    lines = code.rstrip().split("\n")
    within = (min(number, len(lines)) for number in numbers)
    return "".join(f"Line {number}: {lines[number - 1].strip()[:200]}\n" for number in within)


@cache
def _binary() -> str:
    """Return the program that came with the package. Left alone, Monty would also try MONTY_BIN and PATH."""
    (program,) = (file for file in files("pydantic-monty-runtime") or () if file.name == "monty")
    return str(program.locate())
