"""Stands between the SDK's session and a transport, and notes what Strands does not pass on."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import Context
from typing import Any, Self

import anyio
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.http_client import LOST
from collmbo_bot.tools.client.listing import tolerable_tools, words
from collmbo_bot.tools.client.notification_limiter import NotificationLimiter
from collmbo_bot.tools.client.request_record import CURRENT, RequestRecord
from collmbo_bot.tools.client.transport import LargeMessage, ServerFault, Transport, failed_request

_GREETINGS = ("server/discover", "initialize")
_CHANGES = ("notifications/tools/list_changed", "notifications/prompts/list_changed")
_LISTENING = "listen"
_SWEEP_SECONDS = 0.1


class RecordingStreams:
    """The session's read stream and write stream in one. All but `abort` and `forget` run on its loop."""

    def __init__(
        self, name: str, start_seconds: float, secrets: Secrets, on_news: Callable[[], None]
    ) -> None:
        self.greeting = RequestRecord(start_seconds)
        self.capabilities: Json = {}
        self.active: set[RequestRecord] = set()
        # Why the transport is of no more use.
        self.fault = ""
        self._secrets, self._on_news = secrets, on_news
        self._pending: dict[int | str | None, RequestRecord] = {}
        self._flood = NotificationLimiter(name)
        self._busy = asyncio.Event()
        self._listening = self._heard = False
        self._cancel: Callable[[], object] = lambda: None

    @asynccontextmanager
    async def streams(
        self, transport: AbstractAsyncContextManager[Transport]
    ) -> AsyncIterator[tuple[Any, Any]]:
        loop = asyncio.get_running_loop()
        # Strands' own `startup_timeout` goes on to wait for a thread that never ends.
        with anyio.move_on_after(self.greeting.seconds) as self._scope:
            self._cancel = lambda: loop.call_soon_threadsafe(self._scope.cancel)
            try:
                if self.fault:
                    raise ServerFault(self.fault)
                CURRENT.set(self.greeting)
                async with transport as self._transport, anyio.create_task_group() as tasks:
                    CURRENT.set(None)
                    tasks.start_soon(self._sweep)
                    yield self, self
                    tasks.cancel_scope.cancel()
            except* ServerFault as faults:
                self._broke(str(_first(faults)))
                raise
            finally:
                late = phrase(
                    "it did not start within {seconds} seconds", seconds=f"{self.greeting.seconds:g}"
                )
                self._broke(late if self._scope.cancel_called else "")
        if self._scope.cancelled_caught:
            raise ServerFault(self.fault)

    def abort(self, fault: str) -> None:
        self.fault = self.fault or fault
        with suppress(RuntimeError):
            self._cancel()

    def forget(self, exchange: RequestRecord) -> None:
        self.active.discard(exchange)
        # The task holds the whole result, and a kept connection holds the exchange that opened it.
        exchange.task = None
        self._pending.pop(exchange.request_id, None)

    async def send(self, item: SessionMessage) -> None:
        request = item.message
        if not isinstance(request, JSONRPCRequest):
            return await self._forward(item, None)
        exchange = self.greeting if request.method in _GREETINGS else CURRENT.get()
        if exchange and exchange.memory:
            # An earlier reply's room, which the next reply may need.
            exchange.memory.try_resize(0)
        if exchange is None or not _belongs(request, exchange):
            return await self._forward(item, RequestRecord(method=request.method))
        if exchange is not self.greeting:
            self._scope.deadline = math.inf
        exchange.method, exchange.request_id, exchange.reply = (
            exchange.method or request.method,
            request.id,
            None,
        )
        exchange.task = exchange.task or asyncio.current_task()
        exchange.polled = request.method == "tasks/get"
        exchange.deliveries += 1
        self._pending[request.id] = exchange
        self._busy.set()
        try:
            await self._forward(item, exchange)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError) as error:
            self._broke(str(error) or LOST)
            exchange.never_arrived(self.fault)
            raise
        if request.method == "tools/list":
            await self._listen(request, item)
        return None

    async def _forward(self, item: SessionMessage, exchange: RequestRecord | None) -> None:
        token = CURRENT.set(exchange)
        try:
            await self._transport.send(item)
        finally:
            CURRENT.reset(token)

    async def _listen(self, model: JSONRPCRequest, item: SessionMessage) -> None:
        """Ask for news of changes, as 2026-07-28 requires. Strands would give up on a server that refuses."""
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
                self._broke(str(item))
                raise StopAsyncIteration
            if isinstance(item, LargeMessage):
                self._pass_on_memory(item)
            if isinstance(item, SessionMessage):
                item = self._addressed(item)
                if self._note_reply(item):
                    return item
                self._note_notification(item)
            # What cannot be parsed belongs to no request, but counts towards a flood.
            if await self._flood.admits(item) and isinstance(item, SessionMessage):
                return item

    def _pass_on_memory(self, item: LargeMessage) -> None:
        """Leave a large reply's room with its call, until the result is stored."""
        with item.memory:
            if isinstance(item.message, JSONRPCResponse | JSONRPCError):
                exchange = self._pending.get(_number(item.message.id))
                if exchange and exchange.memory:
                    exchange.memory.take_over(item.memory)

    def _addressed(self, item: SessionMessage) -> SessionMessage:
        """An HTTP response that bears a wrong id is its request's only reply. The SDK would wait on."""
        exchange = self.last_context.get(CURRENT) if self.last_context else None
        if exchange is None or exchange.request_id is None or exchange.reply is not None:
            return item
        if (
            not isinstance(item.message, JSONRPCResponse | JSONRPCError)
            or _number(item.message.id) == exchange.request_id
        ):
            return item
        return failed_request(exchange.request_id)

    def _note_reply(self, item: SessionMessage) -> bool:
        """Whether it is a reply that an exchange awaits."""
        match message := item.message:
            case JSONRPCResponse() if exchange := self._pending.pop(_number(message.id), None):
                exchange.reply = message.result
                if exchange.polled and exchange.caller and (said := words(message.result, "statusMessage")):
                    exchange.caller.progress(self._secrets.mask(said), None)
                if exchange.method == "tools/list":
                    message.result = tolerable_tools(message.result)
                if exchange is self.greeting and isinstance(
                    offered := message.result.get("capabilities"), dict
                ):
                    self.capabilities = offered
            case JSONRPCError() if exchange := self._pending.pop(_number(message.id), None):
                exchange.reply = message.error
            case _:
                return False
        return True

    def _note_notification(self, item: SessionMessage) -> None:
        match message := item.message:
            case JSONRPCNotification(method="notifications/subscriptions/acknowledged"):
                self._heard = True
            case JSONRPCNotification() if message.method in _CHANGES:
                self._on_news()
            case (
                JSONRPCResponse(id=ended)
                | JSONRPCError(id=ended)
                | JSONRPCNotification(method="notifications/cancelled", params={"requestId": ended})
            ) if ended == _LISTENING:
                # A subscription that ends is renewed at once; one that is refused, with the next listing.
                heard, self._listening, self._heard = self._heard, False, False
                if heard:
                    self._on_news()

    def _broke(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._on_news()

    async def _sweep(self) -> None:
        """One timer for all of a server's calls, since a `threading.Event` cannot wake an event loop."""
        while await self._busy.wait():
            await asyncio.sleep(_SWEEP_SECONDS)
            for exchange in tuple(self.active):
                exchange.stop_if_due()
            if not self.active:
                self._busy.clear()

    @property
    def last_context(self) -> Context | None:
        """The SDK handles a server's question in the context of the request whose stream brought it."""
        return getattr(self._transport.incoming, "last_context", None)

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        return None


def _belongs(request: JSONRPCRequest, exchange: RequestRecord) -> bool:
    """Its first request, the same again with a person's answers, or a look at the task that it became."""
    return not exchange.method or request.method in (exchange.method, "tasks/get", *_GREETINGS)


def _number(request_id: int | str | None) -> int | str | None:
    # Some servers echo a number as a string, and the SDK accepts that.
    return int(request_id) if isinstance(request_id, str) and request_id.isdecimal() else request_id


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
