"""Short messages about an approval card: who is wanted, a reminder, and what came of the call."""

from collections.abc import Sequence

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.call_text import summary
from collmbo_bot.core.tools import Outcome
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.views.approval_cards import MAX_NAMES, NOTIFICATION_LENGTH, link_to
from collmbo_bot.slack.views.blocks import paragraph, plain
from collmbo_bot.slack.views.cards import Card, note_card, tagged_card

_NEEDED = phrase("Your approval is needed")
_REMINDER = phrase("Reminder: this card expires soon")
_ENDINGS = {
    None: phrase("Not sent: things changed after the approval, so a new card asks again."),
    Outcome.OK: phrase("Sent."),
    Outcome.FAILED: phrase("Sent, and the server reported an error."),
    Outcome.UNKNOWN: phrase("Sent, but the outcome is unknown."),
    Outcome.BLOCKED: phrase("Not sent: the last check before sending refused it."),
    Outcome.REHEARSED: phrase("Dry run: recorded, and not sent."),
}


def mentioned_on_card(approval: Approval) -> set[str]:
    """Return those whom the card itself notifies, since it names them."""
    named = (sorted(quorum.people - quorum.excluded)[:MAX_NAMES] for quorum in approval.quorums[:MAX_NAMES])
    return set().union(*named)


def mention_note(approval: Approval, people: Sequence[str], *, reminder: bool) -> Card:
    """Goes under the card. It mentions each by name, since Slack has no mention for admins."""
    text = joined(": ", [_REMINDER if reminder else _NEEDED, summary(approval.calls)])
    mentions = {"type": "mrkdwn", "text": " ".join(f"<@{person}>" for person in people)}
    context = {"type": "context", "elements": [mentions, plain(text, NOTIFICATION_LENGTH)]}
    return tagged_card(text, [context], NOTIFICATION_LENGTH)


def pointer_note(channel: str, ts: str, *, reminder: bool) -> Card:
    """For an approver who is not in the card's channel, and so is told nothing of its calls."""
    text = _REMINDER if reminder else _NEEDED
    link, where = link_to(f"{channel}:{ts}", text), {"type": "channel", "channel_id": channel}
    return tagged_card(text, [paragraph(link, phrase(". The card is in "), where)])


def outcome_note(outcomes: Sequence[Outcome | None]) -> Card:
    """Tells those who approved a copy whether the calls went. It has nothing of what the server answered."""
    endings = dict.fromkeys(_ENDINGS.get(outcome, phrase("Not sent.")) for outcome in outcomes)
    lead = [phrase("The calls did not all end alike.")] if len(endings) > 1 else []
    return note_card(joined(" ", [*lead, *endings]))
