"""Slack as the engine sees it: a conversation to read, and a place to reply."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from cachetools import LRUCache
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Declined, Reply
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Post, Request, Turn, TurnContext
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import language_of, speaking
from collmbo_bot.slack.actions.clicks import EphemeralMessages
from collmbo_bot.slack.channels import USUAL, Channel, Channels
from collmbo_bot.slack.inbound.addressing import is_addressed_to_bot, reason_not_to_answer
from collmbo_bot.slack.inbound.downloads import Downloads
from collmbo_bot.slack.inbound.messages import Identity, InboundMessage, parse
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.inbound.quiet_threads import QuietThreads
from collmbo_bot.slack.inbound.transcript import Transcriber
from collmbo_bot.slack.lookups import all_messages, cause, direct_channel
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.people.access_check import NOT_HERE, AccessCheck, AccessResult
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.sessions import Sessions
from collmbo_bot.slack.views.cards import branch_card

log = logging.getLogger(__name__)

DM_MEMORY_SECONDS = 24 * 60 * 60
# A message that has waited longer than this is read again, in case it was edited or deleted.
FRESH_SECONDS = 10
# More than the turns that can run at once.
_BRANCHES = 10_000

UNREADABLE = "The earlier messages could not be read just now. You see only this one; say so if it matters."
SHARED = "This channel is shared with another organisation, so you have no tools here."
LANGUAGE = "The asker's Slack is set to {}: use that language unless they write in another."
UNCHECKED = (
    "A check on the person asking failed, so you have no tools for this request. They have been told why."
)


@dataclass(frozen=True)
class _Context:
    # Oldest first, each with its key.
    messages: list[tuple[str, InboundMessage]]
    branched_from: tuple[str, float] | None
    # Slack gave all of it.
    whole: bool


class SlackSurface:
    name = "slack"

    def __init__(
        self,
        me: Identity,
        directory: Directory,
        access_check: AccessCheck,
        sender: Sender,
        ephemerals: EphemeralMessages,
        sessions: Sessions,
        channels: Channels,
        secrets: Secrets,
    ) -> None:
        self._me, self._directory, self._access_check, self._sender = me, directory, access_check, sender
        self._client, self._ephemerals = ephemerals.client, ephemerals
        self._sessions, self._channels, self._secrets = sessions, channels, secrets
        # Set once there is a store to ask.
        self.quiet_threads: QuietThreads | None = None
        self._lock = threading.Lock()
        self._branches: LRUCache[str, None] = LRUCache(_BRANCHES)
        self._downloads = Downloads(self._client.pool, self._client.token or "", self._client.base_url)

    def read(self, turn: Turn) -> TurnContext | Declined:
        origin = Origin.of(turn.request)
        message, begun = origin.message, turn.leg > 0
        if declined := self._unheard(origin, begun=begun):
            return declined
        # After a card, the rules are applied again: to the person as they are now.
        asker = (
            self._access_check.begin(message.person, message.team, fresh=begun)
            if message.person
            else lambda: None
        )
        fresh = not (begun or turn.interrupted) and time.time() - turn.request.at < FRESH_SECONDS
        # In a channel shared with another organisation, an event gives only a file's id. The thread has the rest.
        whole = all("url_private" in file for file in message.files)
        alone = fresh and whole and not (message.is_reply or origin.dm)
        messages = [message] if alone else self._fetch(origin)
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
        if not begun and (declined := self._objection(origin, message, earlier)):
            return declined
        access_result = asker()
        if access_result and access_result.refusal:
            return Declined(
                access_result.refusal if begun or is_addressed_to_bot(message, dm=origin.dm) else ""
            )
        if access_result and access_result.doubt:
            if begun or turn.interrupted:
                # It may hold calls already, which the rules would judge without knowing this person.
                return Declined(
                    phrase("{doubt}, so I have stopped. Please ask again.", doubt=access_result.doubt)
                )
            why = phrase("{doubt}, so I have no tools for this request.", doubt=access_result.doubt)
            with speaking(lambda: language_of(access_result.locale)):
                self._ephemerals.note(origin.channel, message.thread, access_result.person.id, why)
        turn_context = self._turn_context(origin, self._context(origin, messages), access_result)
        if turn_context.branched_from:
            with self._lock:
                self._branches[origin.conversation] = None
        # A top-level DM heads its own thread, whatever came before it.
        own = (post for post in turn_context.posts if origin.top_of_dm and post.key == turn.request.key)
        title = next(own, turn_context.posts[0]).text.removeprefix(f"@{self._me.name}")
        self._sessions.begin(turn, self._destination(origin), self._secrets.mask(title))
        return turn_context

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        origin = Origin.of(turn.request)
        to = self._destination(origin)
        shared = origin.message.markup if origin.sharing else ""
        shareable, status = partial(self._is_branch, origin), partial(self._sessions.status, turn)
        on_post = partial(self._sessions.clear_status, turn)
        reply = self._sender.reply(to, turn, remember, shared, shareable, status, on_post)
        return self._sessions.ending_with(reply, turn, to)

    def make_private(self, turn: Turn) -> Request:
        origin, person = Origin.of(turn.request), turn.request.requester
        message = origin.message
        dm = direct_channel(self._client, person or "")
        question = Transcriber(self._me, self._directory, [message]).text(message)
        with speaking(lambda: self._directory.language(person)):
            head = branch_card(origin.channel, message.thread, message.ts, self._secrets.mask(question))
        thread = self._sender.post_once(Destination(dm, None, person, None), turn, "branch", head)
        moved = replace(origin, moved=(dm, thread)).request()
        return replace(
            turn.request, conversation=moved.conversation, origin=turn.request.origin | moved.origin
        )

    def tell(self, origin: Origin, text: str) -> None:
        self._sender.notice(self._destination(origin), text)

    def channel(self, channel_id: str) -> Channel:
        return self._channels.get(channel_id, USUAL)

    def _is_branch(self, origin: Origin) -> bool:
        """Whether its thread goes on from a channel's. Known once the turn has been read."""
        with self._lock:
            return origin.conversation in self._branches

    def _objection(
        self, origin: Origin, now: InboundMessage, earlier: list[InboundMessage] | None
    ) -> Declined | None:
        declined = reason_not_to_answer(origin, now, earlier, self.channel(origin.channel).answer)
        if (
            declined
            and self.quiet_threads
            and earlier is not None
            and not (now.to_me or origin.message.to_me)
        ):
            self.quiet_threads.note(origin)
        return declined

    def _unheard(self, origin: Origin, *, begun: bool) -> Declined | None:
        """What can be declined without asking Slack."""
        message = origin.message
        if origin.sharing or (not begun and self.quiet_threads and self.quiet_threads.covers(origin)):
            return Declined()
        if not self._access_check.allow_lists.covers(origin.channel, shared=origin.shared):
            return Declined(NOT_HERE if message.person and is_addressed_to_bot(message, dm=origin.dm) else "")
        return None if message.person or self._access_check.allow_lists.admits_apps else Declined()

    def _destination(self, origin: Origin) -> Destination:
        message = origin.message
        return Destination(*origin.place, message.person, message.team or self._me.team)

    def _fetch(self, origin: Origin) -> list[InboundMessage] | None:
        if origin.top_of_dm:
            return self._messages("conversations.history", origin.channel, oldest=f"{_since(origin):.6f}")
        return self._thread(origin.channel, origin.message.thread)

    def _thread(self, channel: str, ts: str) -> list[InboundMessage] | None:
        return self._messages("conversations.replies", channel, ts=ts)

    def _messages(self, method: str, channel: str, **span: str) -> list[InboundMessage] | None:
        try:
            found = all_messages(self._client, method, channel=channel, include_all_metadata="true", **span)
        except SlackClientError as error:
            if cause(error) == "thread_not_found":
                return []
            log.warning("Could not read the conversation in %s: %s", channel, cause(error))
            return None
        is_person = cache(self._directory.is_person)
        return [message for wire in found if (message := parse(wire, self._me, is_person))]

    def _context(self, origin: Origin, messages: list[InboundMessage] | None) -> _Context:
        """A private thread goes on from a channel's thread, as that stood at the request that moved."""
        own = [(origin.key(message.ts), message) for message in messages or [origin.message]]
        if origin.moved:
            dm, thread = origin.moved
            at = float(origin.message.ts)
            trunk = (f"{origin.channel}:{origin.message.thread}", at)
            later = self._thread(dm, thread) or []
            own = [(key, message) for key, message in own if float(message.ts) <= at]
            return _Context([*own, *((f"{dm}:{m.ts}", m) for m in later)], trunk, messages is not None)
        if origin.dm and not origin.top_of_dm and (branch := own[0][1].branch):
            channel, thread, ts = branch.split()
            before = self._thread(channel, thread)
            earlier = [(f"{channel}:{m.ts}", m) for m in before or () if float(m.ts) <= float(ts)]
            return _Context([*earlier, *own], (f"{channel}:{thread}", float(ts)), before is not None)
        return _Context(own, None, messages is not None)

    def _turn_context(self, origin: Origin, context: _Context, asker: AccessResult | None) -> TurnContext:
        shown = {key: message for key, message in context.messages if not message.branch}
        words = Transcriber(self._me, self._directory, list(shown.values()))
        place_has_tools = self._access_check.allow_lists.has_tools(origin.channel, shared=origin.shared)
        no_tools = SHARED if not place_has_tools else UNCHECKED if asker and asker.doubt else ""
        private, channel = self._destination(origin).private, self.channel(origin.channel)
        notes = [
            f"You are @{self._me.name} in Slack, in a {'direct message' if private else 'thread'}.",
            "Write Markdown.",
            LANGUAGE.format(asker.locale) if asker and asker.locale else "",
            "" if context.whole else UNREADABLE,
            no_tools,
        ]
        return TurnContext(
            posts=[self._post(key, message, words) for key, message in shown.items()],
            requester=asker.person if asker else None,
            tools_allowed=not no_tools,
            since=_since(origin),
            notes=" ".join(filter(None, notes)),
            private=private,
            branched_from=context.branched_from,
            timezone=asker.timezone if asker else "UTC",
            bot_user_id=self._me.user,
            prompt=channel.prompt,
            model=channel.model,
            servers=None if channel.servers is None else frozenset(channel.servers),
        )

    def _post(self, key: str, message: InboundMessage, words: Transcriber) -> Post:
        files = self._downloads.attachments(message.files, message.person)
        author, text = words.author(message), words.text(message)
        return Post(
            message.turn or key, float(message.ts), author, text, message.mine, files, key.startswith("D")
        )


def _since(origin: Origin) -> float:
    return float(origin.message.ts) - DM_MEMORY_SECONDS if origin.top_of_dm else 0.0
