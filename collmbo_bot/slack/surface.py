"""Slack as the engine sees it: who may ask, a conversation to read, and a place to reply."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.causes import IncomingMessage, PlainPost, Run
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.runs import SILENCE
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Allowed, Authorization, Declined, History, Reply, Unavailable
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Post, Request, Turn, TurnContext
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking
from collmbo_bot.slack.actions.clicks import EphemeralMessages
from collmbo_bot.slack.channels import USUAL, Channel, Channels
from collmbo_bot.slack.checks import Installation
from collmbo_bot.slack.inbound.addressing import is_addressed_to_bot, is_answered, reason_not_to_answer
from collmbo_bot.slack.inbound.downloads import Downloads
from collmbo_bot.slack.inbound.known_threads import KnownThreads
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.inbound.quiet_threads import QuietThreads
from collmbo_bot.slack.inbound.transcript import Transcriber
from collmbo_bot.slack.lookups import all_messages, cause, channel_info, direct_channel, is_in, look_up
from collmbo_bot.slack.manifest import AGENT_SCOPE
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender
from collmbo_bot.slack.outbound.status import AgentSession, Status, ThreadStatus
from collmbo_bot.slack.people.access_check import NOT_HERE, AccessCheck, AccessResult
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.views.cards import branch_card

log = logging.getLogger(__name__)

DM_MEMORY_SECONDS = 24 * 60 * 60
# A message that has waited longer than this is read again, in case it was edited or deleted.
FRESH_SECONDS = 10
# Of what has been said in a DM since a run was set up there, the run reads so many of the last messages.
RECENT_MESSAGES = 100

UNREADABLE = "The earlier messages could not be read just now. You see only this one; say so if it matters."
SHARED = "This channel is shared with another organisation, so you have no tools here."
HEARS_ALL = f"You get every message here. If one neither mentions you nor needs you, answer only {SILENCE}."
UNCHECKED = (
    "A check on the person asking failed, so you have no tools for this request. They have been told why."
)


class SlackSurface:
    """The engine's `Surface` for Slack."""

    name = "slack"

    def __init__(
        self,
        installed: Installation,
        directory: Directory,
        access_check: AccessCheck,
        sender: Sender,
        ephemerals: EphemeralMessages,
        channels: Callable[[], Channels],
        secrets: Secrets,
    ) -> None:
        self._me, self._directory, self._access_check = installed.me, directory, access_check
        self._client, self._sender, self._ephemerals = ephemerals.client, sender, ephemerals
        self._channels, self._secrets = channels, secrets
        # An app that is declared as an agent has sessions.
        self._agent = AGENT_SCOPE in installed.scopes
        # Set once there is a store to ask.
        self.quiet_threads: QuietThreads | None = None
        self.known_threads = KnownThreads(self._me)
        self._downloads = Downloads(self._client.pool, self._client.token or "", self._client.base_url)

    def authorize(self, request: Request, *, again: bool = False, unattended: bool = False) -> Authorization:
        origin, person, again = Origin.of(request), request.requester, again or unattended
        if denied := self._denied_here(origin, person):
            return denied
        if person is None:
            return Allowed(self._turn_context(origin, None))
        pending = self._access_check.begin(person, origin.team_of(person), fresh=again)
        if unattended and not self._may_still_post(origin, person):
            return Declined()
        asker = pending()
        if asker.refusal:
            notice = asker.refusal if again or is_addressed_to_bot(origin.message, dm=origin.dm) else ""
            return Unavailable(asker.doubt, notice) if asker.doubt else Declined(notice)
        turn_context = self._turn_context(origin, asker)
        if asker.doubt:
            notice = phrase("{doubt}, so I have stopped. Please ask again.", doubt=asker.doubt)
            return Unavailable(asker.doubt, notice, turn_context)
        return Allowed(turn_context)

    def history(self, turn: Turn) -> History | Declined:
        origin, person = Origin.of(turn.request), turn.request.requester
        if isinstance(turn.request.cause, Run):
            return self._history(origin, _with_own(origin, self._fetch_for_run(origin, turn.request.at)))
        if denied := self._denied_here(origin, person):
            return denied
        if not turn.leg and self.quiet_threads and self.quiet_threads.covers(origin):
            return Declined()
        if person:
            # `authorize` comes next. Its look-ups run while the thread is read.
            self._access_check.begin(person, origin.team_of(person), fresh=turn.leg > 0)
        if turn.leg:
            # A turn that has shown something is seen through, whatever has been said since.
            return self._history(origin, _with_own(origin, self._fetch(origin)))
        if (messages := self._fetch(origin, fresh=_is_fresh(turn))) is not None:
            self.known_threads.note(origin, messages)
        return self._reason_not_to_answer(origin, messages) or self._history(origin, messages)

    def likely_history(self, turn: Turn) -> History | None:
        origin = Origin.of(turn.request)
        method = "conversations.history" if origin.top_of_dm else "conversations.replies"
        follows = origin.message.is_reply or origin.dm
        if not (follows and _is_fresh(turn)) or self._client.quotas.paused_for(method):
            return None
        messages = [each for each in self.known_threads.guess(origin) if float(each.ts) > _since(origin)]
        # A private thread that goes on from a channel's takes a read of that one too.
        if not messages or messages[0].branch or self._declines(origin, messages):
            return None
        return self._history(origin, messages)

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        request, started_by = turn.request, turn.request.cause
        # After a card, they have been told already.
        notify = started_by.notify if isinstance(started_by, Run) and not turn.card else ()
        match started_by:
            case PlainPost(text=text, thread=thread, notify=people):
                to = Destination(request.channel, thread, request.requester, None, people)
                signed = started_by.shared or started_by.on_behalf
                return self._sender.reply(to, turn, remember, self._secrets.mask(text) if signed else "")
            case Run(channel=str(channel)):
                to = Destination(channel, None, request.requester, None, notify)
                return self._sender.reply(to, turn, remember)
        origin = Origin.of(request)
        to = replace(self._destination(origin, request.requester), notify=notify)
        status = self._status(turn, to)
        acknowledge = partial(self._acknowledge, turn, origin, status)
        return self._sender.reply(to, turn, remember, status=status, on_begin=acknowledge)

    def make_private(self, turn: Turn) -> Request:
        origin, person = Origin.of(turn.request), turn.request.requester
        message = origin.message
        dm = direct_channel(self._client, person or "")
        question = Transcriber(self._directory, [message]).text(message.markup)
        with speaking(lambda: self._directory.language(person)):
            head = branch_card(origin.channel, message.thread, message.ts, self._secrets.mask(question))
        thread = self._sender.post_once(Destination(dm, user=person), turn, "branch", head)
        moved = replace(origin, moved=(dm, thread)).request()
        return replace(turn.request, conversation=moved.conversation, origin=moved.origin)

    def private_channel(self, person: str) -> str:
        """Return the channel that only this person reads."""
        try:
            return str(self._client.conversations_open(users=person)["channel"]["id"])
        except SlackClientError as error:
            log.warning("Could not open a direct message: %s", cause(error))
            # Slack posts to a person's id too, but will not read or edit by it.
            return person

    def would_answer(self, origin: Origin) -> bool:
        """Whether a message that has just arrived is for the bot, and from someone whom it may help."""
        if not isinstance(self.authorize(origin.request()), Allowed):
            return False
        quiet = self.quiet_threads and self.quiet_threads.covers(origin)
        return not (quiet or self._reason_not_to_answer(origin, self._fetch(origin, fresh=True)))

    def tell(self, origin: Origin, text: str) -> None:
        self._sender.notice(self._destination(origin, origin.message.person), text)

    def tell_author(self, origin: Origin, text: str) -> None:
        """Show a line that only the message's author sees, where they wrote it."""
        message = origin.message
        with speaking(lambda: self._directory.language(message.person)):
            thread = message.thread if message.is_reply else None
            self._ephemerals.note(origin.channel, thread, message.person or "", text)

    def channel(self, channel_id: str) -> Channel:
        return self._channels().get(channel_id, USUAL)

    def _denied_here(self, origin: Origin, person: str | None) -> Declined | None:
        """Return the denial that the lists give without a look-up, if any."""
        allow_lists = self._access_check.allow_lists
        if not allow_lists.covers(origin.channel, shared=origin.shared):
            return Declined(NOT_HERE if person and is_addressed_to_bot(origin.message, dm=origin.dm) else "")
        return None if person or allow_lists.admits_apps else Declined()

    def _may_still_post(self, origin: Origin, person: str) -> bool:
        """Return False once nothing can be posted there, the person has left, or outsiders have been let in."""
        if origin.dm or origin.moved:
            return True
        try:
            channel = channel_info(self._client, origin.channel)
            opened = channel.get("is_ext_shared") and not origin.shared
            if opened or channel.get("is_archived") or not channel.get("is_member", True):
                return False
            return is_in(self._client, person, origin.channel)
        except SlackClientError as error:
            # Without the scope, or in an outage, Slack has said nothing against it.
            return cause(error) != "channel_not_found"

    def _status(self, turn: Turn, to: Destination) -> Status:
        if self._agent:
            return AgentSession(
                self._client, to, self._ephemerals.background_tasks, interrupted=turn.interrupted
            )
        return ThreadStatus(self._client, to, SendDelays(), lambda: self._directory.language(to.user))

    def _acknowledge(self, turn: Turn, origin: Origin, status: Status, turn_context: TurnContext) -> None:
        """Show that a message which expects an answer is being worked on, and say if that is without tools."""
        if not isinstance(turn.request.cause, IncomingMessage) or turn.request.cause.optional:
            return
        person, posts = turn.request.requester, turn_context.posts
        if person and turn_context.doubt:
            why = phrase("{doubt}, so I have no tools for this request.", doubt=turn_context.doubt)
            with speaking(lambda: self._directory.language(person)):
                self._ephemerals.note(origin.channel, origin.message.thread, person, why)
        # A top-level DM heads its own thread, whatever came before it.
        own = (post for post in posts if origin.top_of_dm and post.key == turn.request.key)
        title = next(own, posts[0]).text.removeprefix(f"@{self._me.name}")
        status.show(self._secrets.mask(title))

    def _reason_not_to_answer(self, origin: Origin, messages: list[InboundMessage] | None) -> Declined | None:
        declined = self._declines(origin, messages)
        now = next((each for each in messages or () if each.ts == origin.message.ts), None)
        if declined and self.quiet_threads and now and not (now.to_me or origin.message.to_me):
            self.quiet_threads.note(origin)
        return declined

    def _declines(self, origin: Origin, messages: list[InboundMessage] | None) -> Declined | None:
        now, earlier, answering = origin.message, None, self.channel(origin.channel).answer
        if messages is not None:
            if not (current := next((each for each in messages if each.ts == now.ts), None)):
                return Declined()
            index = messages.index(current)
            now, earlier = current, messages[:index]
            if origin.revised and answering == "every message" and is_answered(now, messages[index + 1 :]):
                return Declined()
        return reason_not_to_answer(origin, now, earlier, answering)

    def _destination(self, origin: Origin, person: str | None) -> Destination:
        return Destination(*origin.place, person, origin.team_of(person) or self._me.team)

    def _fetch(self, origin: Origin, *, fresh: bool = False) -> list[InboundMessage] | None:
        """Return the origin's conversation, or None if it cannot be read. `fresh`: its message has just arrived."""
        message = origin.message
        # In a channel shared with another organisation, an event gives only a file's id. The thread has the rest.
        whole = all("url_private" in file for file in message.files)
        if fresh and whole and not (message.is_reply or origin.dm):
            return [message]
        if origin.top_of_dm:
            return self._messages("conversations.history", origin.channel, oldest=f"{_since(origin):.6f}")
        return self._thread(origin.channel, message.thread)

    def _fetch_for_run(self, origin: Origin, at: float) -> list[InboundMessage] | None:
        """Return what led up to the run's set-up, and what was said last. A DM's top level has no end."""
        if not origin.top_of_dm:
            return self._fetch(origin)
        read, ts = partial(self._messages, "conversations.history", origin.channel), origin.message.ts
        if (before := read(oldest=f"{_since(origin):.6f}", latest=ts, inclusive="true")) is None:
            return None
        return before + (read(most=RECENT_MESSAGES, oldest=ts, latest=f"{at:.6f}") or [])

    def _thread(self, channel: str, ts: str) -> list[InboundMessage] | None:
        return self._messages("conversations.replies", channel, ts=ts)

    def _messages(
        self, method: str, channel: str, *, most: int = 0, **span: str
    ) -> list[InboundMessage] | None:
        arguments = {"channel": channel, "include_all_metadata": "true", **span}
        try:
            if most:
                found = look_up(self._client, method, limit=most, **arguments)["messages"][::-1]
            else:
                found = all_messages(self._client, method, **arguments)
        except SlackClientError as error:
            if cause(error) == "thread_not_found":
                return []
            log.warning("Could not read the conversation in %s: %s", channel, cause(error))
            return None
        return self._directory.messages(found)

    def _history(self, origin: Origin, messages: list[InboundMessage] | None) -> History:
        """Transcribe the messages. A private thread goes on from a channel's, as that stood at the move."""
        keyed = [(origin.key(message.ts), message) for message in messages or [origin.message]]
        branched_from, whole = None, messages is not None
        if origin.moved:
            dm, thread = origin.moved
            at = float(origin.message.ts)
            keyed = [(key, message) for key, message in keyed if float(message.ts) <= at]
            keyed += [(f"{dm}:{m.ts}", m) for m in self._thread(dm, thread) or ()]
            branched_from = (f"{origin.channel}:{origin.message.thread}", at)
        elif origin.dm and not origin.top_of_dm and (branch := keyed[0][1].branch):
            channel, thread, ts = branch.split()
            before = self._thread(channel, thread)
            keyed = [(f"{channel}:{m.ts}", m) for m in before or () if float(m.ts) <= float(ts)] + keyed
            branched_from, whole = (f"{channel}:{thread}", float(ts)), before is not None
        posts = self._posts(
            {key: message for key, message in keyed if not message.branch}, origin.message.person
        )
        return History(posts, _since(origin), branched_from, "" if whole else UNREADABLE)

    def _turn_context(self, origin: Origin, asker: AccessResult | None) -> TurnContext:
        place_has_tools = self._access_check.allow_lists.has_tools(origin.channel, shared=origin.shared)
        no_tools = SHARED if not place_has_tools else UNCHECKED if asker and asker.doubt else ""
        private, channel = self._destination(origin, None).private, self.channel(origin.channel)
        notes = [
            f"You are @{self._me.name} in Slack, in a {'direct message' if private else 'thread'}.",
            HEARS_ALL if channel.answer == "every message" and not private else "",
            no_tools,
        ]
        return TurnContext(
            posts=(),
            requester=asker.person if asker else None,
            tools_allowed=not no_tools,
            notes=" ".join(filter(None, notes)),
            private=private,
            doubt=asker.doubt if asker else "",
            timezone=asker.timezone if asker else "UTC",
            locale=asker.locale if asker else "",
            bot_user_id=self._me.user,
            prompt=channel.prompt,
            model=channel.model,
            servers=None if channel.servers is None else frozenset(channel.servers),
            skills=None if channel.skills is None else frozenset(channel.skills),
        )

    def _posts(self, messages: dict[str, InboundMessage], asker: str | None) -> list[Post]:
        transcriber = Transcriber(self._directory, list(messages.values()))
        # The asker has a check of their own.
        may_use = cache(lambda user, team: user == asker or self._access_check.may_use(user, team))
        known = cache(self._directory.known)

        def post(key: str, message: InboundMessage) -> Post:
            profile, typed = known(message.person or "", message.team), message.markup[: message.typed_length]
            return Post(
                message.turn or key,
                float(message.ts),
                transcriber.author(message),
                transcriber.text(message.markup),
                message.mine,
                self._downloads.attachments(message.files, message.person),
                key.startswith("D"),
                person=message.person,
                outside=not (message.mine or (message.person and may_use(message.person, message.team))),
                timezone=profile.timezone,
                locale=profile.locale,
                typed=None if typed == message.markup else transcriber.text(typed),
            )

        return [post(key, message) for key, message in messages.items()]


def _is_fresh(turn: Turn) -> bool:
    is_new = SYSTEM_CLOCK.now() - turn.request.at < FRESH_SECONDS
    return is_new and not (turn.interrupted or Origin.of(turn.request).revised)


def _with_own(origin: Origin, messages: list[InboundMessage] | None) -> list[InboundMessage] | None:
    """Put a stand-in for the origin's message among them, if it has been deleted."""
    if messages is None or any(each.ts == origin.message.ts for each in messages):
        return messages
    deleted = replace(origin.message, markup="[This message was deleted.]", typed_length=0)
    return sorted([*messages, deleted], key=lambda each: float(each.ts))


def _since(origin: Origin) -> float:
    """A DM's memory starts on the hour, so that its start, and with it the cached prompt, shifts only once an hour."""
    return (float(origin.message.ts) - DM_MEMORY_SECONDS) // 3600 * 3600 if origin.top_of_dm else 0.0
