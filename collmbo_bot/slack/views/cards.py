"""The bot's messages with buttons, and what they share."""

from dataclasses import dataclass

from collmbo_bot.core.events import NeedsInput, Resumable
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.tools import Json, Server
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible, visible_host
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.views.blocks import (
    actions,
    button,
    clip,
    escape,
    line,
    paragraph,
    plain,
    rich,
    user,
    words,
)

# Starts the id of each block of a card, so that reading a thread can leave cards out.
CARD = "collmbo-card"
# The same, for an approval card's copy.
COPY = f"{CARD}-copy"
# These start the id of a message's first block. A space and what `InboundMessage` needs of it follow.
BRANCH = "collmbo-branch"
SHARED = "collmbo-shared"

APPROVE = "approve"
DENY = "deny"
DENY_WITH_REASON = "deny-with-reason"
EDIT = "edit"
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
VIEW_CODE = "view-code"

# These come before the name of the person whose post it is.
SHARED_BY, ON_BEHALF_OF = phrase("Shared by "), phrase("On behalf of ")
_ANSWERS = {"accept": phrase("Answered"), "decline": phrase("Declined"), "cancel": phrase("Cancelled")}


@dataclass(frozen=True)
class Card:
    # For notifications; already escaped.
    text: str
    blocks: list[Json]

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", translate(self.text))


def question_card(asked: NeedsInput) -> Card:
    blocks, label = _question(asked), phrase("Answer")
    if url := asked.question.url:
        # The link itself may sign its visitor in, so only the person who asked sees it, in a modal.
        blocks.append(paragraph(phrase("It asks you to visit a page on "), words(domain(url), bold=True)))
        label = phrase("Open the link")
    answer = button(label, OPEN_FORM, asked.question_id, style="primary")
    blocks.append(actions(answer, button(phrase("Decline"), DECLINE, asked.question_id)))
    return tagged_card(phrase("{title} has a question", title=call_title(asked.call)), blocks)


def answered_card(asked: NeedsInput, answer: Answer) -> Card:
    """The values stay off the card: the form was for one person's eyes."""
    outcome = _ANSWERS[answer.action]
    text = f"{translate(outcome)}: {call_title(asked.call)}"
    return tagged_card(text, [*_question(asked), paragraph(outcome)])


def note_card(text: str) -> Card:
    return tagged_card(text, [{"type": "context", "elements": [plain(text, 300)]}])


def resume_card(ending: Resumable) -> Card:
    label = phrase("Retry") if ending.failed else phrase("Continue")
    return tagged_card(
        phrase("{action}?", action=label), [actions(button(label, RESUME, f"{ending.leg} {ending.turn_id}"))]
    )


def share_card(turn_id: str) -> Card:
    note = phrase(
        "Only you can see this answer. Share posts it, without its steps or files, where you asked."
    )
    return tagged_card(
        phrase("Share this answer?"),
        [*note_card(note).blocks, actions(button(phrase("Share"), SHARE, turn_id))],
    )


def code_card(call_ids: list[str]) -> Card:
    # A button's value takes 2,000 characters.
    value = " ".join(call_ids[-50:])
    return tagged_card(
        phrase("This answer ran code."), [actions(button(phrase("View code"), VIEW_CODE, value))]
    )


def branch_card(channel: str, thread: str, ts: str, question: str) -> Card:
    """Heads the private thread, and tells any process which thread that came from."""
    why = phrase(" needs your own account, so I answer it here:")
    about = line(phrase("Your request in "), {"type": "channel", "channel_id": channel}, why)
    quote = {"type": "rich_text_quote", "elements": [words(clip(question, 500))]}
    tag = f"{BRANCH} {channel} {thread} {ts}"
    return Card(phrase("Your request, in private"), [rich(about, quote) | {"block_id": tag}])


def shared_card(person: str, body: Json, lead: str = SHARED_BY) -> Card:
    """One message of the model's words, under the name of the person who has them posted."""
    heading = paragraph(lead, user(person)) | {"block_id": f"{SHARED} {person}"}
    return Card(body["text"], [heading, *body["blocks"]])


def domain(url: str) -> str:
    return clip(visible_host(url) or phrase("an unreadable address"), 300)


def tool_title(server: Server | None, tool: str) -> str:
    return f"{one_line_name(server.name)} / {one_line_name(tool)}" if server else one_line_name(tool)


def tagged_card(text: str, blocks: list[Json], longest: int = 300, tag: str = CARD) -> Card:
    tagged = [block | {"block_id": f"{tag}-{number}"} for number, block in enumerate(blocks)]
    return Card(escape(clip(text, longest)), tagged)


def one_line_name(text: str) -> str:
    return clip(visible(text).replace("\n", r"\n"), 130)


def call_title(call: Call) -> str:
    return tool_title(call.server, call.tool)


def _question(asked: NeedsInput) -> list[Json]:
    heading = paragraph(words(phrase("{title} asks:", title=call_title(asked.call)), bold=True))
    return [heading, paragraph(asked.question.message)]
