"""The conversations that this process has read, as far as it has heard of their changes since."""

import threading
from collections.abc import Iterable

from cachetools import TTLCache

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.inbound.messages import Identity, InboundMessage, parse
from collmbo_bot.slack.inbound.origin import Origin

# Roughly, for all conversations together.
REMEMBERED_CHARACTERS = 4_000_000
REMEMBER_SECONDS = 3600
_CHARACTERS_A_MESSAGE = 500


class KnownThreads:
    """Guesses what a read of a conversation will show. Events get lost or go to other processes, so it may be wrong."""

    def __init__(self, me: Identity) -> None:
        self._me = me
        self._lock = threading.Lock()
        # By conversation, then by ts.
        self._known: TTLCache[str, dict[str, InboundMessage]] = TTLCache(
            REMEMBERED_CHARACTERS, REMEMBER_SECONDS, getsizeof=_size
        )

    def note(self, origin: Origin, messages: Iterable[InboundMessage]) -> None:
        """Remember what a read of the origin's conversation showed."""
        with self._lock:
            self._keep(origin.conversation, {each.ts: each for each in messages})
            if origin.top_of_dm:
                self._keep(":".join(origin.place), {origin.message.ts: origin.message})

    def hear(self, event: Json) -> None:
        """Apply an event that tells of a new message, an edit or a deletion."""
        if event.get("type") != "message":
            return
        wire = event.get("message") or event.get("previous_message") or event
        ts, channel = wire.get("ts", ""), event.get("channel", "")
        thread = wire.get("thread_ts") or ts
        with self._lock:
            places = (f"{channel}:{thread}", *([channel] if thread == ts else []))
            conversations = [each for each in places if each in self._known]
        if not conversations:
            return
        deleted = event.get("subtype") == "message_deleted"
        message = None if deleted else parse(wire, self._me)
        with self._lock:
            for conversation in conversations:
                if known := self._known.get(conversation):
                    others = {key: each for key, each in known.items() if key != ts}
                    self._keep(conversation, others | ({ts: message} if message else {}))

    def guess(self, origin: Origin) -> list[InboundMessage]:
        """Return the conversation with the origin's message, oldest first, or nothing if it is not known."""
        with self._lock:
            known = self._known.get(origin.conversation)
        if not known:
            return []
        return sorted((known | {origin.message.ts: origin.message}).values(), key=lambda each: float(each.ts))

    def _keep(self, conversation: str, messages: dict[str, InboundMessage]) -> None:
        self._known.pop(conversation, None)
        if _size(messages) <= REMEMBERED_CHARACTERS:
            self._known[conversation] = messages


def _size(messages: dict[str, InboundMessage]) -> int:
    return sum(_CHARACTERS_A_MESSAGE + len(each.markup) for each in messages.values())
