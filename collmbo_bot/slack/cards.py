"""The messages that ask a person to decide: approvals, and servers' questions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.events import NeedsInput, Resumable
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.tools import Json, Server
from collmbo_bot.core.turns import Call, Person
from collmbo_bot.core.visible import exact_json, visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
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
    moment,
    pager,
    paragraph,
    pieces,
    plain,
    rich,
    user,
    words,
)

# Starts the id of each block of a card, so that reading a thread can leave cards out.
CARD = "collmbo-card"
# These start the id of a message's first block. A space and what `Message` needs of it follow.
BRANCH = "collmbo-branch"
SHARED = "collmbo-shared"

APPROVE = "approve"
DENY = "deny"
ALLOW_HERE = "allow-here"
ALLOW_ALWAYS = "allow-always"
READ_ALL = "read-all"
PREVIOUS_PAGE = "previous-page"
NEXT_PAGE = "next-page"
OPEN_FORM = "open-form"
DECLINE = "decline"
RESUME = "resume"
SHARE = "share"
SIGN_IN = "sign-in"

# Slack refuses a message whose blocks hold much over 12,000 characters.
MAX_CALLS = 10
ARGUMENTS_BUDGET = 6_000
MAX_NAMES = 10
PIECES_PER_PAGE = 3
REASONS_BUDGET = 1_000

GRANT_HOURS = 24
GRANTING = phrase(
    "Allow in this thread approves this, and skips the card for your later calls of the same "
    "tools here, with any arguments, for {grant_hours} hours. Always allow is for admins.",
    grant_hours=GRANT_HOURS,
)


@dataclass(frozen=True)
class Card:
    # For notifications; already escaped.
    text: str
    blocks: list[Json]

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", translate(self.text))


def approval_card(approval: Approval) -> Card:
    if approval.sign_in:
        return _sign_in_card(approval, _name(approval.sign_in.name))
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
    if more or shown != arguments or length(reasons) > REASONS_BUDGET:
        buttons.append(button(phrase("Read in full"), READ_ALL, f"0 {approval.id}"))
    if pending and approval.grantable:
        blocks.append({"type": "context", "elements": [plain(GRANTING, 300)]})
        buttons += [
            button(phrase("Allow in this thread"), ALLOW_HERE, approval.id),
            button(phrase("Always allow"), ALLOW_ALWAYS, approval.id),
        ]
    if buttons:
        blocks.append(actions(*buttons))
    return _card(f"{translate(heading)}: {', '.join(map(_title, calls))}", blocks)


def arguments_page(approval: Approval, page: int) -> Json:
    """One page of a modal that shows every call whole."""
    calls = [f"{_title(call)}\n{exact_json(call.arguments)}" for call in approval.calls]
    parts = pieces("\n\n".join(filter(None, [*calls, _reasons(approval)])))
    last = (len(parts) - 1) // PIECES_PER_PAGE
    page = max(0, min(page, last))
    blocks = [paragraph(phrase("Page {page} of {pages}", page=page + 1, pages=last + 1))]
    blocks += [rich(code(part)) for part in parts[page * PIECES_PER_PAGE :][:PIECES_PER_PAGE]]
    blocks += pager(page, last, (PREVIOUS_PAGE, NEXT_PAGE), approval.id)
    return modal(phrase("Arguments in full"), blocks)


def question_card(asked: NeedsInput) -> Card:
    blocks = _question(asked)
    label = phrase("Answer")
    if url := asked.question.url:
        # The link itself may sign its visitor in, so only the person who asked sees it, in a modal.
        blocks.append(
            rich(line(words(phrase("It asks you to visit a page on ")), words(domain(url), bold=True)))
        )
        label = phrase("Open the link")
    blocks.append(
        actions(
            button(label, OPEN_FORM, asked.question_id, style="primary"),
            button(phrase("Decline"), DECLINE, asked.question_id),
        )
    )
    return _card(phrase("{title} has a question", title=_title(asked.call)), blocks)


def answered_card(asked: NeedsInput, answer: Answer) -> Card:
    """The values stay off the card: the form was for one person's eyes."""
    outcome = {"accept": phrase("Answered"), "decline": phrase("Declined"), "cancel": phrase("Cancelled")}[
        answer.action
    ]
    return _card(f"{translate(outcome)}: {_title(asked.call)}", [*_question(asked), paragraph(outcome)])


def note_card(text: str) -> Card:
    return _card(text, [{"type": "context", "elements": [plain(text, 300)]}])


def resume_card(ending: Resumable) -> Card:
    label = phrase("Retry") if ending.failed else phrase("Continue")
    return _card(
        phrase("{action}?", action=label), [actions(button(label, RESUME, f"{ending.leg} {ending.turn_id}"))]
    )


def share_card(turn_id: str) -> Card:
    note = phrase(
        "Only you can see this answer. Share posts it, without its steps or files, where you asked."
    )
    return _card(
        phrase("Share this answer?"),
        [*note_card(note).blocks, actions(button(phrase("Share"), SHARE, turn_id))],
    )


def branch_card(channel: str, thread: str, ts: str, question: str) -> Card:
    """Heads the private thread, and tells any process which thread that came from."""
    why = phrase(" needs your own account, so I answer it here:")
    about = line(words(phrase("Your request in ")), {"type": "channel", "channel_id": channel}, words(why))
    quote = {"type": "rich_text_quote", "elements": [words(clip(question, 500))]}
    mark = f"{BRANCH} {channel} {thread} {ts}"
    return Card(phrase("Your request, in private"), [rich(about, quote) | {"block_id": mark}])


def shared_card(person: str, body: Json) -> Card:
    """One message of an answer, under the name of the person who shares it."""
    heading = rich(line(words(phrase("Shared by ")), user(person))) | {"block_id": f"{SHARED} {person}"}
    return Card(body["text"], [heading, *body["blocks"]])


def pending_list(approvals: Sequence[Approval]) -> list[Json]:
    """For the Home tab. A decision is made on the card, which shows the arguments."""

    def row(approval: Approval) -> Json:
        titles = ", ".join(map(_title, approval.calls))
        what = phrase("Sign in to {name}", name=_name(approval.sign_in.name)) if approval.sign_in else titles
        channel, _, thread = approval.conversation.partition(":")
        address = f"https://slack.com/archives/{channel}" + (f"/p{thread.replace('.', '')}" if thread else "")
        link = {"type": "link", "url": address, "text": clip(what, 150)}
        return line(link, words(phrase(", until ")), moment(approval.expires_at))

    more = (
        [line(words(phrase("And {left} more.", left=left)))] if (left := len(approvals[MAX_CALLS:])) else []
    )
    return [rich(*map(row, approvals[:MAX_CALLS]), *more)] if approvals else []


def domain(url: str) -> str:
    """The host in Punycode, so that look-alike letters show. A browser reads "\\" as "/"."""
    host = translate(phrase("an unreadable address"))
    with suppress(ValueError):
        host = urlsplit(url.replace("\\", "/")).hostname or host
        host = host.encode("idna").decode()
    return clip(visible(host), 300)


def tool_title(server: Server | None, tool: str) -> str:
    return f"{_name(server.name)} / {_name(tool)}" if server else _name(tool)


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
    return _card(ask, [paragraph(ask), actions(*buttons)])


def _card(text: str, blocks: list[Json]) -> Card:
    marked = [block | {"block_id": f"{CARD}-{number}"} for number, block in enumerate(blocks)]
    return Card(escape(clip(text, 300)), marked)


def _name(text: str) -> str:
    return clip(visible(text).replace("\n", r"\n"), 130)


def _title(call: Call) -> str:
    return tool_title(call.server, call.tool)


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
    parts = [line(words(_title(call), bold=True)), code(shown)]
    if shown != arguments:
        warning = phrase(
            "This card shows only a part: the first {count} of {total} characters.",
            count=f"{len(shown):,}",
            total=f"{len(arguments):,}",
        )
        parts.append(line(words(warning, bold=True)))
    return rich(*parts)


def _names(people: Sequence[Person]) -> str:
    return clip(", ".join(_name(person.name) for person in people), 500)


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
    who += [words(phrase("members of {name}", name=_name(group))) for group in sorted(quorum.groups)]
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


def _question(asked: NeedsInput) -> list[Json]:
    heading = rich(line(words(phrase("{title} asks:", title=_title(asked.call)), bold=True)))
    return [heading, paragraph(asked.question.message)]
