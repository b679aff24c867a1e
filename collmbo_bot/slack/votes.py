"""Clicks on an approval card."""

from slack_bolt import Ack, App

from collmbo_bot.core.approvals import Approval, Decision, Vote
from collmbo_bot.core.surface import Desk
from collmbo_bot.core.tools import Json
from collmbo_bot.slack import cards
from collmbo_bot.slack.blocks import modal, paragraph
from collmbo_bot.slack.clicks import Click, Whispers
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.directory import MEMBERS_ONLY, Directory
from collmbo_bot.slack.errands import Errands

NOT_ENTITLED = "This is not yours to decide. The card says who may."
ALREADY_VOTED = "Your approval is already counted. It still needs someone else's."
TOO_LATE = "This request is already closed, so your click changed nothing."
GONE = "This request is no longer stored."


class Votes:
    def __init__(self, client: SlackClient, desk: Desk, directory: Directory, errands: Errands) -> None:
        self._client, self._desk, self._directory, self._errands = client, desk, directory, errands
        self._whispers = Whispers(client, errands)

    def listen(self, app: App) -> None:
        for action in (cards.APPROVE, cards.DENY):
            app.action(action)(self._vote)
        for action in (cards.READ_ALL, cards.PREVIOUS_PAGE, cards.NEXT_PAGE):
            app.action(action)(self._show_page)

    def _vote(self, ack: Ack, body: Json, action: Json) -> None:
        ack()
        click = Click.of(body)
        voter = self._directory.profile(click.user, click.team)
        if voter.turned_away:
            self._whispers.tell(click, MEMBERS_ONLY)
            return
        vote, approval = self._desk.vote(
            click.value, voter.person, approve=action["action_id"] == cards.APPROVE
        )
        pending = approval is not None and approval.decision is Decision.PENDING
        if vote is Vote.NOT_ENTITLED:
            self._whispers.tell(click, NOT_ENTITLED)
        elif vote is Vote.TOO_LATE:
            voted = approval and pending and any(each.id == click.user for each in approval.approvers)
            self._whispers.tell(click, ALREADY_VOTED if voted else TOO_LATE)
        elif pending:
            # A vote that decides is shown by the turn that it wakes.
            self._errands.run(self._rewrite, click, approval)

    def _rewrite(self, click: Click, approval: Approval | None) -> None:
        # A later vote's card may have reached Slack first. Go on until what shows is what is stored.
        shown = None
        while approval and approval != shown:
            card = cards.approval_card(approval)
            self._client.chat_update(channel=click.channel, ts=click.ts, text=card.text, blocks=card.blocks)
            shown, approval = approval, self._desk.approval(approval.id)

    def _show_page(self, ack: Ack, body: Json) -> None:
        ack()
        click = Click.of(body)
        if self._directory.profile(click.user, click.team).turned_away:
            self._whispers.tell(click, MEMBERS_ONLY)
            return
        page, _, approval_id = click.value.partition(" ")
        approval = self._desk.approval(approval_id)
        view = (
            cards.arguments_page(approval, int(page)) if approval else modal("Arguments", [paragraph(GONE)])
        )
        self._whispers.show(click, view)
