"""What a request leaves behind, in its thread and in memory."""

import gc
import socket
import threading
import weakref
from contextlib import ExitStack, suppress
from functools import partial

import httpcore
import httpx
import pytest
from httpcore._backends.sync import SyncStream

from collmbo_bot.llm import connections
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream


@pytest.fixture
def client():
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=iter([b"data: [DONE]\n\n"])))
    with connections._watched(httpx.Client(transport=transport)) as watched:
        yield watched


@pytest.fixture
def without_collector():
    gc.disable()
    yield
    gc.enable()


def raw_stream(seconds=5):
    return RawStream(ProgressTimer(seconds, threading.Event()))


def test_a_request_that_is_closed_late_leaves_its_threads_next_one_watched(client):
    first, second, late = raw_stream(), raw_stream(), ExitStack()
    late.enter_context(connections.watching(first))

    with connections.watching(second):
        late.close()
        response = client.get("http://127.0.0.1/")

    assert (first.response, second.response) == (None, response)


def test_a_response_is_freed_as_soon_as_its_request_ends(client, without_collector):
    with connections.watching(raw_stream()):
        response = weakref.ref(client.send(client.build_request("GET", "http://127.0.0.1/"), stream=True))

    assert response() is None


def test_a_request_is_freed_though_it_has_waited_for_a_silent_model(without_collector):
    def wait(raw):
        ours, theirs = socket.socketpair()
        with ours, theirs, suppress(httpcore.ReadTimeout):
            raw.timer.read(partial(SyncStream(ours).read, 1))
        return weakref.ref(raw)

    request = wait(raw_stream(0.01))

    assert request() is None


@pytest.mark.parametrize(
    ("last_read", "is_drained"),
    [(b"data: [DONE]\n\n", True), (b"data:[DONE]\r\n", True), (b'data: {"content": "Say [DONE]', False)],
)
def test_a_stream_that_is_closed_is_read_to_its_end_only_after_its_last_event(last_read, is_drained):
    unread = iter([last_read, b"\n"])
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=unread))

    with (
        connections._watched(httpx.Client(transport=transport)) as client,
        client.stream("GET", "http://127.0.0.1/") as response,
    ):
        next(response.iter_raw())

    assert list(unread) == ([] if is_drained else [b"\n"])
