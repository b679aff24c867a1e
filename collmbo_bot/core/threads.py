"""Saves the CPU that threads cost: in starting and ending, and in waking each other."""

import contextvars
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

IDLE_SECONDS = 10.0

_Inbox = SimpleQueue[Callable[[], object]]
# By the name of their jobs, with the one that was last at work at the end.
_idle: defaultdict[str, list[_Inbox]] = defaultdict(list)


def switch_threads_less() -> None:
    """Tell Linux not to interrupt a running thread for one that wakes, which could only wait for the GIL.

    It holds for the threads and processes that start later.
    """
    # Other systems have no such policy, and a container may forbid the call.
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def run_in_thread(name: str, job: Callable[..., object], *arguments: object) -> None:
    """Start the job at once on a daemon thread, in a copy of the caller's context.

    ThreadPoolExecutor will not do: it waits for its threads at exit, never ends an idle one, and loses count of them.
    """
    inbox: _Inbox
    try:
        inbox = _idle[name].pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox, _idle[name]), name=name, daemon=True).start()
    inbox.put(partial(contextvars.copy_context().run, job, *arguments))


def _serve(inbox: _Inbox, idle: list[_Inbox]) -> None:
    while True:
        try:
            job = inbox.get(timeout=IDLE_SECONDS)
        except Empty:
            # If it is not in the list, a job is on its way.
            with suppress(ValueError):
                idle.remove(inbox)
                return
        else:
            job()
            # An idle thread must not keep its last job's data alive.
            del job
            idle.append(inbox)
