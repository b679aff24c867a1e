"""Transports to servers that are reached by URL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCRequest

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.http_client import LOST, RecordingClient
from collmbo_bot.tools.client.limits import MAX_MESSAGE_BYTES, TOO_LARGE
from collmbo_bot.tools.client.request_record import CURRENT
from collmbo_bot.tools.client.transport import (
    LargeMessage,
    ServerFault,
    Transport,
    encode_message,
    failed_request,
    read_message,
)


@asynccontextmanager
async def streamable_transport(url: str, client: RecordingClient) -> AsyncIterator[Transport]:
    streams = streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES)
    async with client, streams as (incoming, outgoing):
        yield Transport(incoming, outgoing.send)


@asynccontextmanager
async def sse_transport(url: str, client: RecordingClient) -> AsyncIterator[Transport]:
    """The 2024 transport. The SDK's own stops at 1 MiB an event, and for good after one refused request."""
    inbox, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()

    async def listen(events: AsyncIterator[httpx2.ServerSentEvent]) -> None:
        with inbox:
            try:
                async for event in events:
                    message = await read_message(event.data) if event.event == "message" else None
                    try:
                        await inbox.send(message or ValueError("Not MCP"))
                    except BaseException:
                        if isinstance(message, LargeMessage):
                            message.memory.close()
                        raise
            except httpx2.SSEError:
                await inbox.send(ServerFault(TOO_LARGE))
            except ServerFault as fault:
                await inbox.send(fault)

    async def send(message: SessionMessage) -> None:
        headers = {"content-type": "application/json"}
        response = await client.post(endpoint, content=encode_message(message), headers=headers)
        if response.is_success and (record := CURRENT.get()):
            # The reply comes on the other stream, so this response's body means nothing.
            record.fail("")
        if not response.is_success and isinstance(message.message, JSONRPCRequest):
            # If the stream has ended, the session fails the request itself.
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await inbox.send(failed_request(message.message.id))

    async with inbox, incoming, client, client.sse(url, max_event_size=MAX_MESSAGE_BYTES) as source:
        events = aiter(source)
        endpoint = await _endpoint(httpx2.URL(url), events)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(listen, events)
            yield Transport(incoming, send)
            tasks.cancel_scope.cancel()


async def _endpoint(url: httpx2.URL, events: AsyncIterator[httpx2.ServerSentEvent]) -> httpx2.URL:
    async for event in events:
        if event.event == "endpoint":
            endpoint = url.join(event.data)
            # Our headers hold this server's key.
            if (endpoint.scheme, endpoint.netloc) != (url.scheme, url.netloc):
                raise ServerFault(phrase("it wants its messages sent to another host"))
            return endpoint
    raise ServerFault(LOST)
