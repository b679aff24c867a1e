"""One of each kind of card and form, built by the code that builds the real ones."""

from dataclasses import replace

from collmbo_bot.core.accounts import Account, SignInLink
from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.assessments import Assessment, RuleValue
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.controls import Grant
from collmbo_bot.core.events import NeedsInput, Resumable
from collmbo_bot.core.questions import Answer, Choice, Field, Question
from collmbo_bot.core.surface import OpenQuestion
from collmbo_bot.core.toolbox import ServerPrompt
from collmbo_bot.core.tools import Json, Outcome, Server
from collmbo_bot.core.turns import Call, Edit, Person
from collmbo_bot.slack.actions.commands import guide
from collmbo_bot.slack.actions.freeze import lift_button
from collmbo_bot.slack.actions.grants import grant_row
from collmbo_bot.slack.actions.prompts import prompt_row
from collmbo_bot.slack.actions.questions import question_modal
from collmbo_bot.slack.actions.sign_ins import account_row, link_form
from collmbo_bot.slack.inbound.messages import Identity
from collmbo_bot.slack.manifest import COMMAND
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.pages import Writing, paginate
from collmbo_bot.slack.outbound.steps import Step
from collmbo_bot.slack.views import approval_forms, approval_notes, cards
from collmbo_bot.slack.views.approval_cards import approval_card, arguments_page, pending_list
from collmbo_bot.slack.views.blocks import actions, note_modal, paragraph
from collmbo_bot.slack.views.checklist import checklist, choices
from collmbo_bot.slack.views.feedback import feedback_blocks

# By name: a message's blocks, or a whole view.
Samples = dict[str, list[Json] | Json]

_SERVER = Server("example", "example")
_CALL = Call("sample", _SERVER, "place_order", {"symbol": "AAPL", "memo": "<見積> & more"}, read_only=False)
_EDITABLE = replace(
    _CALL,
    arguments={"side": "buy", "qty": 8, "memo": "Two\nlines", "legs": [{"stop": 1.5}]},
    schema={
        "properties": {"side": {"enum": ["buy", "sell"]}, "note": {"type": "string", "description": "Any"}}
    },
    assessment=Assessment(values=(RuleValue("Caps", "worth", "1844", is_number=True),)),
)
_CHOICES = tuple(Choice(str(number), f"Choice {number}") for number in range(101))
_FORM = Question(
    "Which order?",
    (
        Field("memo", "Memo", description="Any text", default="見積"),
        Field("price", "Price", "number", default=1.5),
        Field("count", "Count", "integer", required=True),
        Field("urgent", "Urgent", "boolean", default=True),
        Field("one", "One", "choice", choices=_CHOICES, default="100"),
        Field("some", "Some", "choices", choices=_CHOICES[:3], default=["1"]),
        Field("mail", "Mail", format="email"),
        Field("day", "Day", format="date", default="2027-01-31"),
        Field("time", "Time", format="date-time", default="2027-01-31T09:00+09:00"),
    ),
)
_VISIT = Question("Please confirm.", url="https://example.com/confirm")


def sample_cards(me: Identity, channel: str) -> dict[str, cards.Card]:
    approval, person = _approval(me, channel), Person(me.user, me.name)
    long = replace(_CALL, arguments={"text": "長い文章。" * 700})
    edited = replace(_EDITABLE, asker=me.user, edits=(Edit(me.user, {"qty": 10}, {"qty": 8}),))
    routed = replace(
        approval,
        calls=(edited,),
        quorums=(replace(approval.quorums[0], send_to=channel),),
        conversation=f"{channel}:1.0",
    )
    denied = replace(approval, decision=Decision.DENIED, denier=person, denial_reason="Too large")
    asked = NeedsInput(_CALL, "sample", _FORM)
    (page,) = paginate([Step("A step"), Writing("An **answer**")])
    return {
        "approval": approval_card(approval),
        "longest approval": approval_card(replace(approval, calls=(long,) * 12, reasons=("A rule asks.",))),
        "approved": approval_card(replace(approval, decision=Decision.APPROVED, approvers=(person,))),
        "copy of an edited approval": approval_card(routed, copy=True),
        "denied with a reason": approval_card(denied),
        "reminder": approval_notes.mention_note(approval, [me.user], reminder=True),
        "link to a card": approval_notes.pointer_note(channel, "1.0", reminder=False),
        "outcome": approval_notes.outcome_note([Outcome.OK]),
        "sign-in": approval_card(replace(approval, sign_in=_SERVER)),
        "question": cards.question_card(asked),
        "link question": cards.question_card(replace(asked, question=_VISIT)),
        "answered": cards.answered_card(asked, Answer("accept")),
        "retry": cards.resume_card(Resumable("sample", 0, failed=True)),
        "plain answer": cards.Card(**payloads.mentioning([me.user], payloads.with_blocks(page))),
        "feedback buttons": cards.Card("Feedback", feedback_blocks("sample")),
        "code": cards.code_card(["sample"]),
        "prompts": cards.Card("Prompts", [prompt_row(ServerPrompt(_SERVER, "A prompt", _FORM))]),
        "share": cards.share_card("sample"),
        "shared": cards.shared_card(
            me.user, {"text": "An answer", "blocks": [paragraph("An answer")]}, "Shared by "
        ),
        "private thread": cards.branch_card(channel, "1.0", "1.0", "A request"),
        "guide": guide(me, COMMAND, []),
    }


def sample_views(me: Identity, channel: str) -> dict[str, Json]:
    approval = _approval(me, channel)
    grant = Grant("sample", _SERVER, _CALL.tool, me.user, channel, approval.expires_at)
    home = [
        actions(lift_button()),
        *pending_list([approval], me.user),
        account_row(Account(_SERVER, connected=True)),
        grant_row(grant, None, Person(me.user, me.name), 0),
        *guide(me, COMMAND, []).blocks,
    ]
    return {
        "form": question_modal("sample", OpenQuestion(_FORM, _SERVER.name, me.user)),
        "link form": question_modal("sample", OpenQuestion(_VISIT, _SERVER.name, me.user)),
        "arguments": arguments_page(approval, 0),
        "edit": approval_forms.edit_form(replace(approval, calls=(_EDITABLE,)), 0),
        "calls to edit": approval_forms.call_chooser(replace(approval, calls=(_CALL, _EDITABLE))),
        "deny with reason": approval_forms.deny_form(approval),
        "checklist": checklist(approval, choices(approval, [])),
        "note": note_modal("Note", "A note"),
        "sign-in": link_form(_SERVER, SignInLink("https://example.com/sign-in", approval.expires_at, "code")),
        "Home tab": {"type": "home", "blocks": home},
    }


def _approval(me: Identity, channel: str) -> Approval:
    quorum = Quorum(frozenset({me.user}), admins=True)
    return Approval(
        "sample", (_CALL,), (quorum,), SYSTEM_CLOCK.now() + 600, grantable=True, conversation=channel
    )
