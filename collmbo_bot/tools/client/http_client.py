"""An HTTP client that records what became of each request, and lets none take the others down."""

import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any, Protocol

import anyio
import httpx2

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.network import is_untrusted_certificate
from collmbo_bot.tools.client.aiohttp_transport import AiohttpTransport
from collmbo_bot.tools.client.large_replies import within_memory_budget
from collmbo_bot.tools.client.limits import CONNECT_SECONDS, MAX_MESSAGE_BYTES, TOO_LARGE, TOO_MANY_VALUES
from collmbo_bot.tools.client.request_record import CURRENT, RequestRecord
from collmbo_bot.tools.client.retry_after import RetryAfter

LOST = phrase("the connection was lost")

_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_NOT_AUTHORISED = (401, 403)
# These usually come before any tool runs. But a server may be passing on what its own upstream said.
_REFUSALS = (401, 403, 404, 405, 406, 407, 413, 415, 421, 429, 431)
_ABOUT_THE_SESSION = re.compile(rb"session|not initiali[sz]ed", re.IGNORECASE)
# Node and uvicorn close a connection after five idle seconds. A call that crossed that would be in doubt.
_KEEP_ALIVE_SECONDS = 4.0
# The SDK sends notifications one by one, and requests queue behind them.
_NOTIFICATION_TIMEOUT = httpx2.Timeout(3.0).as_dict()


class Auth(Protocol):
    """What a connection's credentials do when the server refuses a request."""

    async def sign(self, request: httpx2.Request) -> None:
        """Add the current credentials to a request."""

    def refused(self, response: httpx2.Response, record: RequestRecord, *, again: bool) -> bool:
        """Handle a 401 or a 403, and say whether there are new credentials to try. May block."""


class RecordingClient(httpx2.AsyncClient):
    """Notes what became of each request.

    Never raises for a failed request: in the SDK, that would end every call in flight.
    """

    def __init__(
        self,
        headers: Mapping[str, str],
        read_timeout: float,
        request_refresh: Callable[[], None],
        auth: Auth,
        retry_after: RetryAfter,
    ) -> None:
        super().__init__(
            headers=dict(headers),
            timeout=httpx2.Timeout(read_timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
        )
        self._request_refresh, self._credentials, self._retry_after = request_refresh, auth, retry_after

    def _init_transport(self, *_: object, **__: object) -> httpx2.AsyncBaseTransport:
        """Make the transport for direct connections. Passing one as an argument would turn proxies off."""
        return AiohttpTransport(_KEEP_ALIVE_SECONDS)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        current = CURRENT.get()
        if current is None and request.method != "GET":
            request.extensions["timeout"] = _NOTIFICATION_TIMEOUT
        # A GET only resumes or listens, so its failure proves nothing about the call.
        record = current if current and (request.method == "POST" or not current.method) else RequestRecord()
        streaming, options["stream"] = options.get("stream"), True
        try:
            response = await self._send_signed(request, record, options, is_own_request=record is current)
        except (httpx2.HTTPError, OSError) as error:
            if isinstance(error, _NOT_CONNECTED):
                record.never_arrived(_unreachable(error))
            else:
                record.fail(LOST)
            self._request_refresh()
            return httpx2.Response(HTTPStatus.BAD_GATEWAY, request=request)
        if request.method == "GET" and response.status_code == HTTPStatus.NOT_FOUND:
            self._request_refresh()
        guarded = _guarded(response, current or record)
        if record.is_write and record.expired and response.status_code == HTTPStatus.BAD_REQUEST:
            # Only its words tell a forgotten session from a tool that ran and failed.
            record.deliveries += not _ABOUT_THE_SESSION.search(await guarded.aread())
            if record.deliveries > 0:
                record.fail(_refusal(response.status_code), transient=False)
        if not streaming:
            await guarded.aread()
        return guarded

    async def _send_signed(
        self, request: httpx2.Request, record: RequestRecord, options: dict[str, Any], *, is_own_request: bool
    ) -> httpx2.Response:
        """Send with credentials. A request that is refused for them never ran, so it goes again with a new token."""
        # A call waits before it gets here. This stops the rest of a handshake, or of a list.
        if is_own_request and not record.caller and self._retry_after.seconds:
            response = httpx2.Response(HTTPStatus.TOO_MANY_REQUESTS, request=request)
            _record_status(record, response)
            return response
        for again in (False, True):
            await self._credentials.sign(request)
            response = await super().send(request, **options)
            self._retry_after.note(response)
            _record_status(record, response)
            if not is_own_request or response.status_code not in _NOT_AUTHORISED:
                break
            renewed = await anyio.to_thread.run_sync(
                partial(self._credentials.refused, response, record, again=again)
            )
            if not renewed or (record.is_write and not _is_challenge(response)):
                break
            await response.aclose()
            record.deliveries += 1
        return response


def _record_status(record: RequestRecord, response: httpx2.Response) -> None:
    status = record.status = response.status_code
    headers = response.request.headers
    # The SSE transport names its session in the URL; 2026-07-28 has none.
    named = bool(re.search(rb"(?i)session_?id=", response.url.query)) and "mcp-method" not in headers
    in_session = named or "mcp-session-id" in headers
    # The protocol says 404 for a forgotten session. Servers modelled on the TypeScript examples say 400.
    if status in (400, 404) and in_session:
        record.expired = True
        record.never_arrived(phrase("it does not know the session (HTTP {status})", status=status))
    elif status in _REFUSALS and record.is_write and not _is_challenge(response):
        record.fail(_refusal(status), transient=status == 429)
    elif status in _REFUSALS:
        record.never_arrived(_refusal(status), transient=status == 429)
    elif status >= 400:
        record.fail(phrase("it answered with HTTP {status}", status=status), transient=status >= 500)
    elif status >= 300:
        record.fail(phrase("it redirects to another address. Configure that one"), transient=False)
    elif not response.headers.get("content-type", "").lower().startswith(("application/json", "text/event-")):
        record.fail(phrase("its reply is not MCP. Check its URL"), transient=False)
    else:
        record.fail("")


def _is_challenge(response: httpx2.Response) -> bool:
    """Say whether the endpoint itself asks for credentials, as MCP has it do before it takes a request."""
    return response.status_code in _NOT_AUTHORISED and "www-authenticate" in response.headers


def _refusal(status: int) -> str:
    if status in _NOT_AUTHORISED:
        return phrase("it refused with HTTP {status}. Check its key or token", status=status)
    if status in (404, 405):
        return phrase("it refused with HTTP {status}. Check its URL", status=status)
    return phrase("it refused with HTTP {status}", status=status)


def _unreachable(error: BaseException) -> str:
    if is_untrusted_certificate(error):
        return phrase("its TLS certificate is not trusted. Check it, or set SSL_CERT_FILE")
    return phrase("it cannot be reached. Check that it is running, and its host and port")


def _guarded(response: httpx2.Response, record: RequestRecord) -> httpx2.Response:
    guarded = httpx2.Response(
        response.status_code,
        headers=response.headers,
        stream=_LimitedBody(response, record),
        request=response.request,
    )
    guarded.headers.pop("content-encoding", None)
    guarded.next_request = response.next_request
    return guarded


class _LimitedBody(httpx2.AsyncByteStream):
    """A response's body. Ends quietly where the real one breaks or passes the limit."""

    def __init__(self, response: httpx2.Response, record: RequestRecord) -> None:
        self._response, self._record = response, record
        # The body is counted after it is decompressed.
        self._chunks = response.aiter_bytes()
        # A listening stream may last for days. The SDK limits each of its events instead.
        self._listening = response.request.method == "GET" and response.is_success
        self._size = 0

    def __aiter__(self) -> AsyncIterator[bytes]:
        memory = self._record.memory
        refuse = partial(self._record.fail, TOO_MANY_VALUES, transient=False)
        return within_memory_budget(self._read(), self._response, memory, refuse) if memory else self._read()

    async def _read(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._chunks:
                self._size += len(chunk)
                if self._size > MAX_MESSAGE_BYTES and not self._listening:
                    self._record.fail(TOO_LARGE, transient=False)
                    return
                yield chunk
        except (httpx2.HTTPError, OSError):
            self._record.fail(LOST)

    async def aclose(self) -> None:
        # The SDK closes an event stream at its last message. Only one that is read to its end is reused.
        try:
            if not (self._listening or self._response.is_closed):
                with anyio.move_on_after(0.5), suppress(httpx2.HTTPError, OSError):
                    await anext(self._chunks, None)
        finally:
            await self._response.aclose()
            await self._chunks.aclose()
