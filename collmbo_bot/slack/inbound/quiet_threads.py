"""Threads in which people talk to each other, so that each of their replies does not cost a read from Slack."""

import threading

from cachetools import TTLCache

from collmbo_bot.core.surface import TurnService
from collmbo_bot.slack.inbound.origin import Origin

REMEMBERED = 10_000
# An edit or a deletion can also make the bot listen again, and only a fresh read shows that.
REMEMBER_SECONDS = 60


class QuietThreads:
    """Remembers threads that are not for the bot.

    Once one reply is found not to be for the bot, no later one is until the bot is mentioned.
    """

    def __init__(self, turn_service: TurnService) -> None:
        self._turn_service = turn_service
        self._lock = threading.Lock()
        self._since: TTLCache[str, float] = TTLCache(REMEMBERED, REMEMBER_SECONDS)

    def note(self, origin: Origin) -> None:
        """Remember that the thread, as it was read, showed this reply not to be for the bot."""
        with self._lock:
            self._since[origin.conversation] = float(origin.message.ts)

    def covers(self, origin: Origin) -> bool:
        """Whether the message is known not to be for the bot. Raises StoreError."""
        with self._lock:
            if origin.message.to_me:
                self._since.pop(origin.conversation, None)
            since = self._since.get(origin.conversation)
        if since is None or float(origin.message.ts) <= since:
            return False
        # Another process may have taken the mention.
        later = self._turn_service.requests_since(origin.conversation, since)
        return not any(request.origin.get("message", {}).get("to_me") for request in later)
