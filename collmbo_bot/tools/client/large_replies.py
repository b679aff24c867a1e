"""Makes large HTTP replies wait their turn. While one waits, it is its server that holds the rest."""

import re
from collections.abc import AsyncIterator, Callable
from functools import cache

import httpx2

from collmbo_bot.core.ram_budget import (
    LARGE_BYTES,
    MemoryBudget,
    Reservation,
    has_too_many_values,
    room_for_json,
)

_EVENT_END = re.compile(rb"\n\r?\n|\r\r")


async def within_memory_budget(
    chunks: AsyncIterator[bytes], response: httpx2.Response, memory: Reservation, refuse: Callable[[], None]
) -> AsyncIterator[bytes]:
    """Pass a body on, holding back the end of each large message until `memory` has room for it.

    Room is taken only once all of the message is here, so a server that stalls in the middle of one keeps
    no other server's waiting. At a message with too many values, it calls `refuse` and ends.
    """
    is_stream = response.headers.get("content-type", "").lower().startswith("text/event-")
    url = response.request.url
    size, tail = 0, b""
    # What has been passed on of the current message.
    start = b""

    def ends_message(chunk: bytes) -> bool:
        nonlocal tail
        seen, tail = tail + chunk, (tail + chunk[-2:])[-2:]
        return is_stream and bool(_EVENT_END.search(seen))

    async for chunk in chunks:
        size += len(chunk)
        ended = ends_message(chunk)
        if size <= LARGE_BYTES:
            size, start = (0, _EVENT_END.split(chunk)[-1]) if ended else (size, start + chunk)
            yield chunk
            continue
        held = [chunk]
        with Reservation(_downloads(url.netloc, url.path)) as download:
            await download.resize_async(0 if ended else 1)
            while not ended and (more := await anext(chunks, None)) is not None:
                held.append(more)
                size, ended = size + len(more), ends_message(more)
            # Only the punctuation matters, and Latin-1 takes one byte for each byte.
            text = b"".join([start, *held]).decode("latin-1")
            if has_too_many_values(text):
                refuse()
                return
            room, start = room_for_json(text), _EVENT_END.split(held[-1])[-1]
            del text
            await memory.resize_async(room)
        held.reverse()
        while held:
            yield held.pop()
        if is_stream:
            # The SDK reads on only if that was not the result.
            memory.try_resize(0)
        size = 0


@cache
def _downloads(host: bytes, path: str) -> MemoryBudget:
    """One large reply at a time from a server, over all people's connections to it."""
    return MemoryBudget(1)
