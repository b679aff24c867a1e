"""Slack as the engine sees it: a conversation to read, and a place to reply."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.surface import Declined, Reply
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Post, Scene, Turn
from collmbo_bot.slack.attention import calls, objection
from collmbo_bot.slack.clicks import Whispers
from collmbo_bot.slack.directory import Directory, one_line
from collmbo_bot.slack.door import NOT_HERE, Door, Visitor
from collmbo_bot.slack.lookups import all_messages, cause
from collmbo_bot.slack.markup import addressees, channels, readable
from collmbo_bot.slack.messages import Identity, Message, parse
from collmbo_bot.slack.origin import Origin
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender

log = logging.getLogger(__name__)

DM_MEMORY_SECONDS = 24 * 60 * 60
# A message that has waited longer than this is read again, in case it was edited or deleted.
FRESH_SECONDS = 10

UNREADABLE = "The earlier messages could not be read just now. You see only this one; say so if it matters."
SHARED = "This channel is shared with another organisation, so you have no tools here."
UNCHECKED = (
    "A check on the person asking failed, so you have no tools for this request. They have been told why."
)


class SlackSurface:
    name = "slack"

    def __init__(
        self, me: Identity, directory: Directory, door: Door, sender: Sender, whispers: Whispers
    ) -> None:
        self._me, self._directory, self._door, self._sender = me, directory, door, sender
        self._client, self._whispers = whispers.client, whispers

    def read(self, turn: Turn) -> Scene | Declined:
        origin = Origin.of(turn.request)
        message, begun = origin.message, turn.shown > 0
        if not self._door.audience.covers(origin.channel, shared=origin.shared):
            return Declined(NOT_HERE if message.person and calls(message, dm=origin.dm) else "")
        if not (message.person or self._door.audience.admits_apps):
            return Declined()
        # After a card, the rules are applied again: to the person as they are now.
        asker = (
            self._door.begin(message.person, message.team, fresh=begun) if message.person else lambda: None
        )
        fresh = not (begun or turn.interrupted) and time.time() - turn.request.at < FRESH_SECONDS
        messages = [message] if fresh and not (message.is_reply or origin.dm) else self._fetch(origin)
        if messages is not None:
            if current := next((each for each in messages if each.ts == message.ts), None):
                message = current
            elif begun:
                message = replace(message, markup="[This message was deleted.]")
                messages = sorted([*messages, message], key=lambda each: float(each.ts))
            else:
                return Declined()
        earlier = None if messages is None else messages[: messages.index(message)]
        # A turn that has shown something is seen through, whatever has been said since.
        if not begun and (declined := objection(origin, message, earlier)):
            return declined
        visitor = asker()
        if visitor and visitor.refusal:
            return Declined(visitor.refusal if begun or calls(message, dm=origin.dm) else "")
        if visitor and visitor.doubt:
            if begun or turn.interrupted:
                # It may hold calls already, which the rules would judge without knowing this person.
                return Declined(f"{visitor.doubt}, so I have stopped. Please ask again.")
            why = f"{visitor.doubt}, so I have no tools for this request."
            self._whispers.note(origin.channel, message.thread, visitor.person.id, why)
        return self._scene(origin, messages, visitor)

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        return self._sender.reply(self._destination(Origin.of(turn.request)), turn, remember)

    def tell(self, origin: Origin, text: str) -> None:
        self._sender.notice(self._destination(origin), text)

    def _destination(self, origin: Origin) -> Destination:
        message = origin.message
        return Destination(origin.channel, message.thread, message.person, message.team or self._me.team)

    def _fetch(self, origin: Origin) -> list[Message] | None:
        if origin.top_of_dm:
            method, span = "conversations.history", {"oldest": f"{_since(origin):.6f}"}
        else:
            method, span = "conversations.replies", {"ts": origin.message.thread}
        try:
            found = all_messages(self._client, method, channel=origin.channel, **span)
        except SlackClientError as error:
            if cause(error) == "thread_not_found":
                return []
            log.warning("Could not read the conversation in %s: %s", origin.channel, cause(error))
            return None
        return [message for wire in found if (message := parse(wire, self._me))]

    def _scene(self, origin: Origin, messages: Sequence[Message] | None, asker: Visitor | None) -> Scene:
        shown = messages or [origin.message]
        everything = "\n".join(message.markup for message in shown)
        authors = [message.person for message in reversed(shown) if message.person]
        unnamed = [channel for channel, name in channels(everything).items() if not name]
        names = self._directory.names([*authors, *addressees(everything), *unnamed])
        place_has_tools = self._door.audience.has_tools(origin.channel, shared=origin.shared)
        no_tools = SHARED if not place_has_tools else UNCHECKED if asker and asker.doubt else ""
        notes = [
            f"You are @{self._me.name} in Slack, in a {'direct message' if origin.dm else 'thread'}.",
            "Write Markdown. You see only the names of attached files, not what is in them.",
            f"The person asking is in the time zone {asker.timezone}." if asker and asker.timezone else "",
            UNREADABLE if messages is None else "",
            no_tools,
        ]
        return Scene(
            posts=[self._post(origin, message, names) for message in shown],
            requester=asker.person if asker else None,
            tools_allowed=not no_tools,
            since=_since(origin),
            notes=" ".join(filter(None, notes)),
            has_files=any(message.has_files for message in shown),
        )

    def _post(self, origin: Origin, message: Message, names: Mapping[str, str]) -> Post:
        # Names are neither unique nor true, so an author carries an id, or the word "app".
        if message.person:
            author = f"{names.get(message.person) or 'someone'} ({message.person})"
        else:
            author = self._me.name if message.mine else f"{one_line(message.app or '')} (app)"
        text = readable(message.markup, names)
        return Post(origin.key(message.ts), float(message.ts), author, text, message.mine)


def _since(origin: Origin) -> float:
    return float(origin.message.ts) - DM_MEMORY_SECONDS if origin.top_of_dm else 0.0
