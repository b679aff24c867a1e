import threading
import weakref
from contextvars import ContextVar
from queue import SimpleQueue
from uuid import uuid4

import pytest

from collmbo_bot.core import threads
from collmbo_bot.core.threads import run_in_thread

language = ContextVar("language", default="en")


class IdleThreads(list):
    """Tells when a thread has become idle."""

    def __init__(self):
        self.added = threading.Semaphore(0)

    def append(self, inbox):
        super().append(inbox)
        self.added.release()


@pytest.fixture
def run(monkeypatch):
    """Return a function that runs a job to its end, and gives the job's thread and its result."""
    name, idle, results = uuid4().hex, IdleThreads(), SimpleQueue()
    monkeypatch.setitem(threads._idle, name, idle)

    def run(job, *arguments):
        run_in_thread(name, lambda: results.put((threading.current_thread(), job(*arguments))))
        assert idle.added.acquire(timeout=30)
        return results.get_nowait()

    return run


def test_an_idle_thread_takes_the_next_job(run, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 60)

    assert run(int)[0] is run(int)[0]


def test_no_job_waits_for_another():
    everyone = threading.Barrier(21, timeout=30)
    for _ in range(20):
        run_in_thread("test", everyone.wait)

    assert everyone.wait() in range(21)


def test_a_job_sees_its_callers_context_and_not_that_of_the_job_before(run):
    run(language.set, "ja")
    assert run(language.get)[1] == "en"

    token = language.set("fr")
    assert run(language.get)[1] == "fr"
    language.reset(token)


def test_an_idle_thread_keeps_nothing_of_its_job(run):
    data = {1, 2}
    alive = weakref.ref(data)

    run(len, data)
    del data

    assert alive() is None


def test_a_thread_that_stays_idle_ends(run, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.01)

    thread, _ = run(int)

    thread.join(30)
    assert not thread.is_alive()


def test_no_job_is_lost_to_a_thread_that_is_just_ending(run, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0)

    assert [run(abs, number)[1] for number in range(100)] == list(range(100))
