"""The interface of a transport, and the parsing of the messages that it carries."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from mcp.shared.message import SessionMessage
from mcp.types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from collmbo_bot.core.ram_budget import (
    LARGE_BYTES,
    PROCESSING,
    Reservation,
    has_too_many_values,
    room_for_json,
)
from collmbo_bot.tools.client.limits import TOO_MANY_VALUES


class ServerFault(Exception):
    """A server cannot be used. The text says what the server did, in words that are safe to show."""


@dataclass(frozen=True)
class Transport:
    # Ends, or raises ServerFault, when the server is gone.
    incoming: AsyncIterator[SessionMessage | Exception]
    # Raises anyio's BrokenResourceError or ClosedResourceError only if the message did not leave.
    send: Callable[[SessionMessage], Awaitable[None]]


class LargeMessage(SessionMessage):
    """A message with its room in memory, which whoever receives it must take over or close."""

    memory: Reservation


async def read_message(data: bytes | str) -> SessionMessage | None:
    """Parse a message, a large one only once there is room for it. None if it is not JSON-RPC."""
    if len(data) <= LARGE_BYTES:
        return parse_message(_text(data))
    with Reservation(PROCESSING) as memory:
        await memory.resize_async(_room(data))
        if (parsed := parse_message(_text(data))) is None:
            return None
        message = LargeMessage(parsed.message)
        message.memory = Reservation(PROCESSING)
        message.memory.take_over(memory)
        return message


def _room(data: bytes | str) -> int:
    text = data if isinstance(data, str) else data.decode("latin-1")
    if has_too_many_values(text):
        raise ServerFault(TOO_MANY_VALUES)
    return room_for_json(text)


def _text(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode("utf-8-sig", errors="replace")


def parse_message(text: str) -> SessionMessage | None:
    """Parse a message. None if the text is not JSON-RPC."""
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            # JavaScript cuts text in the middle of a surrogate pair, which nothing downstream could encode.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return None


def failed_request(request_id: int | str) -> SessionMessage:
    """Make the error that ends the session's wait for a reply that will not come."""
    error = ErrorData(code=PARSE_ERROR, message="No reply")
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=request_id, error=error))


def encode_message(message: SessionMessage) -> bytes:
    return message.message.model_dump_json(by_alias=True, exclude_unset=True).encode()
