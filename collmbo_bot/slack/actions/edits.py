"""The Edit button of an approval card, and its form."""

from dataclasses import dataclass

from slack_bolt import Ack, App

from collmbo_bot.core.approvals import Approval, Vote
from collmbo_bot.core.call_forms import InvalidEdit, edited_arguments
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.actions.votes import TOO_LATE, stored_approval
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import approval_forms, cards

NOT_YOURS = phrase(
    "Only the person who asked, or someone who may approve, can edit this. "
    "In private, only the person who asked can."
)


@dataclass(frozen=True)
class EditActions:
    """Opens the form, and hands the edited call to its turn."""

    turn_service: TurnService
    access_check: AccessCheck
    ephemerals: EphemeralMessages

    def listen(self, app: App) -> None:
        app.action(cards.EDIT)(self._open)
        app.view_submission(approval_forms.EDIT_FORM)(self._save)

    def _open(self, ack: Ack, body: Json) -> None:
        ack()
        self.ephemerals.expect_modal(click := Click.of(body))
        editor = self.access_check.admit_click(click).admitted()
        approval_id, _, number = click.value.partition(" ")
        approval = self._editable(approval_id, editor)
        if number or len(approval.calls) == 1:
            self.ephemerals.show(click, approval_forms.edit_form(approval, int(number or 0)))
        else:
            self.ephemerals.show(click, approval_forms.call_chooser(approval))

    def _save(self, ack: Ack, body: Json, view: Json) -> None:
        editor = self.access_check.submitter(body)
        approval_id, number = view["private_metadata"].split()
        call = self._editable(approval_id, editor).calls[int(number)]
        try:
            arguments = edited_arguments(call, approval_forms.typed_in(call, view))
            taken = self.turn_service.edit(approval_id, editor, call, arguments)
        except InvalidEdit as invalid:
            ack(response_action="errors", errors=approval_forms.form_errors(call, invalid.problems))
            return
        if taken is not Vote.COUNTED:
            raise NotAllowed(TOO_LATE)
        ack()

    def _editable(self, approval_id: str, editor: Person) -> Approval:
        approval = stored_approval(self.turn_service, approval_id, pending=True)
        if not approval.may_edit(editor):
            raise NotAllowed(NOT_YOURS)
        return approval
