"""A server's question as a modal. Any process may get any step of it, so none keeps state."""

from dataclasses import dataclass

from slack_bolt import Ack, App

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.surface import OpenQuestion, TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.views import cards, forms
from collmbo_bot.slack.views.blocks import (
    BLOCK_TEXT,
    actions,
    button,
    code,
    length,
    modal,
    note_modal,
    paragraph,
    pieces,
    plain,
    rich,
)

FORM = "question"
VISIT = "visit"

CLOSED = phrase("This question is closed, so nothing was sent.")
NOT_YOURS = phrase("Only the person who asked can answer this.")
VISITED = phrase("The page has opened in your browser. You can close this.")
LONG_LINK = phrase(
    "Slack cannot open this link: it is over {block_text} characters.", block_text=f"{BLOCK_TEXT:,}"
)


def question_modal(question_id: str, asked: OpenQuestion) -> Json:
    question = asked.question
    blocks = [paragraph(piece) for piece in pieces(question.message)[:2]]
    view = modal(asked.server, blocks, callback_id=FORM, private_metadata=question_id, notify_on_close=True)
    if question.url and length(question.url) > BLOCK_TEXT:
        blocks.append(paragraph(LONG_LINK))
    elif question.url:
        visit = button(
            phrase("Open {domain}", domain=cards.domain(question.url)), VISIT, question_id, url=question.url
        )
        blocks += [*(rich(code(piece)) for piece in pieces(visible(question.url))), actions(visit)]
    elif forms.fits(question.fields):
        blocks += forms.inputs(question.fields) or [paragraph(phrase("Submit to accept."))]
        view["submit"] = plain(phrase("Submit"), 24)
    else:
        blocks.append(paragraph(forms.TOO_LARGE))
    return view | {"close": plain(phrase("Cancel"), 24)}


@dataclass(frozen=True)
class QuestionActions:
    """Shows a question to the person who asked, and hands on their answer."""

    turn_service: TurnService
    ephemerals: EphemeralMessages

    def listen(self, app: App) -> None:
        app.action(cards.OPEN_FORM)(self._open)
        app.action(cards.DECLINE)(self._decline)
        app.action(VISIT)(self._visit)
        app.view_submission(FORM)(self._submit)
        app.view_closed(FORM)(self._cancel)

    def _theirs(self, click: Click) -> OpenQuestion:
        """Return the question. Raises NotAllowed unless it is open, and put to the person who clicked."""
        asked = self.turn_service.question(click.value)
        if not asked or asked.requester != click.user:
            raise NotAllowed(NOT_YOURS if asked else CLOSED)
        return asked

    def _open(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        self.ephemerals.show(click, question_modal(click.value, self._theirs(click)))

    def _decline(self, click: Click) -> None:
        self._theirs(click)
        self.turn_service.answer(click.value, click.user, Answer("decline"))

    def _visit(self, click: Click) -> None:
        taken = self.turn_service.answer(click.value, click.user, Answer("accept"))
        self.ephemerals.show(click, note_modal(phrase("Question"), VISITED if taken else CLOSED))

    def _submit(self, ack: Ack, body: Json, view: Json) -> None:
        question_id = view["private_metadata"]
        asked = self.turn_service.question(question_id)
        values, errors = forms.filled_in(asked.question.fields if asked else (), view)
        if errors:
            ack(response_action="errors", errors=errors)
        elif not (
            asked and self.turn_service.answer(question_id, body["user"]["id"], Answer("accept", values))
        ):
            ack(response_action="update", view=note_modal(phrase("Question"), CLOSED))

    def _cancel(self, body: Json, view: Json) -> None:
        self.turn_service.answer(view["private_metadata"], body["user"]["id"], Answer("cancel"))
