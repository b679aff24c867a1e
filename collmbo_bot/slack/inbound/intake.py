"""Takes in message events: stores those that may be for the bot, before Slack is told that they arrived."""

import threading
from dataclasses import replace

from cachetools import LRUCache
from slack_sdk.errors import SlackApiError

from collmbo_bot.core.surface import Declined, Desk
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Admission, Turn
from collmbo_bot.engine.notices import BUSY
from collmbo_bot.slack.actions.stops import Stops, says_stop
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.errands import Errands
from collmbo_bot.slack.inbound.attention import calls, may_follow_up
from collmbo_bot.slack.inbound.messages import Identity, parse
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import look_up
from collmbo_bot.slack.surface import SlackSurface

REMEMBERED_THREADS = 50_000


def news(body: Json, me: Identity, *, every_message: bool = False) -> Origin | None:
    """The message that an event brings. An edit is news only if it adds a mention of the bot."""
    event = body["event"]
    edited = event.get("subtype") == "message_changed"
    message = parse(event["message"] if edited else event, me)
    # An edit sends `app_mention` again, with no word of what it changed; `message_changed` tells.
    if message is None or (event["type"] == "app_mention" and "edited" in event):
        return None
    origin = Origin(event["channel"], message, bool(body.get("is_ext_shared_channel")))
    if not edited:
        return origin
    before = parse(event.get("previous_message", {}), me) if message.to_me else None
    if before is None or calls(before, dm=origin.dm or every_message):
        return None
    return replace(origin, revised=may_follow_up(before))


class Intake:
    def __init__(
        self,
        client: SlackClient,
        me: Identity,
        desk: Desk,
        surface: SlackSurface,
        errands: Errands,
        stops: Stops,
    ) -> None:
        self._stops = stops
        self._client, self._me, self._desk, self._surface, self._errands = client, me, desk, surface, errands
        self._lock = threading.Lock()
        # Whether the bot has a part in a thread, for threads that the store may not know.
        self._involved: LRUCache[str, bool] = LRUCache(REMEMBERED_THREADS)

    def take(self, body: Json) -> None:
        """Raises StoreError or SlackUnavailable if Slack should deliver the event again."""
        answering = self._surface.channel(body["event"].get("channel", "")).answer
        if (origin := news(body, self._me, every_message=answering == "every message")) is None:
            return
        message = origin.message
        called = calls(message, dm=origin.dm or answering == "every message")
        if called or not message.is_reply:
            self._note(origin, involved=called)
        stop = says_stop(message)
        follows = may_follow_up(message) and (stop or answering == "conversations")
        if not (called or (follows and self._takes_part(origin))):
            return
        # Of the two events that bring a mention, only one may stop anything.
        if stop and (body["event"]["type"] == "app_mention" or self._stops.heed(origin)):
            return
        wanted = called or answering == "conversations"
        if wanted and self._desk.submit(origin.request()) is Admission.BUSY:
            self._errands.run(self._say_busy, origin)

    def _note(self, origin: Origin, *, involved: bool) -> None:
        with self._lock:
            # Events may come out of order, and a part once taken stays.
            self._involved[origin.conversation] = involved or self._involved.get(origin.conversation, False)

    def _takes_part(self, origin: Origin) -> bool:
        with self._lock:
            involved = self._involved.get(origin.conversation)
        # Another process may have taken a mention since this one made its note.
        if involved or self._desk.knows(origin.conversation):
            return True
        if involved is None:
            involved = self._probe(origin)
            self._note(origin, involved=involved)
        return involved

    def _probe(self, origin: Origin) -> bool:
        """Ask Slack about a thread that is older than both this process and the store."""
        thread = {"channel": origin.channel, "ts": origin.message.thread}
        try:
            first = look_up(self._client, "conversations.replies", limit=1, **thread)["messages"][0]
        except SlackApiError:
            return False
        root, repliers = parse(first, self._me), first.get("reply_users", ())
        return bool(root and root.to_me) or self._me.user in repliers or self._me.bot in repliers

    def _say_busy(self, origin: Origin) -> None:
        """Only to someone who would have had an answer."""
        sure = origin.message.person and calls(origin.message, dm=origin.dm)
        try:
            if sure or not isinstance(self._surface.read(Turn("", origin.request())), Declined):
                self._surface.tell(origin, BUSY.text)
        finally:
            self._desk.dismiss(origin.request())
