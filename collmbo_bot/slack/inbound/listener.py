"""Takes in message events: stores those that may be for the bot, before Slack is told that they arrived."""

import threading
from concurrent.futures import wait
from dataclasses import replace

from cachetools import LRUCache, TTLCache
from slack_sdk.errors import SlackApiError

from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Admission
from collmbo_bot.engine.notices import BUSY
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.stops import StopActions, says_stop
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.inbound.addressing import is_addressed_to_bot, may_follow_up
from collmbo_bot.slack.inbound.messages import parse
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import look_up
from collmbo_bot.slack.people.directory import Directory
from collmbo_bot.slack.surface import SlackSurface

REMEMBERED_THREADS = 50_000
# Threads that the store does not know are looked at so often in a minute, and no more. Slack allows 50 reads
# of a thread in that time, and answers need them.
PROBES_A_MINUTE = 5
# An event must be acknowledged within three seconds. A slower look goes on after that.
PROBE_SECONDS = 1.0
HEARD = phrase("Got it. I will read this before I make another call.")
QUEUED = phrase("Other requests are taking long, so yours is waiting its turn. I will answer it.")


def message_from_event(body: Json, directory: Directory, *, every_message: bool = False) -> Origin | None:
    """The message that an event brings. An edit is news only if it adds a mention of the bot."""
    event, me, is_person = body["event"], directory.me, directory.is_person
    edited = event.get("subtype") == "message_changed"
    message = parse(event["message"] if edited else event, me, is_person)
    # An edit sends `app_mention` again, with no word of what it changed; `message_changed` tells.
    if message is None or (event["type"] == "app_mention" and "edited" in event):
        return None
    origin = Origin(event["channel"], message, bool(body.get("is_ext_shared_channel")))
    if not edited:
        return origin
    before = parse(event.get("previous_message", {}), me, is_person) if message.to_me else None
    if before is None or is_addressed_to_bot(before, dm=origin.dm):
        return None
    return replace(origin, revised=every_message or may_follow_up(before))


class MessageListener:
    """Decides which messages become turns."""

    def __init__(
        self,
        client: SlackClient,
        directory: Directory,
        turn_service: TurnService,
        surface: SlackSurface,
        background_tasks: BackgroundTasks,
        stops: StopActions,
    ) -> None:
        self._client, self._directory, self._turn_service = client, directory, turn_service
        self._surface, self._background_tasks, self._stops = surface, background_tasks, stops
        self._lock = threading.Lock()
        # Whether the bot has a part in a thread, for threads that the store may not know.
        self._involved: LRUCache[str, bool] = LRUCache(REMEMBERED_THREADS)
        # By a request's key, the type of the first event that brought it.
        self._first_events: LRUCache[str, str] = LRUCache(1000)
        self._probes: TTLCache[object, None] = TTLCache(PROBES_A_MINUTE, 60)

    def take(self, body: Json) -> None:
        """Raises StoreError if Slack should deliver the event again."""
        answering = self._surface.channel(body["event"].get("channel", "")).answer
        origin = message_from_event(body, self._directory, every_message=answering == "every message")
        if origin is None:
            return
        if origin.revised and not self._had_turn(origin):
            origin = replace(origin, revised=False)
        message = origin.message
        called = is_addressed_to_bot(message, dm=origin.dm or answering == "every message")
        if called or not message.is_reply:
            self._note(origin, involved=called)
        stop = says_stop(message)
        follows = may_follow_up(message) and (stop or answering == "conversations")
        involved = called or (follows and self._takes_part(origin))
        if involved is None and answering == "conversations":
            self._ask_slack(origin)
        if not involved:
            return
        # Of the two events that bring a mention, only one may stop anything.
        if stop and (body["event"]["type"] == "app_mention" or self._stops.stop_by_message(origin)):
            return
        if (called or answering == "conversations") and self._is_first(origin, body["event"]["type"]):
            self._submit(origin)

    def _is_first(self, origin: Origin, event_type: str) -> bool:
        """Of the two events that bring a mention, only the first need be stored. If that fails, it comes again."""
        with self._lock:
            return self._first_events.setdefault(origin.key(origin.message.ts), event_type) == event_type

    def _had_turn(self, origin: Origin) -> bool:
        """Whether the message was stored before an edit added the mention."""
        first = replace(origin, revised=False).request()
        stored = self._turn_service.requests_since(first.conversation, first.at)
        # A finished turn has no origin any more.
        return any(
            each.key == first.key and not (each.origin and Origin.of(each).message.to_me) for each in stored
        )

    def _submit(self, origin: Origin) -> None:
        hears_all = self._surface.channel(origin.channel).answer == "every message"
        cause = IncomingMessage(optional=hears_all and not is_addressed_to_bot(origin.message, dm=origin.dm))
        match self._turn_service.submit(replace(origin.request(), cause=cause)):
            case Admission.BUSY:
                self._background_tasks.run(self._say_busy, origin)
            case Admission.STEERING:
                self._background_tasks.run(self._acknowledge, origin, HEARD)
            case Admission.QUEUED:
                self._background_tasks.run(self._acknowledge, origin, QUEUED)

    def _note(self, origin: Origin, *, involved: bool) -> None:
        with self._lock:
            # Events may come out of order, and a part once taken stays.
            self._involved[origin.conversation] = involved or self._involved.get(origin.conversation, False)

    def _takes_part(self, origin: Origin) -> bool | None:
        """Whether the bot has a part in the thread. None if that is older than both this process and the store."""
        with self._lock:
            involved = self._involved.get(origin.conversation)
        # Another process may have taken a mention since this one made its note.
        return involved or self._turn_service.knows(origin.conversation) or involved

    def _ask_slack(self, origin: Origin) -> None:
        """Submit a reply in an unknown thread if Slack shows that the bot has a part there. Doubt means silence."""
        if self._may_probe():
            probe = self._background_tasks.run(self._probe, origin)
            if wait([probe], PROBE_SECONDS).done:
                probe.result()

    def _may_probe(self) -> bool:
        with self._lock:
            if len(self._probes) == PROBES_A_MINUTE or self._client.quotas.paused_for(
                "conversations.replies"
            ):
                return False
            self._probes[object()] = None
            return True

    def _probe(self, origin: Origin) -> None:
        thread = {"channel": origin.channel, "ts": origin.message.thread}
        try:
            first = look_up(self._client, "conversations.replies", limit=1, **thread)["messages"][0]
        except SlackApiError:
            first = {}
        except SlackUnavailable:
            if self._may_probe():
                self._probe(origin)
            return
        me, repliers = self._directory.me, first.get("reply_users", ())
        involved = (
            bool((root := parse(first, me)) and root.to_me) or me.user in repliers or me.bot in repliers
        )
        self._note(origin, involved=involved)
        if involved:
            self._submit(origin)

    def _gets_answer(self, origin: Origin) -> bool:
        sure = origin.message.person and is_addressed_to_bot(origin.message, dm=origin.dm)
        return bool(sure) or self._surface.would_answer(origin)

    def _acknowledge(self, origin: Origin, text: str) -> None:
        if self._gets_answer(origin):
            self._surface.tell_author(origin, text)

    def _say_busy(self, origin: Origin) -> None:
        """Only to someone who would have had an answer."""
        try:
            if self._gets_answer(origin):
                self._surface.tell(origin, BUSY.text)
        finally:
            self._turn_service.dismiss(origin.request())
