"""Share: an answer that was given in private goes to the thread where it was asked for."""

from collections.abc import Callable
from dataclasses import replace

from slack_bolt import Ack, App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Admission, Request, Turn
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.surface import SlackSurface
from collmbo_bot.slack.views import cards

# The last words of a turn in a private thread, and the conversation that it came from. Only for the person who asked.
Answers = Callable[[str, str], tuple[str, str] | None]

GONE = phrase("That answer is no longer stored, so nothing was shared.")


class ShareActions:
    """Sharing is a turn with no rounds: its key lets it happen once, and the queue sees it through a crash."""

    def __init__(
        self,
        turn_service: TurnService,
        answers: Answers,
        surface: SlackSurface,
        access_check: AccessCheck,
        ephemerals: EphemeralMessages,
    ) -> None:
        self._turn_service, self._answers, self._surface = turn_service, answers, surface
        self._access_check, self._ephemerals = access_check, ephemerals

    def listen(self, app: App) -> None:
        app.action(cards.SHARE)(self._share)

    def _share(self, ack: Ack, body: Json) -> None:
        ack()
        click = Click.of(body)
        if (found := self._answers(click.value, click.user)) is None:
            raise NotAllowed(GONE)
        answer, trunk = found
        channel, _, thread = trunk.partition(":")
        self._access_check.admit(click.user, click.team, channel).admitted()
        message = InboundMessage(click.ts, thread, answer, person=click.user, team=click.team)
        request = replace(Origin(channel, message, sharing=True).request(), key=f"share:{click.value}")
        if self._turn_service.submit(request) is Admission.BUSY:
            self._ephemerals.background_tasks.run(self._post, request)
        self._ephemerals.rewrite(click, cards.note_card(phrase("Shared to the thread.")))

    def _post(self, request: Request) -> None:
        try:
            self._surface.reply(Turn(request.key, request), lambda _: None).finish()
        finally:
            self._turn_service.dismiss(request)
