"""What one leg's reply should look like now. No I/O."""

from dataclasses import dataclass, field, replace

from collmbo_bot.core import events
from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.tools import Media
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.outbound.pages import Page, Writing, paginate
from collmbo_bot.slack.outbound.payloads import with_blocks
from collmbo_bot.slack.outbound.steps import RUNNING, UNKNOWN, Step, step, tally
from collmbo_bot.slack.views.approval_cards import approval_card
from collmbo_bot.slack.views.cards import (
    ON_BEHALF_OF,
    SHARED_BY,
    Card,
    answered_card,
    code_card,
    question_card,
    resume_card,
    share_card,
    shared_card,
)

# Further calls share one step.
OWN_STEPS = 20
POINTER = phrase("This needs your own account, so I have answered in our DM.")


@dataclass(frozen=True)
class DesiredState:
    """One message. Its tag is the same in whichever process works on the leg."""

    tag: str
    content: Page | Card
    # It is not expected to change.
    final: bool = True
    # An earlier leg posted it.
    old: bool = False
    # The text that a card holds, to send by itself if Slack refuses the card.
    fallback: Page | None = None


@dataclass
class _TextRun:
    deltas: list[str] = field(default_factory=list)
    literal: bool = False


class Document:
    """Builds the reply's messages from the leg's events."""

    def __init__(self, turn: str, leg: int, *, public: bool = False) -> None:
        """`public`: others than the person who asked can read it."""
        self._public, self._answered, self.shareable = public, False, False
        # Starts the tag of every message that this leg alone is responsible for.
        self.prefix = f"{turn}/{leg}/"
        self.length = 0
        self.media: dict[str, Media] = {}
        # By tag.
        self.approvals: dict[str, Approval] = {}
        self._turn = turn
        # A number stands for the step at that position, and a string for the card with that tag.
        self._order: list[_TextRun | int | str] = []
        self._steps: dict[str, Step] = {}
        # The ids of the calls that ran code.
        self._code: list[str] = []
        self._cards: dict[str, DesiredState] = {}
        self._questions: dict[str, events.NeedsInput] = {}

    def add(self, event: events.Event) -> None:
        # An answer is whole when the model's words are the last thing in its leg, but for notices about calls.
        if not isinstance(event, events.Notice):
            self._answered = isinstance(event, Text)
        match event:
            case events.Moved():
                self._order.append(_TextRun([translate(POINTER)], literal=True))
            case Text(delta):
                self._write(delta)
            case Retracted(length):
                self._retract(length)
            case events.Notice(text):
                self._order.append(_TextRun([translate(text)], literal=True))
            case events.CallStarted() | events.Progress() | events.CallFinished():
                self._track(event)
            case _:
                self._add_card(event)

    def _add_card(self, event: events.Event) -> None:
        match event:
            case events.Resumable():
                self._put(DesiredState(f"{self.prefix}resume", resume_card(event)))
            case events.NeedsApproval(approval) | events.Decided(approval):
                tag, old = f"{self._turn}/approval-{approval.id}", isinstance(event, events.Decided)
                self.approvals[tag] = approval
                self._put(DesiredState(tag, approval_card(approval), old=old))
            case events.NeedsInput(_, question_id):
                self._questions[question_id] = event
                self._put(DesiredState(f"{self.prefix}question-{question_id}", question_card(event)))
            case events.Answered(question_id, answer) if asked := self._questions.get(question_id):
                self._put(DesiredState(f"{self.prefix}question-{question_id}", answered_card(asked, answer)))

    def add_preface(self, text: str) -> None:
        self._order.insert(0, _TextRun([translate(text)], literal=True))

    def add_shared(self, person: str, answer: str, *, on_behalf: bool) -> None:
        lead = ON_BEHALF_OF if on_behalf else SHARED_BY
        for number, page in enumerate(paginate([Writing(answer)])):
            card = shared_card(person, with_blocks(page), lead)
            # Whatever form Slack takes, it says whose the words are.
            (heading,) = paginate([Writing(translate(lead) + person, literal=True)])
            fallback = Page(heading.parts + page.parts)
            self._put(DesiredState(f"{self.prefix}shared-{number}", card, fallback=fallback))

    def messages(self, *, over: bool) -> list[DesiredState]:
        """In order. Once the leg is `over`, all are final."""
        steps = [
            replace(s, state=UNKNOWN, detail="") if over and s.state == RUNNING else s
            for s in self._steps.values()
        ]
        contents: list[Page | DesiredState] = []
        parts: list[Writing | Step] = []
        for item in self._order:
            if isinstance(item, _TextRun):
                growing = item is self._order[-1] and not (over or item.literal)
                parts.append(Writing("".join(item.deltas), item.literal, growing))
            elif isinstance(item, int):
                parts.append(steps[item] if item < OWN_STEPS else tally(steps[item:]))
            else:
                contents += [*paginate(parts), self._cards[item]]
                parts = []
        contents += paginate(parts)
        if over and self._answered and contents and isinstance(last := contents[-1], Page):
            contents[-1] = replace(last, ends_answer=self._turn)
        if over and self._code:
            contents.append(DesiredState(f"{self.prefix}code", code_card(self._code)))
        if over and self._answered and self.shareable:
            contents.append(DesiredState(f"{self.prefix}share", share_card(self._turn)))
        wanted, pages = [], 0
        for position, content in enumerate(contents, start=1):
            if isinstance(content, Page):
                pages += 1
                final = over or (position < len(contents) and not content.running)
                content = DesiredState(f"{self.prefix}{pages}", content, final)
            wanted.append(content)
        return wanted

    def _write(self, delta: str) -> None:
        last = self._order[-1] if self._order else None
        if not isinstance(last, _TextRun) or last.literal:
            self._order.append(last := _TextRun())
        last.deltas.append(delta)
        self.length += len(delta)

    def _retract(self, length: int) -> None:
        for run in reversed(self._order):
            if length and isinstance(run, _TextRun) and not run.literal:
                text = "".join(run.deltas)
                void = min(length, len(text))
                run.deltas = [text[: len(text) - void]]
                length -= void
                self.length -= void

    def _track(self, event: events.CallStarted | events.Progress | events.CallFinished) -> None:
        call, known = event.call, self._steps.get(event.call.id)
        # Such a call ends here unsent if its turn was stopped, or could not move.
        if call.private and self._public:
            return
        if known is None and len(self._steps) <= OWN_STEPS:
            self._order.append(len(self._steps))
        elif known is None and isinstance(last := self._order[-1], _TextRun) and not last.literal:
            # With no step to part them, two rounds' texts would run together.
            self._order.append(_TextRun(literal=True))
        elif known and known.state != RUNNING and isinstance(event, events.Progress):
            return
        self._steps[call.id] = step(event)
        if isinstance(event, events.CallFinished) and call.result:
            self.media |= {f"{call.id}/{number}": media for number, media in enumerate(call.result.media)}
            if call.code and call.result.is_answer and call.id not in self._code:
                self._code.append(call.id)

    def _put(self, card: DesiredState) -> None:
        if card.tag not in self._cards:
            self._order.append(card.tag)
        self._cards[card.tag] = card
