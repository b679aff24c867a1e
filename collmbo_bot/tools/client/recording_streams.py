"""Stands between the SDK's session and a transport, and notes what Strands does not pass on."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import Context
from typing import Any

import anyio
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.http_client import LOST
from collmbo_bot.tools.client.listing import first_text, tolerable_tools
from collmbo_bot.tools.client.notification_limiter import NotificationLimiter
from collmbo_bot.tools.client.request_record import CURRENT, RequestRecord
from collmbo_bot.tools.client.transport import LargeMessage, ServerFault, Transport, failed_request

_HANDSHAKES = ("server/discover", "initialize")
_CHANGES = ("notifications/tools/list_changed", "notifications/prompts/list_changed")
_LISTENING = "listen"
_CHECK_SECONDS = 0.1


class RecordingStreams(AsyncIterator[SessionMessage], AbstractAsyncContextManager["RecordingStreams"]):
    """The session's read stream and write stream in one. All but `abort` and `forget` run on its loop."""

    def __init__(
        self, name: str, start_seconds: float, secrets: Secrets, request_refresh: Callable[[], None]
    ) -> None:
        self.handshake = RequestRecord(start_seconds)
        self.capabilities: Json = {}
        self.active: set[RequestRecord] = set()
        # Why the transport is of no more use.
        self.fault = ""
        self._secrets, self._request_refresh = secrets, request_refresh
        self._pending: dict[int | str | None, RequestRecord] = {}
        self._limiter = NotificationLimiter(name)
        self._busy = asyncio.Event()
        self._listening = self._subscribed = False
        self._cancel: Callable[[], object] = lambda: None

    @asynccontextmanager
    async def open(self, transport: AbstractAsyncContextManager[Transport]) -> AsyncIterator[tuple[Any, Any]]:
        loop = asyncio.get_running_loop()
        # Strands' own `startup_timeout` goes on to wait for a thread that never ends.
        with anyio.move_on_after(self.handshake.seconds) as self._scope:
            self._cancel = lambda: loop.call_soon_threadsafe(self._scope.cancel)
            try:
                if self.fault:
                    raise ServerFault(self.fault)
                CURRENT.set(self.handshake)
                async with transport as self._transport, anyio.create_task_group() as tasks:
                    CURRENT.set(None)
                    tasks.start_soon(self._stop_due_requests)
                    yield self, self
                    tasks.cancel_scope.cancel()
            except* ServerFault as faults:
                self._set_fault(str(_first(faults)))
                raise
            finally:
                late = phrase(
                    "it did not start within {seconds} seconds", seconds=f"{self.handshake.seconds:g}"
                )
                self._set_fault(late if self._scope.cancel_called else "")
        if self._scope.cancelled_caught:
            raise ServerFault(self.fault)

    def abort(self, fault: str) -> None:
        self.fault = self.fault or fault
        with suppress(RuntimeError):
            self._cancel()

    def forget(self, record: RequestRecord) -> None:
        self.active.discard(record)
        # The task holds the whole result, and a kept connection holds the record of the request that opened it.
        record.task = None
        self._pending.pop(record.request_id, None)

    async def send(self, item: SessionMessage) -> None:
        request = item.message
        if not isinstance(request, JSONRPCRequest):
            return await self._forward(item, None)
        record = self.handshake if request.method in _HANDSHAKES else CURRENT.get()
        if record and record.memory:
            # An earlier reply's room, which the next reply may need.
            record.memory.try_resize(0)
        if record is None or not _is_part_of(request, record):
            return await self._forward(item, RequestRecord(method=request.method))
        if record is not self.handshake:
            self._scope.deadline = math.inf
        record.method = record.method or request.method
        record.request_id, record.reply = request.id, None
        record.task = record.task or asyncio.current_task()
        record.polled = request.method == "tasks/get"
        record.deliveries += 1
        self._pending[request.id] = record
        self._busy.set()
        try:
            await self._forward(item, record)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError) as error:
            self._set_fault(str(error) or LOST)
            record.never_arrived(self.fault)
            raise
        if request.method == "tools/list":
            await self._listen(request, item)
        return None

    async def _forward(self, item: SessionMessage, record: RequestRecord | None) -> None:
        token = CURRENT.set(record)
        try:
            await self._transport.send(item)
        finally:
            CURRENT.reset(token)

    async def _listen(self, model: JSONRPCRequest, item: SessionMessage) -> None:
        """Subscribe to changes, as 2026-07-28 requires. Strands would give up on a server that refuses."""
        changing = [kind for kind in ("tools", "prompts") if self.offers(kind, "listChanged")]
        headers = item.metadata.headers if isinstance(item.metadata, ClientMessageMetadata) else None
        if self._listening or not changing or not headers or "mcp-method" not in headers:
            return
        self._listening = True
        wanted = {f"{kind}ListChanged": True for kind in changing}
        params = {"_meta": (model.params or {})["_meta"], "notifications": wanted}
        request = JSONRPCRequest(jsonrpc="2.0", id=_LISTENING, method="subscriptions/listen", params=params)
        metadata = ClientMessageMetadata(headers=headers | {"mcp-method": request.method})
        await self._forward(SessionMessage(request, metadata), RequestRecord(method=request.method))

    def offers(self, kind: str, feature: str = "") -> bool:
        features = self.capabilities.get(kind)
        return isinstance(features, dict) and (not feature or features.get(feature) not in (None, False))

    async def __anext__(self) -> SessionMessage:
        while True:
            try:
                item = await anext(self._transport.incoming, None) or ServerFault(LOST)
            except ServerFault as fault:
                item = fault
            if isinstance(item, ServerFault):
                self._set_fault(str(item))
                raise StopAsyncIteration
            if isinstance(item, LargeMessage):
                self._pass_on_memory(item)
            if isinstance(item, SessionMessage):
                item = self._checked_id(item)
                if self._note_reply(item):
                    return item
                self._note_notification(item)
            # What cannot be parsed belongs to no request, but counts towards a flood.
            if await self._limiter.admits(item) and isinstance(item, SessionMessage):
                return item

    def _pass_on_memory(self, item: LargeMessage) -> None:
        """Leave a large reply's room with its call, until the result is stored."""
        with item.memory:
            if (record := self._pending.get(_reply_id(item))) and record.memory:
                record.memory.take_over(item.memory)

    def _checked_id(self, item: SessionMessage) -> SessionMessage:
        """Fail a request whose HTTP response bears a wrong id. No other reply will come, but the SDK would wait."""
        record = self.last_context.get(CURRENT) if self.last_context else None
        if record is None or record.request_id is None or record.reply is not None:
            return item
        if isinstance(item.message, JSONRPCResponse | JSONRPCError) and _reply_id(item) != record.request_id:
            return failed_request(record.request_id)
        return item

    def _note_reply(self, item: SessionMessage) -> bool:
        """Record a reply, and say whether a request awaited it."""
        if (record := self._pending.pop(_reply_id(item), None)) is None:
            return False
        match message := item.message:
            case JSONRPCError():
                record.reply = message.error
            case JSONRPCResponse(result=result):
                record.reply = result
                if record.polled and record.caller and (said := first_text(result, "statusMessage")):
                    record.caller.progress(self._secrets.mask(said), None)
                if record.method == "tools/list":
                    message.result = tolerable_tools(result)
                if record is self.handshake and isinstance(offered := result.get("capabilities"), dict):
                    self.capabilities = offered
        return True

    def _note_notification(self, item: SessionMessage) -> None:
        match message := item.message:
            case JSONRPCNotification(method="notifications/subscriptions/acknowledged"):
                self._subscribed = True
            case JSONRPCNotification() if message.method in _CHANGES:
                self._request_refresh()
            case (
                JSONRPCResponse(id=ended)
                | JSONRPCError(id=ended)
                | JSONRPCNotification(method="notifications/cancelled", params={"requestId": ended})
            ) if ended == _LISTENING:
                # A subscription that ends is renewed at once; one that is refused, with the next listing.
                heard, self._listening, self._subscribed = self._subscribed, False, False
                if heard:
                    self._request_refresh()

    def _set_fault(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._request_refresh()

    async def _stop_due_requests(self) -> None:
        """Check all of a server's calls on one timer, since a `threading.Event` cannot wake an event loop."""
        while await self._busy.wait():
            await asyncio.sleep(_CHECK_SECONDS)
            for record in tuple(self.active):
                record.stop_if_due()
            if not self.active:
                self._busy.clear()

    @property
    def last_context(self) -> Context | None:
        """The SDK handles a server's question in the context of the request whose stream brought it."""
        return getattr(self._transport.incoming, "last_context", None)

    async def __aexit__(self, *_: object) -> None:
        return None


def _is_part_of(request: JSONRPCRequest, record: RequestRecord) -> bool:
    """Say whether it is the record's first request, the same with a person's answers, or a poll of its task."""
    return not record.method or request.method in (record.method, "tasks/get", *_HANDSHAKES)


def _reply_id(item: SessionMessage) -> int | str | None:
    """Return the id of the request that a message answers. Some servers echo a number as a string."""
    reply = item.message
    if isinstance(reply, JSONRPCResponse | JSONRPCError) and reply.id is not None:
        return coerce_request_id(reply.id)
    return None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
