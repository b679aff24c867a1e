"""The model's tool for setting up a trigger. It is listed and ended as a schedule is."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from cachetools import TTLCache

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Json, Result, Server
from collmbo_bot.features.built_in import built_in, is_attended, spec
from collmbo_bot.features.feeds.sources import FeedSources
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.features.standing.tools import done
from collmbo_bot.features.triggers.slack import SlackSources
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import FeedEvent, Source, Trigger, Watch
from collmbo_bot.features.triggers.watches import NoAnswer, WatchReader
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.people.read_permissions import SLACK

TRIGGERS_PER_PERSON = 25
SHORTEST_SECONDS, USUAL_SECONDS = 30, 60

_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT, "maxItems": 20}
_PROPERTIES = {
    "task": _TEXT | {"minLength": 1, "maxLength": 2000},
    "app": _TEXT,
    "contains": _TEXT,
    "emoji": _TEXT,
    "people": _TEXTS,
    "channel": _TEXT | {"description": "Id, if not here"},
    "tool": _TEXT,
    "arguments": {"type": "object"},
    "test": _TEXT | {"maxLength": 500, "description": "Python expression on `result` (parsed JSON)"},
    "seconds": {"type": "integer", "minimum": SHORTEST_SECONDS, "maximum": 86400},
}
_DESCRIPTION = (
    "Do a task whenever one of these happens: `app` posts; `people` (ids, default the asker) react with `emoji`; "
    "`test` turns true on a polled read-only `tool`"
)
# Each kind's own argument, and the others that go with it.
_KINDS = {
    "app": {"channel", "contains"},
    "emoji": {"channel", "people"},
    "tool": {"arguments", "test", "seconds"},
    "feed": {"types"},
}


@dataclass(frozen=True)
class TriggerTools:
    agenda: Agenda
    triggers: Triggers
    slack: SlackSources
    feeds: FeedSources
    # It needs the toolbox, which is built from these tools.
    watches: Callable[[], WatchReader]
    # By call, so that the app that is stored is the one that the approved card was just checked against.
    _judged: TTLCache[str, Trigger] = field(default_factory=lambda: TTLCache(1000, 600))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def tools(self) -> list[LocalTool]:
        description, properties = _DESCRIPTION, _PROPERTIES
        if names := [server.name for server in self.feeds.servers]:
            description += "; `feed` sends an event"
            properties = properties | {"feed": _TEXT | {"enum": names}, "types": _TEXTS}
        create = spec("create_trigger", f"{description}.", properties, "task")
        # A watch's arguments go to its server.
        return [built_in(create, self._create, self._terms, is_attended, contained=False)]

    def _terms(self, context: CallContext) -> str:
        trigger = self._trigger(context)
        with self._lock:
            self._judged[trigger.id] = trigger
        if trigger.answers_in_thread:
            where = phrase("that message's thread")
        elif trigger.place.channel == trigger.place.dm:
            where = phrase("their direct messages")
        else:
            where = phrase("this channel")
        rights = phrase(
            "It runs unattended, with the asker's rights and budget, and posts in {where}. Its writes ask first, "
            "unless a rule allows them for triggers.",
            where=where,
        )
        return joined("\n", [trigger.when, rights])

    def _create(self, context: CallContext) -> Result:
        with self._lock:
            trigger = self._judged.pop(context.call.id, None)
        if trigger is None:
            raise NotAllowed("Its card is out of date. Call it again.")
        if isinstance(trigger.source, FeedEvent):
            self.feeds.require_connected(trigger.owner, trigger.source.server)
        state = ""
        if isinstance(watch := trigger.source, Watch):
            # Tried once, so that a test which does not fit the result is mended now.
            try:
                reading = self.watches().read(watch, context.request, context.turn_context, trigger.timezone)
            except NoAnswer as error:
                raise NotAllowed(f"Its first poll failed, so it is not set. {error}") from None
            trigger = replace(trigger, private_to=watch.server if reading.private else None)
            state = " The test is true already, so it fires now." if reading.is_true else " It is false now."
        if not self.triggers.add(trigger, TRIGGERS_PER_PERSON):
            raise NotAllowed(f"A person can have {TRIGGERS_PER_PERSON} triggers. Cancel one first.")
        return done(f"Trigger {trigger.id} is set.{state}")

    def _trigger(self, context: CallContext) -> Trigger:
        owner, turn_context = self.agenda.owner_for(context), context.turn_context
        source, private_to = self._source(context, owner)
        place = self.agenda.place_for(context, private=turn_context.private or private_to is not None)
        task = context.call.arguments["task"]
        return Trigger(context.call.id, owner, place, task, turn_context.timezone, source, private_to)

    def _source(self, context: CallContext, owner: str) -> tuple[Source, Server | None]:
        """Return what is to fire it, and whose private data its events hold, if that is known yet."""
        given = {name: value for name, value in context.call.arguments.items() if value}
        kinds = [kind for kind in _KINDS if kind in given]
        if len(kinds) != 1:
            raise NotAllowed(f"Give exactly one of: {', '.join(_KINDS)}.")
        (kind,) = kinds
        # Passed over, a filter would leave a trigger that fires more often than the card's reader expects.
        if stray := given.keys() - _KINDS[kind] - {kind, "task", "seconds"}:
            raise NotAllowed(f"With {kind}, leave out: {', '.join(sorted(stray))}.")
        if kind == "tool":
            if "test" not in given:
                raise NotAllowed("A watch needs a test, such as result['price'] < 60000.")
            arguments, seconds = given.get("arguments", {}), given.get("seconds", USUAL_SECONDS)
            return self.watches().watch_for(context, given["tool"], arguments, given["test"], seconds), None
        if kind == "feed":
            server, personal = self.feeds.chosen(context.turn_context, owner, given["feed"])
            types = tuple(sorted({each.casefold() for each in given.get("types", ())}))
            return FeedEvent(server=server, types=types), server if personal else None
        channel, private = self.slack.channel(context, given.get("channel", ""))
        private_to = SLACK if private and channel != context.request.channel else None
        if kind == "app":
            return self.slack.app_post(channel, given["app"], given.get("contains", "")), private_to
        return self.slack.reaction(channel, given["emoji"], given.get("people", [owner])), private_to
