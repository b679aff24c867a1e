"""How a call shows inside an answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from collmbo_bot.core.events import CallFinished, CallStarted, Progress
from collmbo_bot.core.tools import Outcome
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.outbound.markdown import defuse, silence
from collmbo_bot.slack.views.blocks import clip

TITLE_LENGTH = 200
# A quicker call shows no clock, which would cost a Slack call for each tick.
CLOCK_AFTER_SECONDS = 3

RUNNING, DONE, UNKNOWN, DRY_RUN = (
    phrase("running"),
    phrase("done"),
    phrase("outcome unknown"),
    phrase("dry run, not sent"),
)
NEEDS_SIGN_IN = phrase("needs a sign-in")
# Neither a success nor a failure.
_NEUTRAL = (DRY_RUN, NEEDS_SIGN_IN)
_STATES = {
    Outcome.OK: DONE,
    Outcome.FAILED: phrase("failed"),
    Outcome.UNSENT: phrase("not sent"),
    Outcome.REFUSED: phrase("refused"),
    Outcome.BLOCKED: phrase("blocked"),
    Outcome.REHEARSED: DRY_RUN,
    Outcome.UNKNOWN: UNKNOWN,
}


@dataclass(frozen=True)
class Step:
    """One call, as a line or a task in the reply."""

    name: str
    state: str = RUNNING
    detail: str = ""

    @property
    def title(self) -> str:
        note = self.detail or ("" if self.state in (RUNNING, DONE) else translate(self.state))
        title = clip(" ".join(f"{self.name} · {note}".split() if note else self.name.split()), TITLE_LENGTH)
        return clip(silence(defuse(title)), TITLE_LENGTH) or "tool"

    @property
    def status(self) -> str:
        """In the words of Slack's task cards."""
        if self.state == RUNNING:
            return "in_progress"
        return "complete" if self.state in (DONE, *_NEUTRAL) else "error"

    @property
    def line(self) -> str:
        mark = "○" if self.state in _NEUTRAL else {RUNNING: "…", DONE: "✓"}.get(self.state, "✗")
        return f"{mark} {self.title}"


def step(event: CallStarted | Progress | CallFinished) -> Step:
    call = event.call
    name = clip(call.tool, 64) + (f" ({clip(call.server.name, 40)})" if call.server else "")
    if call.label:
        name += f" {call.label}"
    match event:
        case Progress(_, elapsed, message, fraction):
            notes = (
                f"{int(elapsed) // 60}:{int(elapsed) % 60:02}" if elapsed >= CLOCK_AFTER_SECONDS else "",
                "" if fraction is None else f"{fraction:.0%}",
                message[:TITLE_LENGTH],
            )
            return Step(name, RUNNING, " · ".join(filter(None, notes)))
        case CallFinished() if result := call.result:
            state = NEEDS_SIGN_IN if result.sign_in else _STATES[result.outcome]
            if not result.receipt:
                return Step(name, state)
            said = "" if state == DONE else f"{translate(state)} · "
            return Step(name, state, said + translate(phrase("receipt {receipt}", receipt=result.receipt)))
    return Step(name)


def tally(steps: Sequence[Step]) -> Step:
    """One step that stands for many."""
    if len(steps) == 1:
        return steps[0]
    counts = Counter(step.state for step in steps)
    state = RUNNING if RUNNING in counts else next((state for state in counts if state != DONE), DONE)
    notes = [
        translate(phrase("{count} {state}", count=count, state=state)) for state, count in counts.items()
    ]
    notes += [step.title for step in steps if step.state == RUNNING][:1]
    return Step(translate(phrase("{count} more calls", count=len(steps))), state, ", ".join(notes))
