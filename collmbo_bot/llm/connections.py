"""The HTTP connections that all requests to models share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import HTTPHandler, get_ssl_configuration

from collmbo_bot.llm.pacing import Pacer
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.raw_stream import RawStream

# Nothing can interrupt a connection that is being made.
CONNECT_SECONDS = 10
# Below the 350 seconds after which an AWS NAT gateway forgets a connection without a word.
IDLE_SECONDS = 240
DRAIN_SECONDS = 0.1

_thread = threading.local()


class Pool:
    """The HTTP client that LiteLLM is given, so that connections are reused."""

    def __init__(self) -> None:
        limits = httpx.Limits(max_keepalive_connections=200, keepalive_expiry=IDLE_SECONDS)
        self.client = _watched(_HttpClient(limits=limits, verify=get_ssl_configuration()))
        self.handler = HTTPHandler(client=self.client)
        lend_pool(self.client)

    def close(self) -> None:
        if litellm.client_session is self.client:
            lend_pool(None)
        self.client.close()


class _HttpClient(httpx.Client):
    def _init_transport(self, *arguments: Any, **options: Any) -> httpx.BaseTransport:
        """Given as an argument, a transport would switch off HTTPS_PROXY."""
        return _Transports(partial(super()._init_transport, *arguments, **options))


class _Transports(httpx.BaseTransport):
    """Gives each open request a transport to itself, the one that was last in use.

    A shared one polls all its connections, under one lock, as each request starts and ends.
    """

    def __init__(self, new: Callable[[], httpx.BaseTransport]) -> None:
        self._new = new
        self._idle: list[httpx.BaseTransport] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self._new()
        with ExitStack() as cleanup:
            cleanup.callback(self._idle.append, transport)
            response = transport.handle_request(request)
            response.extensions["on_close"] = cleanup.pop_all().close
        return response

    def close(self) -> None:
        for transport in self._idle:
            transport.close()


@contextmanager
def watching(raw: RawStream) -> Iterator[None]:
    """Passes the responses that this thread opens meanwhile, in any pool, through `raw`. Then closes them.

    LiteLLM leaves some streams open. The garbage collector would close them, at times from
    within the pool's lock, which that needs too: no request would ever get past it again.
    """
    with ExitStack() as responses:
        _thread.responses, _thread.raw = responses, raw
        _thread.pacer = responses.enter_context(Pacer(raw.timer))
        # Another thread may be the one that ends this, even when this one has gone on to its next request.
        own = vars(_thread)
        try:
            yield
        finally:
            if own.get("raw") is raw:
                own.clear()


def _watched(client: httpx.Client) -> httpx.Client:
    client.event_hooks["request"].append(_sending)
    client.event_hooks["response"].append(_opened)
    return client


def _sending(request: httpx.Request) -> None:
    limits = request.extensions.get("timeout", {})
    connect = min(limits.get("connect") or CONNECT_SECONDS, CONNECT_SECONDS)
    request.extensions |= {"trace": _traced, "timeout": limits | {"connect": connect}}


def _traced(event: str, details: dict[str, Any]) -> None:
    """Put each new socket's reads under the timer of whichever request comes to use it."""
    if event.endswith(("connect_tcp.complete", "start_tls.complete")):
        socket = details["return_value"]
        read, is_tls = socket.read, event.endswith("start_tls.complete")

        def timed_read(max_bytes: int, timeout: float | None = None) -> Any:
            if not (pacer := getattr(_thread, "pacer", None)):
                return read(max_bytes, timeout)
            return pacer.read(read, max_bytes, is_tls=is_tls)

        socket.read = timed_read


def _opened(response: httpx.Response) -> None:
    if isinstance(response.stream, httpx.SyncByteStream):
        response.stream = _Drained(response.stream, response.extensions.get("on_close"))
    if responses := getattr(_thread, "responses", None):
        # Its stream and its `iter_bytes` refer to it, so it would otherwise wait for the garbage collector.
        responses.callback(setattr, response, "stream", httpx.ByteStream(b""))
        responses.callback(response.close)
        _thread.raw.response = response
        raw, body, kind = _thread.raw, response.iter_bytes, response.headers.get("content-type", "")
        response.iter_bytes = lambda chunk_size=None: raw.relay(body(chunk_size), kind)  # type: ignore[method-assign]
        responses.callback(delattr, response, "iter_bytes")


# For most providers LiteLLM makes its own clients, all of them here. It has no setting for their hooks.
_create_client = HTTPHandler.create_client
HTTPHandler.create_client = lambda self: _watched(_create_client(self))  # type: ignore[method-assign]


def lend_pool(client: httpx.Client | None) -> None:
    """Have the OpenAI SDK use this client. Those that LiteLLM has cached hold the one before."""
    litellm.client_session = client
    litellm.in_memory_llm_clients_cache.flush_cache()  # type: ignore[no-untyped-call]


def _holds_ending(recent: bytes) -> bool:
    is_done = recent.rstrip().endswith((b"data: [DONE]", b"data:[DONE]"))
    # LiteLLM may close Claude's stream at the event before its last, which has the reason for the stop.
    return is_done or b'"message_delta"' in recent or b'"message_stop"' in recent


class _Drained(httpx.SyncByteStream):
    """A response body that is read to its end when it is closed.

    Readers close a stream at its last event, just short of its end, which would drop the connection.
    """

    def __init__(self, stream: httpx.SyncByteStream, on_close: Callable[[], None] | None) -> None:
        self._stream, self._on_close = stream, on_close
        pacer = getattr(_thread, "pacer", None)
        self._chunks = pacer.joined(iter(stream)) if pacer else iter(stream)
        self._is_ending = False

    def __iter__(self) -> Iterator[bytes]:
        recent = b""
        for chunk in self._chunks:
            recent = recent[-64:] + chunk
            self._is_ending |= _holds_ending(recent)
            yield chunk
        self._is_ending = False

    def close(self) -> None:
        with closing(self._stream):
            if self._is_ending:
                self._drain()
        if self._on_close:
            self._on_close()

    def _drain(self) -> None:
        pacer = getattr(_thread, "pacer", None)
        # A gateway that leaves the body open must not hold up the answer.
        _thread.pacer = Pacer(ProgressTimer(DRAIN_SECONDS, threading.Event()))
        try:
            with suppress(httpx.HTTPError):
                for _ in self._chunks:
                    pass
        finally:
            _thread.pacer = pacer
