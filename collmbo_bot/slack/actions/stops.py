"""Stop, Retry and Continue."""

import re
from dataclasses import dataclass

from slack_bolt import App

from collmbo_bot.core.approvals import Vote
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.manifest import STOP_SHORTCUT
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.status import set_session
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import cards
from collmbo_bot.text import normalized

NOT_YOURS = phrase("Only the person who asked can take this up again.")
NOTHING_RUNNING = phrase("Nothing of yours is running here.")
TOO_LATE = phrase("This has already been taken up again, or is no longer stored.")

_STOP = re.compile(
    r"(?:please )?stop(?:,? please)?|ストップ|停止|中止|(?:やめ|止め|とめ)て(?:ください|下さい)?"
)
_AROUND = re.compile(r"<@[^<>]*>|[.!。*_]")


def says_stop(message: InboundMessage) -> bool:
    """The word alone, from a person, and not to somebody else."""
    if not message.person or message.to_others or message.lead_in or len(message.markup) > 100:
        return False
    return bool(_STOP.fullmatch(_AROUND.sub("", normalized(message.markup)).strip().lower()))


def _conversations(channel: str, thread: str) -> list[str]:
    """Where to look for turns to stop. A top-level DM is answered in its thread, but belongs to the DM as a whole."""
    return [f"{channel}:{thread}", *([channel] if channel.startswith("D") else [])]


@dataclass(frozen=True)
class StopActions:
    """Stops turns, by Slack's own button, the shortcut or a word, and takes them up again."""

    turn_service: TurnService
    access_check: AccessCheck
    ephemerals: EphemeralMessages

    def listen(self, app: App) -> None:
        app.event("agent_session_stopped")(self._pressed)
        app.message_shortcut(STOP_SHORTCUT)(self._chosen)
        app.action(cards.RESUME)(self._resume)

    def stop_by_message(self, origin: Origin) -> bool:
        """False if nothing was running: "stop" may also be the answer to a question."""
        message = origin.message
        person = self.access_check.identify(message.person or "", message.team)
        return self.turn_service.stop_once(
            origin.request(), _conversations(origin.channel, message.thread), person
        )

    def _stop(self, channel: str, thread: str, user: str, team: str | None) -> bool:
        person = self.access_check.identify(user, team)
        return any(self.turn_service.stop(each, person) for each in _conversations(channel, thread))

    def _pressed(self, event: Json) -> None:
        channel, thread = event["channel"], event.get("thread_ts", "")
        if not self._stop(channel, thread, event["user"], None):
            self.ephemerals.note(channel, thread, event["user"], NOTHING_RUNNING)
            # Slack goes on showing "Working" until it is told otherwise. Someone else's turn does so at its end.
            if not self.turn_service.knows(f"{channel}:{thread}", unfinished=True):
                to = Destination(channel, thread)
                self.ephemerals.background_tasks.run(set_session, self.ephemerals.client, to, "active")

    def _chosen(self, click: Click) -> None:
        if not self._stop(click.channel, click.thread or click.ts, click.user, click.team):
            self.ephemerals.note(click.channel, click.thread, click.user, NOTHING_RUNNING)

    def _resume(self, click: Click) -> None:
        person = self.access_check.admit_click(click).admitted()
        leg, _, turn_id = click.value.partition(" ")
        if (vote := self.turn_service.resume(turn_id, int(leg), person)) is not Vote.COUNTED:
            raise NotAllowed(NOT_YOURS if vote is Vote.NOT_ENTITLED else TOO_LATE)
        self.ephemerals.rewrite(click, cards.note_card(phrase("Taken up again.")))
