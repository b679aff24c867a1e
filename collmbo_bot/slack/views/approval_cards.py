"""The card of calls that wait for approval or a sign-in, and the pages that show their arguments in full."""

import re
from collections.abc import Sequence
from dataclasses import replace

from collmbo_bot.core.approvals import DIRECT, Approval, Decision, Quorum
from collmbo_bot.core.call_text import summary
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.core.visible import exact_json, visible
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views import cards
from collmbo_bot.slack.views.blocks import (
    actions,
    button,
    clip,
    code,
    length,
    line,
    modal,
    moment,
    pager,
    paragraph,
    pieces,
    plain,
    rich,
    user,
    words,
)
from collmbo_bot.slack.views.call_fields import call_block, is_cut, notes_on
from collmbo_bot.slack.views.cards import Card, call_title, note_card, one_line_name, tagged_card

# Slack refuses a message whose blocks hold much over 12,000 characters.
MAX_CALLS = 10
MAX_NAMES = 10
PIECES_PER_PAGE = 3
REASONS_BUDGET = 1_000
MAX_GRANT_LINES = 3
# The longest headline fits, so that no figure in a notification is ever cut.
NOTIFICATION_LENGTH = 1_500

ALWAYS = phrase("Always allow is for admins. It covers any arguments, for everyone.")


def approval_card(approval: Approval, *, copy: bool = False) -> Card:
    """`copy`: it is for approvers, somewhere else than in the conversation."""
    if approval.sign_in:
        return _sign_in_card(approval, one_line_name(approval.sign_in.name))
    if copy:
        approval = as_copied(approval)
    pending = approval.decision is Decision.PENDING
    heading = phrase("Approval needed") if pending else _outcome(approval)
    headline = joined(": ", [heading, summary(approval.calls)])
    blocks = [rich(line(words(headline, bold=True)), *([_origin(approval)] if copy else []))]
    if approval.denial_reason:
        blocks.append(paragraph(phrase("Reason: {reason}", reason=visible(approval.denial_reason))))
    calls = approval.calls[:MAX_CALLS]
    blocks += [call_block(call, len(calls)) for call in calls]
    if more := len(approval.calls) - len(calls):
        warning = phrase("This card shows only a part: {more} more not shown.", more=more)
        blocks.append(paragraph(words(warning, bold=True)))
    if reasons := _reasons(approval):
        blocks.append(paragraph(clip(reasons, REASONS_BUDGET)))
    buttons = []
    if pending:
        blocks.append(_standing(approval))
        buttons += [
            button(phrase("Approve"), cards.APPROVE, approval.id, style="primary"),
            button(phrase("Deny"), cards.DENY, approval.id, style="danger"),
            *([] if copy and approval.in_private else [button(phrase("Edit"), cards.EDIT, approval.id)]),
            button(phrase("Deny with reason"), cards.DENY_WITH_REASON, approval.id),
        ]
    if pending or more or length(reasons) > REASONS_BUDGET or is_cut(calls):
        buttons.append(button(phrase("Read in full"), cards.READ_ALL, f"0 {approval.id}"))
    if pending and approval.grantable:
        covered = [*dict.fromkeys(call.grant_covers for call in calls if call.grant_covers)][:MAX_GRANT_LINES]
        blocks.append({"type": "context", "elements": [plain(each, 300) for each in (*covered, ALWAYS)]})
        buttons += [
            button(phrase("Allow in this thread"), cards.ALLOW_HERE, approval.id),
            button(phrase("Always allow"), cards.ALLOW_ALWAYS, approval.id),
        ]
    if buttons:
        blocks.append(actions(*buttons))
    return tagged_card(headline, blocks, NOTIFICATION_LENGTH, cards.COPY if copy else cards.CARD)


def as_copied(approval: Approval) -> Approval:
    """Return what approvers outside the conversation may see. Doubts and marks tell of a private one."""
    if not approval.in_private:
        return replace(approval, grantable=False)
    calls = tuple(replace(call, marks=()) for call in approval.calls)
    rules = dict.fromkeys(rule for call in calls if call.assessment for rule in call.assessment.rules)
    reasons = (phrase("Rules: {names}", names=", ".join(rules)),) if rules else ()
    return replace(approval, calls=calls, reasons=reasons, grantable=False)


def arguments_page(approval: Approval, page: int) -> Json:
    """One page of a modal that shows every call whole, as the JSON that is sent."""
    calls = [
        "\n".join([call_title(call), exact_json(call.arguments), *notes_on(call)]) for call in approval.calls
    ]
    parts = pieces("\n\n".join(filter(None, [*calls, _reasons(approval)])))
    last = (len(parts) - 1) // PIECES_PER_PAGE
    page = max(0, min(page, last))
    blocks = [paragraph(phrase("Page {page} of {pages}", page=page + 1, pages=last + 1))]
    blocks += [rich(code(part)) for part in parts[page * PIECES_PER_PAGE :][:PIECES_PER_PAGE]]
    blocks += pager(page, last, (cards.PREVIOUS_PAGE, cards.NEXT_PAGE), approval.id)
    return modal(phrase("Arguments in full"), blocks)


def pending_list(approvals: Sequence[Approval], viewer: str) -> list[Json]:
    """For the Home tab. A decision is made on the card, which shows the arguments."""
    rows = [_pending_row(approval, viewer) for approval in approvals[:MAX_CALLS]]
    if left := len(approvals) - len(rows):
        rows.append(line(phrase("And {left} more.", left=left)))
    return [rich(*rows)] if rows else []


def _pending_row(approval: Approval, viewer: str) -> Json:
    what = ", ".join(map(call_title, approval.calls))
    if approval.sign_in:
        what = phrase("Sign in to {name}", name=one_line_name(approval.sign_in.name))
    hidden = approval.in_private and viewer != approval.asker
    subject = clip(what, 150) if hidden else link_to(approval.conversation, what)
    return line(subject, phrase(", until "), moment(approval.expires_at))


def _sign_in_card(approval: Approval, server: str) -> Card:
    if approval.decision is Decision.APPROVED:
        return note_card(phrase("Connected to {server}.", server=server))
    if approval.decision is not Decision.PENDING:
        return note_card(phrase("Not connected to {server}.", server=server))
    ask = phrase("Connect your {server} account, and I will go on with your request.", server=server)
    buttons = (
        button(phrase("Connect"), cards.SIGN_IN, approval.id, style="primary"),
        button(phrase("Not now"), cards.DENY, approval.id),
    )
    return tagged_card(ask, [paragraph(ask), actions(*buttons)])


def _origin(approval: Approval) -> Json:
    runs = [phrase("Asked by "), _person(approval.asker) if approval.asker else phrase("an app")]
    if not approval.in_private and re.match(r"[CG]\w+:", approval.conversation):
        runs += [phrase(" in "), link_to(approval.conversation, phrase("this thread"))]
    return line(*runs)


def link_to(place: str, text: str) -> Json:
    """`place` is a channel, or "CHANNEL:TS" of a message in it."""
    channel, _, ts = place.partition(":")
    url = f"https://slack.com/archives/{channel}" + (f"/p{ts.replace('.', '')}" if ts else "")
    return {"type": "link", "url": url, "text": clip(text, 150)}


def _reasons(approval: Approval) -> str:
    return visible(
        "\n".join(translate(phrase("Why: {reason}", reason=reason)) for reason in approval.phrased_reasons)
    )


def _names(people: Sequence[Person]) -> str:
    return clip(", ".join(one_line_name(person.name) for person in people), 500)


def _outcome(approval: Approval) -> str:
    match approval.decision:
        case Decision.APPROVED if approval.approvers:
            return phrase("Approved by {names}", names=_names(approval.approvers))
        case Decision.APPROVED:
            return phrase("Approved")
        case Decision.DENIED if approval.denier:
            return phrase("Denied by {names}", names=_names([approval.denier]))
        case Decision.DENIED:
            return phrase("Denied")
        case Decision.EDITED:
            return phrase("Edited, so this version was not run")
        case Decision.EXPIRED:
            return phrase("Expired, and not run")
        case _:
            return phrase("Withdrawn by a newer message, and not run")


def _standing(approval: Approval) -> Json:
    lines = [_quorum(quorum, approval.approvers) for quorum in approval.quorums[:MAX_NAMES]]
    if approval.approvers:
        lines.append(line(phrase("Approved so far by {names}", names=_names(approval.approvers))))
    return rich(*lines, line(phrase("Expires: "), moment(approval.expires_at)))


def _quorum(quorum: Quorum, approvers: Sequence[Person]) -> Json:
    people, open_ended = quorum.people - quorum.excluded, bool(quorum.groups) or quorum.admins
    if not open_ended and len(people) < quorum.count:
        return line(phrase("Too few people may approve this, because the person who asked may not."))
    who = [_person(one) for one in sorted(people)]
    who += [phrase("members of {name}", name=one_line_name(group)) for group in sorted(quorum.groups)]
    if len(who) > MAX_NAMES:
        who[MAX_NAMES:] = [phrase("{count} more", count=len(who) - MAX_NAMES)]
    if quorum.admins:
        who.append(phrase("any admin"))
    count, so_far = quorum.count, min(quorum.count, sum(map(quorum.admits, approvers)))
    lead = phrase("May approve") if count == 1 else phrase("{count} of these must approve", count=count)
    lead = (
        phrase("{lead} ({so_far} so far): ", lead=lead, so_far=so_far) if so_far else f"{translate(lead)}: "
    )
    runs = [lead, *[run for one in who for run in (", ", one)][1:]]
    for one in sorted(quorum.excluded) if open_ended else ():
        runs += [phrase(", but not "), _person(one)]
    if quorum.send_to == DIRECT:
        runs += [".", phrase(" They get a copy by direct message.")]
    elif quorum.send_to:
        runs += [".", phrase(" They get a copy in "), {"type": "channel", "channel_id": quorum.send_to}]
    return line(*runs)


def _person(person_id: str) -> Json | str:
    return user(person_id) if re.fullmatch(r"[UW]\w+", person_id) else person_id
