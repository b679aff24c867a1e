"""Triggers on an app's post or a reaction: who may fire one, and hearing that they have."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import Declined
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import Json
from collmbo_bot.features.triggers.firing import FEATURE, run_request
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import AppPost, Reaction, Trigger, post_topic, reaction_topic
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.bot import SlackBot
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.inbound.listener import message_from_event
from collmbo_bot.slack.inbound.messages import InboundMessage, parse
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.inbound.transcript import Transcriber
from collmbo_bot.slack.lookups import cause, look_up
from collmbo_bot.slack.people.directory import one_line
from collmbo_bot.text import folded

# An app is looked for among so many of a channel's last messages.
_RECENT_MESSAGES = 200
# Slack reports these under their other names.
_EMOJI_ALIASES = {"thumbsup": "+1", "thumbsdown": "-1"}

NO_APPS = phrase("ALLOWED_USERS does not let apps use this bot. An admin can add `apps` to it.")
NO_REACTIONS = phrase(
    "I cannot see reactions. An admin must give this Slack app the scope reactions:read and the event "
    "reaction_added, and reinstall it."
)
UNREADABLE = phrase(
    "That channel cannot be followed from here. You and I must both be in it, and a private one is followed only "
    "there or from a direct message."
)


@dataclass(frozen=True)
class SlackSources:
    """Finds the channel, the app and the people that a trigger names. Each method may raise NotAllowed."""

    slack: SlackBot

    def channel(self, context: CallContext, given: str) -> tuple[str, bool]:
        """Return the channel's id, and whether what is said there is private data."""
        if not (found := re.search(r"\b[CGD][A-Z0-9]{8,}\b", given or context.request.channel)):
            raise NotAllowed("Give the channel's id. The person can link the channel with #.")
        try:
            private = self.slack.read_permissions.require(context, found[0])
            # Slack sends no events from a channel that the bot is not in, and refuses this there.
            look_up(self.slack.client, "conversations.history", channel=found[0], limit=1)
        except (NotAllowed, SlackClientError):
            raise NotAllowed(UNREADABLE) from None
        return found[0], private

    def app_post(self, channel: str, app: str, contains: str) -> AppPost:
        if not self.slack.access_check.allow_lists.admits_apps:
            raise NotAllowed(NO_APPS)
        apps = self._apps_in(channel)
        found = [(bot, name) for bot, name in apps if folded(app) in (folded(bot), folded(name))]
        if len({bot for bot, _ in found}) != 1:
            known = ", ".join(f"{name} ({bot})" for bot, name in apps[:20]) or phrase("none")
            raise NotAllowed(
                phrase(
                    "No app named {name} has posted there lately, or several have. Those that have posted: {known}. "
                    "Name one by its id, or have the app post once.",
                    name=one_line(app),
                    known=known,
                )
            )
        bot, name = found[0]
        return AppPost(
            channel=channel, channel_name=self._name(channel), bot=bot, name=name, contains=contains
        )

    def reaction(self, channel: str, emoji: str, people: Sequence[str]) -> Reaction:
        if "reactions:read" not in self.slack.installed.scopes:
            raise NotAllowed(NO_REACTIONS)
        if not re.fullmatch(r"[\w+'-]+", emoji := _emoji_name(emoji)):
            raise NotAllowed("Give the emoji's name in Slack, such as white_check_mark.")
        names = {}
        for given in people:
            found = re.search(r"\b[UW][A-Z0-9]{8,}\b", given)
            if not (found and self.slack.directory.is_person(found[0])):
                raise NotAllowed(f"{given!r} is not a person's member id.")
            access = self.slack.access_check.admit(found[0], None, channel)
            if access.refusal or access.doubt:
                raise NotAllowed(
                    phrase("{name} may not use this bot, so cannot fire a trigger.", name=access.person.name)
                )
            names[found[0]] = access.person.name
        return Reaction(channel=channel, channel_name=self._name(channel), emoji=emoji, people=names)

    def _apps_in(self, channel: str) -> list[tuple[str, str]]:
        """Return the id and name of each other app that has posted there lately."""
        slack = self.slack
        try:
            page = look_up(slack.client, "conversations.history", channel=channel, limit=_RECENT_MESSAGES)
        except SlackClientError as error:
            raise NotAllowed(
                phrase("Slack did not show the channel ({cause}). Try again.", cause=cause(error))
            ) from None
        posts = [
            (wire["bot_id"], parse(wire, slack.installed.me, slack.directory.is_person))
            for wire in page["messages"]
            if wire.get("bot_id")
        ]
        return sorted({(bot, one_line(post.app)) for bot, post in posts if post and post.app})

    def _name(self, channel: str) -> str:
        name = self.slack.directory.names([channel]).get(channel)
        return f"#{name}" if name else channel


@dataclass(frozen=True)
class SlackEvents:
    """Fires the triggers that an event matches. An event that matches none costs one look into a set."""

    slack: SlackBot
    triggers: Triggers
    wake: Callable[[], None]

    def posted(self, body: Json) -> None:
        event, slack = body["event"], self.slack
        if not (bot := event.get("bot_id")):
            return
        if not (waiting := self.triggers.waiting_for(post_topic(event.get("channel", ""), bot))):
            return
        origin = message_from_event(body, slack.directory)
        if origin is None or origin.message.app is None:
            return
        message = origin.message
        text, mention = Transcriber(slack.directory, [message]).text(message.markup), message.to_me
        for trigger in waiting:
            source = trigger.source
            if not isinstance(source, AppPost) or folded(source.contains) not in folded(text):
                continue
            if not slack.access_check.allow_lists.admits_apps:
                self.triggers.pause(trigger.id, NO_APPS)
                continue
            answers_mention = mention and trigger.answers_in_thread and not self._is_denied(trigger)
            if self._fire(trigger, origin, source.name, text, mentioned=answers_mention) and answers_mention:
                mention = False
        self.wake()

    def reacted(self, body: Json) -> None:
        event = body["event"]
        user, item, emoji = event.get("user"), event.get("item") or {}, _emoji_name(event.get("reaction", ""))
        waiting = [
            trigger
            for trigger in self.triggers.waiting_for(reaction_topic(item.get("channel", ""), emoji))
            if isinstance(trigger.source, Reaction) and user in trigger.source.people
        ]
        if not waiting:
            return
        access = self.slack.access_check.admit(user, None, item["channel"])
        if access.doubt:
            # Unacknowledged, the event comes again.
            raise SlackUnavailable(access.doubt, maybe_done=False)
        if access.refusal or not (message := self._message(item["channel"], item["ts"])):
            return
        words = Transcriber(self.slack.directory, [message])
        text = (
            f"{access.person.name} ({user}) added :{emoji}: to this message from {words.author(message)}:\n"
            f"{words.text(message.markup)}"
        )
        for trigger in waiting:
            self._fire(trigger, Origin(item["channel"], message), "Slack", text)
        self.wake()

    def _fire(
        self, trigger: Trigger, origin: Origin, source: str, text: str, *, mentioned: bool = False
    ) -> bool:
        # As the channel was at set-up, so that the engine notices if outsiders have been let in since.
        post = replace(origin, shared=Origin.of(trigger.place.source).shared).request()
        # Under a mention's own key, the run takes the place of that mention's turn.
        key = post.key if mentioned else f"{FEATURE}:{trigger.id}:{origin.message.ts}"
        under = post if trigger.answers_in_thread else None
        return self.triggers.fire(
            trigger.id, run_request(trigger, key, source, text, under, mentioned=mentioned)
        )

    def _is_denied(self, trigger: Trigger) -> bool:
        """Whether its runs would be refused, as when its owner has left. Such a run answers no mention."""
        return isinstance(self.slack.surface.authorize(trigger.place.source, unattended=True), Declined)

    def _message(self, channel: str, ts: str) -> InboundMessage | None:
        """Return the message, whether or not it is a reply. None if it has been deleted."""
        slack, only = self.slack, {"oldest": ts, "latest": ts, "inclusive": "true"}
        try:
            page = look_up(slack.client, "conversations.replies", channel=channel, ts=ts, **only)
        except SlackApiError as error:
            if cause(error) in ("thread_not_found", "message_not_found"):
                return None
            raise
        wire: Json = next((each for each in page["messages"] if each["ts"] == ts), {})
        return parse(wire, slack.installed.me, slack.directory.is_person)


def _emoji_name(given: str) -> str:
    """Return its name without colons or a skin tone."""
    name = given.strip().strip(":").partition(":")[0].lower()
    return _EMOJI_ALIASES.get(name, name)
