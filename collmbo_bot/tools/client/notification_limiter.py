"""Keeps a server that sends too much unasked from taking the bot's time and memory."""

import logging
import time

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCNotification

from collmbo_bot.tools.client.limits import MAX_HANDLED_A_SECOND, MAX_READ_A_SECOND

log = logging.getLogger(__name__)


class NotificationLimiter:
    """Slows the reading of a server that floods.

    Never ends the session: the protocol allows any rate, and a call's result may be behind the noise.
    """

    def __init__(self, server: str) -> None:
        self._server = server
        self._count, self._until, self._logged = 0, 0.0, False

    async def admits(self, item: SessionMessage | Exception) -> bool:
        """Say whether to handle a message that no request awaits. While this waits, nothing is read."""
        if (now := time.monotonic()) >= self._until:
            self._count, self._until = 0, now + 1
        self._count += 1
        if self._count <= MAX_HANDLED_A_SECOND:
            return True
        if not self._logged:
            self._logged = True
            log.warning(
                "MCP server %s sends over %d messages a second. Some of its progress is skipped.",
                self._server,
                MAX_HANDLED_A_SECOND,
            )
        needed = _needed(item)
        if needed or self._count >= MAX_READ_A_SECOND:
            await anyio.sleep(self._until - now)
        return needed


def _needed(item: SessionMessage | Exception) -> bool:
    """Say whether someone would wait for ever if it were skipped."""
    if isinstance(item, Exception):
        return False
    message = item.message
    return not isinstance(message, JSONRPCNotification) or message.method == "notifications/cancelled"
