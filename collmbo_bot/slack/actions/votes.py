"""Clicks on an approval card."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from slack_bolt import Ack, App

from collmbo_bot.core.approvals import Approval, Decision, Vote
from collmbo_bot.core.call_forms import InvalidEdit, edited_arguments
from collmbo_bot.core.controls import THREAD_GRANT_HOURS, NotAllowed
from collmbo_bot.core.surface import TurnService
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import approval_cards, approval_forms, cards, checklist
from collmbo_bot.slack.views.blocks import modal, paragraph
from collmbo_bot.slack.views.status import Statuses

if TYPE_CHECKING:
    from collmbo_bot.guard.controls import Controls

NOT_ENTITLED = phrase("This is not yours to decide. The card says who may.")
NOT_YOURS_TO_EDIT = phrase(
    "Only the person who asked, or someone who may approve, can edit this. "
    "In private, only the person who asked can."
)
ALREADY_VOTED = phrase("Your approval is already counted. It still needs someone else's.")
TOO_LATE = phrase("This request is already closed, so your click changed nothing.")
GONE = phrase("This request is no longer stored.")
REVOKING = phrase("The Home tab lists grants, and revokes them.")
ALLOWED_HERE = phrase(
    "Approved. Calls with the same targets, or with ones that you write, are allowed for you in this "
    "conversation for {grant_hours} hours. {revoking}",
    grant_hours=THREAD_GRANT_HOURS,
    revoking=REVOKING,
)


@dataclass(frozen=True)
class VoteActions:
    """Counts approvals and denials, takes edits, and makes the grants that go with an approval."""

    turn_service: TurnService
    controls: Controls
    statuses: Statuses
    access_check: AccessCheck
    ephemerals: EphemeralMessages
    language: Callable[[str | None], str]
    on_vote: Callable[[], None]

    def listen(self, app: App) -> None:
        for action in (cards.APPROVE, cards.DENY, cards.ALLOW_HERE):
            app.action(action)(self._vote)
        for action in (cards.READ_ALL, cards.PREVIOUS_PAGE, cards.NEXT_PAGE):
            app.action(action)(self._show_page)
        app.action(cards.DENY_WITH_REASON)(self._ask_for_reason)
        app.view_submission(approval_forms.DENY_FORM)(self._deny_with_reason)
        app.action(cards.EDIT)(self._open_editor)
        app.view_submission(approval_forms.EDIT_FORM)(self._save_edit)
        app.action(cards.ALLOW_ALWAYS)(self._offer_checklist)
        app.view_submission(checklist.FORM)(self._allow_always)

    def _stored(self, approval_id: str, *, pending: bool = False) -> Approval:
        """Raises NotAllowed if it is gone, or with `pending` if it is closed."""
        if (approval := self.turn_service.approval(approval_id)) is None:
            raise NotAllowed(GONE)
        if pending and approval.decision is not Decision.PENDING:
            raise NotAllowed(TOO_LATE)
        return approval

    def _vote(self, click: Click, action: Json) -> None:
        voter = self.access_check.admit_click(click)
        granted = action["action_id"] == cards.ALLOW_HERE and self._grant(click.value, voter.admitted())
        vote, approval = self.turn_service.vote(
            click.value, voter.admitted(), approve=action["action_id"] != cards.DENY
        )
        self.on_vote()
        pending = approval is not None and approval.decision is Decision.PENDING
        if vote is Vote.NOT_ENTITLED:
            doubt = phrase("{doubt}, so your click did not count.", doubt=voter.doubt)
            self.ephemerals.tell(click, doubt if voter.doubt else NOT_ENTITLED)
        elif vote is Vote.TOO_LATE:
            voted = approval and pending and any(each.id == click.user for each in approval.approvers)
            self.ephemerals.tell(click, ALREADY_VOTED if voted else TOO_LATE)
        elif pending:
            # A vote that decides is shown by the turn that it wakes, and the Announcer sees to the copies.
            if not click.on_copy:
                self.ephemerals.background_tasks.run(self._rewrite, click, approval)
        elif granted:
            self.ephemerals.tell(click, ALLOWED_HERE)

    def _grant(self, approval_id: str, person: Person) -> bool:
        """Grant the card's tools if this vote will approve it. It comes first, since the vote wakes the turn."""
        card = self.turn_service.approval(approval_id)
        if not (card and card.grantable):
            return False
        vote, after = card.voted(person, approve=True, requester=None, now=self.controls.gate.clock.now())
        if vote is not Vote.COUNTED or after.decision is not Decision.APPROVED:
            return False
        self.controls.grant(
            person, checklist.fingerprints(checklist.on_card(card), card, ()), card.conversation
        )
        return True

    def _rewrite(self, click: Click, approval: Approval | None) -> None:
        # A later vote's card may have reached Slack first. Go on until what shows is what is stored.
        shown, update = None, self.ephemerals.client.chat_update
        while approval and approval != shown:
            # Everyone reads the card, so it stays in the language of the person who asked.
            with speaking(partial(self.language, approval.asker)):
                card = approval_cards.approval_card(approval)
            update(channel=click.channel, ts=click.ts, text=card.text, blocks=card.blocks)
            shown, approval = approval, self.turn_service.approval(approval.id)

    def _ask_for_reason(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        person = self.access_check.admit_click(click).admitted()
        approval = self._stored(click.value, pending=True)
        if person.id != approval.asker and not any(quorum.admits(person) for quorum in approval.quorums):
            raise NotAllowed(NOT_ENTITLED)
        self.ephemerals.show(click, approval_forms.deny_form(approval))

    def _deny_with_reason(self, body: Json, view: Json) -> None:
        person = self.access_check.submitter(body)
        vote, _ = self.turn_service.vote(
            view["private_metadata"], person, approve=False, reason=approval_forms.reason_in(view)
        )
        if vote is not Vote.COUNTED:
            raise NotAllowed(NOT_ENTITLED if vote is Vote.NOT_ENTITLED else TOO_LATE)
        self.on_vote()

    def _open_editor(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        editor = self.access_check.admit_click(click).admitted()
        approval_id, _, number = click.value.partition(" ")
        approval = self._editable(approval_id, editor)
        if number or len(approval.calls) == 1:
            self.ephemerals.show(click, approval_forms.edit_form(approval, int(number or 0)))
        else:
            self.ephemerals.show(click, approval_forms.call_chooser(approval))

    def _save_edit(self, ack: Ack, body: Json, view: Json) -> None:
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

    def _editable(self, approval_id: str, editor: Person) -> Approval:
        approval = self._stored(approval_id, pending=True)
        if not approval.may_edit(editor):
            raise NotAllowed(NOT_YOURS_TO_EDIT)
        return approval

    def _show_page(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        self.access_check.admit_click(click).admitted()
        page, _, approval_id = click.value.partition(" ")
        if click.user != (approval := self._stored(approval_id)).asker:
            approval = approval_cards.as_copied(approval)
        self.ephemerals.show(click, approval_cards.arguments_page(approval, int(page)))

    def _offer_checklist(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        self.controls.require_may_always_allow(self.access_check.admit_click(click).admitted())
        approval = self._stored(click.value, pending=True)
        offered = checklist.choices(approval, self.statuses() or ())
        self.ephemerals.show(click, checklist.checklist(approval, offered))

    def _allow_always(self, ack: Ack, body: Json, view: Json) -> None:
        admin = self.access_check.submitter(body)
        approval = self._stored(view["private_metadata"])
        statuses = self.statuses() or ()
        chosen = checklist.ticked(view, checklist.choices(approval, statuses))
        self.controls.grant(admin, checklist.fingerprints(chosen, approval, statuses))
        names = ", ".join(cards.tool_title(*choice) for choice in chosen)
        allowed = (
            phrase("Always allowed: {names}. {revoking}", names=names, revoking=REVOKING)
            if chosen
            else phrase("Nothing was allowed.")
        )
        blocks = [paragraph(allowed), paragraph(self._settle(approval, admin, chosen))]
        ack(response_action="update", view=modal(phrase("Always allow"), blocks))

    def _settle(self, approval: Approval, admin: Person, allowed: list[checklist.ServerTool]) -> str:
        if approval.grantable and set(checklist.on_card(approval)) <= set(allowed):
            vote, _ = self.turn_service.vote(approval.id, admin, approve=True)
            if vote is Vote.COUNTED:
                return phrase("The card is approved.")
        if approval.decision is Decision.PENDING:
            return phrase("The card still waits for its decision.")
        return phrase("The card was already closed.")
