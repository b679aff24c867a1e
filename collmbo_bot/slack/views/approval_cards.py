"""The card of calls that wait for approval or a sign-in, and the pages that show their arguments in full."""

import re
from collections.abc import Sequence

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call, Person
from collmbo_bot.core.visible import exact_json, visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import (
    BLOCK_TEXT,
    actions,
    button,
    clip,
    code,
    head,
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
from collmbo_bot.slack.views.cards import (
    ALLOW_ALWAYS,
    ALLOW_HERE,
    APPROVE,
    DENY,
    NEXT_PAGE,
    PREVIOUS_PAGE,
    READ_ALL,
    SIGN_IN,
    Card,
    call_title,
    marked_card,
    note_card,
    one_line_name,
)

# Slack refuses a message whose blocks hold much over 12,000 characters.
MAX_CALLS = 10
ARGUMENTS_BUDGET = 6_000
MAX_NAMES = 10
PIECES_PER_PAGE = 3
REASONS_BUDGET = 1_000
MAX_GRANT_LINES = 3
# For each call's values, limits and marks.
FIGURES_BUDGET = 300

ALWAYS = phrase("Always allow is for admins. It covers any arguments, for everyone.")


def approval_card(approval: Approval) -> Card:
    if approval.sign_in:
        return _sign_in_card(approval, one_line_name(approval.sign_in.name))
    pending = approval.decision is Decision.PENDING
    heading = phrase("Approval needed") if pending else _outcome(approval)
    calls = approval.calls[:MAX_CALLS]
    arguments = [exact_json(call.arguments) for call in calls]
    shown = _fitted(arguments)
    blocks = [rich(line(words(heading, bold=True)))]
    blocks += map(_call, calls, arguments, shown)
    if more := len(approval.calls) - len(calls):
        blocks.append(
            rich(
                line(
                    words(phrase("This card shows only a part: {more} more not shown.", more=more), bold=True)
                )
            )
        )
    if reasons := _reasons(approval):
        blocks.append(paragraph(clip(reasons, REASONS_BUDGET)))
    buttons = []
    if pending:
        blocks.append(_standing(approval))
        buttons += [
            button(phrase("Approve"), APPROVE, approval.id, style="primary"),
            button(phrase("Deny"), DENY, approval.id, style="danger"),
        ]
    cut = length(reasons) > REASONS_BUDGET or any(length(_figures(call)) > FIGURES_BUDGET for call in calls)
    if more or shown != arguments or cut:
        buttons.append(button(phrase("Read in full"), READ_ALL, f"0 {approval.id}"))
    if pending and approval.grantable:
        covered = [*dict.fromkeys(call.grant_covers for call in calls if call.grant_covers)][:MAX_GRANT_LINES]
        blocks.append({"type": "context", "elements": [plain(each, 300) for each in (*covered, ALWAYS)]})
        buttons += [
            button(phrase("Allow in this thread"), ALLOW_HERE, approval.id),
            button(phrase("Always allow"), ALLOW_ALWAYS, approval.id),
        ]
    if buttons:
        blocks.append(actions(*buttons))
    return marked_card(f"{translate(heading)}: {', '.join(map(call_title, calls))}", blocks)


def arguments_page(approval: Approval, page: int) -> Json:
    """One page of a modal that shows every call whole."""
    calls = [
        f"{call_title(call)}\n{exact_json(call.arguments)}\n{_figures(call)}".strip()
        for call in approval.calls
    ]
    parts = pieces("\n\n".join(filter(None, [*calls, _reasons(approval)])))
    last = (len(parts) - 1) // PIECES_PER_PAGE
    page = max(0, min(page, last))
    blocks = [paragraph(phrase("Page {page} of {pages}", page=page + 1, pages=last + 1))]
    blocks += [rich(code(part)) for part in parts[page * PIECES_PER_PAGE :][:PIECES_PER_PAGE]]
    blocks += pager(page, last, (PREVIOUS_PAGE, NEXT_PAGE), approval.id)
    return modal(phrase("Arguments in full"), blocks)


def pending_list(approvals: Sequence[Approval]) -> list[Json]:
    """For the Home tab. A decision is made on the card, which shows the arguments."""

    def row(approval: Approval) -> Json:
        titles = ", ".join(map(call_title, approval.calls))
        what = (
            phrase("Sign in to {name}", name=one_line_name(approval.sign_in.name))
            if approval.sign_in
            else titles
        )
        channel, _, thread = approval.conversation.partition(":")
        address = f"https://slack.com/archives/{channel}" + (f"/p{thread.replace('.', '')}" if thread else "")
        link = {"type": "link", "url": address, "text": clip(what, 150)}
        return line(link, words(phrase(", until ")), moment(approval.expires_at))

    more = (
        [line(words(phrase("And {left} more.", left=left)))] if (left := len(approvals[MAX_CALLS:])) else []
    )
    return [rich(*map(row, approvals[:MAX_CALLS]), *more)] if approvals else []


def _sign_in_card(approval: Approval, server: str) -> Card:
    if approval.decision is not Decision.PENDING:
        done = approval.decision is Decision.APPROVED
        return note_card(
            phrase("Connected to {server}.", server=server)
            if done
            else phrase("Not connected to {server}.", server=server)
        )
    ask = phrase("Connect your {server} account, and I will go on with your request.", server=server)
    buttons = (
        button(phrase("Connect"), SIGN_IN, approval.id, style="primary"),
        button(phrase("Not now"), DENY, approval.id),
    )
    return marked_card(ask, [paragraph(ask), actions(*buttons)])


def _figures(call: Call) -> str:
    lines = [*(call.assessment.lines if call.assessment else ()), *(mark.text for mark in call.marks)]
    return visible("\n".join(map(translate, lines)))


def _reasons(approval: Approval) -> str:
    return visible(
        "\n".join(translate(phrase("Why: {reason}", reason=reason)) for reason in approval.phrased_reasons)
    )


def _fitted(texts: Sequence[str]) -> list[str]:
    """Share the budget, shortest first, so that one long call never crowds out a short one."""
    shown, left = list(texts), ARGUMENTS_BUDGET
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        shown[index] = head(texts[index], min(BLOCK_TEXT, left // (len(texts) - done)))
        left -= length(shown[index])
    return shown


def _call(call: Call, arguments: str, shown: str) -> Json:
    parts = [line(words(call_title(call), bold=True)), code(shown)]
    if shown != arguments:
        warning = phrase(
            "This card shows only a part: the first {count} of {total} characters.",
            count=f"{len(shown):,}",
            total=f"{len(arguments):,}",
        )
        parts.append(line(words(warning, bold=True)))
    if figures := _figures(call):
        parts.append(line(words(clip(figures, FIGURES_BUDGET))))
    return rich(*parts)


def _names(people: Sequence[Person]) -> str:
    return clip(", ".join(one_line_name(person.name) for person in people), 500)


def _outcome(approval: Approval) -> str:
    match approval.decision:
        case Decision.APPROVED:
            return (
                phrase("Approved by {names}", names=_names(approval.approvers))
                if approval.approvers
                else phrase("Approved")
            )
        case Decision.DENIED:
            return (
                phrase("Denied by {names}", names=_names([approval.denier]))
                if approval.denier
                else phrase("Denied")
            )
        case Decision.EXPIRED:
            return phrase("Expired, and not run")
        case _:
            return phrase("Withdrawn by a newer message, and not run")


def _standing(approval: Approval) -> Json:
    lines = [_quorum(quorum, approval.approvers) for quorum in approval.quorums[:MAX_NAMES]]
    if approval.approvers:
        lines.append(line(words(phrase("Approved so far by {names}", names=_names(approval.approvers)))))
    return rich(*lines, line(words(phrase("Expires: ")), moment(approval.expires_at)))


def _quorum(quorum: Quorum, approvers: Sequence[Person]) -> Json:
    people, open_ended = quorum.people - quorum.excluded, bool(quorum.groups) or quorum.admins
    if not open_ended and len(people) < quorum.count:
        return line(words(phrase("Too few people may approve this, because the person who asked may not.")))
    who = [_person(one) for one in sorted(people)]
    who += [words(phrase("members of {name}", name=one_line_name(group))) for group in sorted(quorum.groups)]
    if len(who) > MAX_NAMES:
        who[MAX_NAMES:] = [words(phrase("{count} more", count=len(who) - MAX_NAMES))]
    if quorum.admins:
        who.append(words(phrase("any admin")))
    so_far = min(quorum.count, sum(map(quorum.admits, approvers)))
    lead = (
        phrase("May approve")
        if quorum.count == 1
        else phrase("{count} of these must approve", count=quorum.count)
    )
    runs = [
        words(
            phrase("{lead} ({so_far} so far): ", lead=lead, so_far=so_far)
            if so_far
            else f"{translate(lead)}: "
        )
    ]
    runs += [run for one in who for run in (words(", "), one)][1:]
    runs += [
        run
        for one in sorted(quorum.excluded)
        if open_ended
        for run in (words(phrase(", but not ")), _person(one))
    ]
    return line(*runs)


def _person(person_id: str) -> Json:
    return user(person_id) if re.fullmatch(r"[UW]\w+", person_id) else words(person_id)
