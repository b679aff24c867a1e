"""The messages that ask a person to decide: approvals, and servers' questions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.events import NeedsInput
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Call, Person
from collmbo_bot.core.visible import exact_json, visible
from collmbo_bot.slack.blocks import (
    BLOCK_TEXT,
    actions,
    button,
    clip,
    code,
    escape,
    head,
    length,
    line,
    modal,
    paragraph,
    pieces,
    rich,
    user,
    words,
)

# Starts the id of each block of a card, so that reading a thread can leave cards out.
CARD = "collmbo-card"

APPROVE = "approve"
DENY = "deny"
READ_ALL = "read-all"
PREVIOUS_PAGE = "previous-page"
NEXT_PAGE = "next-page"
OPEN_FORM = "open-form"
DECLINE = "decline"

# Slack refuses a message whose blocks hold much over 12,000 characters.
MAX_CALLS = 10
ARGUMENTS_BUDGET = 6_000
MAX_NAMES = 10
PIECES_PER_PAGE = 3


@dataclass(frozen=True)
class Card:
    # For notifications; already escaped.
    text: str
    blocks: list[Json]


def approval_card(approval: Approval) -> Card:
    pending = approval.decision is Decision.PENDING
    heading = "Approval needed" if pending else _outcome(approval)
    calls = approval.calls[:MAX_CALLS]
    arguments = [exact_json(call.arguments) for call in calls]
    shown = _fitted(arguments)
    blocks = [rich(line(words(heading, bold=True)))]
    blocks += map(_call, calls, arguments, shown)
    if more := len(approval.calls) - len(calls):
        blocks.append(rich(line(words(f"This card shows only a part: {more} more not shown.", bold=True))))
    if approval.reasons:
        blocks.append(paragraph(clip("\n".join(f"Why: {reason}" for reason in approval.reasons), 1_000)))
    if pending:
        buttons = [
            button("Approve", APPROVE, approval.id, style="primary"),
            button("Deny", DENY, approval.id, style="danger"),
        ]
        if more or shown != arguments:
            buttons.append(button("Read in full", READ_ALL, f"0 {approval.id}"))
        blocks += [_standing(approval), actions(*buttons)]
    return _card(f"{heading}: {', '.join(map(_title, calls))}", blocks)


def arguments_page(approval: Approval, page: int) -> Json:
    """One page of a modal that shows every call whole."""
    listing = "\n\n".join(f"{_title(call)}\n{exact_json(call.arguments)}" for call in approval.calls)
    parts = pieces(listing)
    last = (len(parts) - 1) // PIECES_PER_PAGE
    page = max(0, min(page, last))
    blocks = [paragraph(f"Page {page + 1} of {last + 1}")]
    blocks += [rich(code(part)) for part in parts[page * PIECES_PER_PAGE :][:PIECES_PER_PAGE]]
    turns = [("Previous", PREVIOUS_PAGE, page - 1), ("Next", NEXT_PAGE, page + 1)]
    if buttons := [
        button(label, name, f"{to} {approval.id}") for label, name, to in turns if 0 <= to <= last
    ]:
        blocks.append(actions(*buttons))
    return modal("Arguments in full", blocks)


def question_card(asked: NeedsInput) -> Card:
    blocks = _question(asked)
    label = "Answer"
    if url := asked.question.url:
        # The link itself may sign its visitor in, so only the person who asked sees it, in a modal.
        blocks.append(rich(line(words("It asks you to visit a page on "), words(domain(url), bold=True))))
        label = "Open the link"
    blocks.append(
        actions(
            button(label, OPEN_FORM, asked.question_id, style="primary"),
            button("Decline", DECLINE, asked.question_id),
        )
    )
    return _card(f"{_title(asked.call)} has a question", blocks)


def answered_card(asked: NeedsInput, answer: Answer) -> Card:
    """The values stay off the card: the form was for one person's eyes."""
    outcome = {"accept": "Answered", "decline": "Declined", "cancel": "Cancelled"}[answer.action]
    return _card(f"{outcome}: {_title(asked.call)}", [*_question(asked), paragraph(outcome)])


def domain(url: str) -> str:
    """The host in Punycode, so that look-alike letters show. A browser reads "\\" as "/"."""
    host = "an unreadable address"
    with suppress(ValueError):
        host = urlsplit(url.replace("\\", "/")).hostname or host
        host = host.encode("idna").decode()
    return clip(visible(host), 300)


def _card(text: str, blocks: list[Json]) -> Card:
    marked = [block | {"block_id": f"{CARD}-{number}"} for number, block in enumerate(blocks)]
    return Card(escape(clip(text, 300)), marked)


def _name(text: str) -> str:
    return clip(visible(text).replace("\n", r"\n"), 130)


def _title(call: Call) -> str:
    return f"{_name(call.server.name)} / {_name(call.tool)}" if call.server else _name(call.tool)


def _fitted(texts: Sequence[str]) -> list[str]:
    """Share the budget, shortest first, so that one long call never crowds out a short one."""
    shown, left = list(texts), ARGUMENTS_BUDGET
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        shown[index] = head(texts[index], min(BLOCK_TEXT, left // (len(texts) - done)))
        left -= length(shown[index])
    return shown


def _call(call: Call, arguments: str, shown: str) -> Json:
    parts = [line(words(_title(call), bold=True)), code(shown)]
    if shown != arguments:
        warning = f"This card shows only a part: the first {len(shown):,} of {len(arguments):,} characters."
        parts.append(line(words(warning, bold=True)))
    return rich(*parts)


def _names(people: Sequence[Person]) -> str:
    return clip(", ".join(_name(person.name) for person in people), 500)


def _outcome(approval: Approval) -> str:
    match approval.decision:
        case Decision.APPROVED:
            return f"Approved by {_names(approval.approvers)}" if approval.approvers else "Approved"
        case Decision.DENIED:
            return f"Denied by {_names([approval.denier])}" if approval.denier else "Denied"
        case Decision.EXPIRED:
            return "Expired, and not run"
        case _:
            return "Withdrawn by a newer message, and not run"


def _standing(approval: Approval) -> Json:
    lines = [_quorum(quorum) for quorum in approval.quorums[:MAX_NAMES]]
    if approval.approvers:
        lines.append(line(words(f"Approved so far by {_names(approval.approvers)}")))
    expiry = {"type": "date", "timestamp": int(approval.expires_at), "format": "{date_short_pretty} {time}"}
    return rich(*lines, line(words("Expires: "), expiry))


def _quorum(quorum: Quorum) -> Json:
    who = [user(one) if re.fullmatch(r"[UW]\w+", one) else words(one) for one in sorted(quorum.people)]
    who += [words(f"members of {_name(group)}") for group in sorted(quorum.groups)]
    if len(who) > MAX_NAMES:
        who[MAX_NAMES:] = [words(f"{len(who) - MAX_NAMES} more")]
    if quorum.admins:
        who.append(words("any admin"))
    lead = "May approve: " if quorum.count == 1 else f"{quorum.count} of these must approve: "
    return line(words(lead), *[run for one in who for run in (words(", "), one)][1:])


def _question(asked: NeedsInput) -> list[Json]:
    heading = rich(line(words(f"{_title(asked.call)} asks:", bold=True)))
    return [heading, paragraph(asked.question.message)]
