"""Share: an answer that was given in private goes to the thread where it was asked for."""

from dataclasses import dataclass

from slack_bolt import App

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.turns import Request
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import cards

GONE = phrase("That answer is no longer stored, so nothing was shared.")


@dataclass(frozen=True)
class ShareActions:
    """Handles the Share button.

    The post is a turn: its key lets it happen once, and the queue sees it through a crash.
    """

    turn_service: TurnService
    access_check: AccessCheck
    ephemerals: EphemeralMessages

    def listen(self, app: App) -> None:
        app.action(cards.SHARE)(self._share)

    def _share(self, click: Click) -> None:
        if (found := self.turn_service.moved_answer(click.value, click.user)) is None:
            raise NotAllowed(GONE)
        answer, conversation = found
        channel, _, thread = conversation.partition(":")
        self.access_check.admit(click.user, click.team, channel).admitted()
        post = PlainPost(text=answer, thread=thread, shared=True)
        self.turn_service.submit(
            Request(f"share:{click.value}", conversation, channel, click.user, float(click.ts), cause=post)
        )
        self.ephemerals.rewrite(click, cards.note_card(phrase("Shared to the thread.")))
