"""What the bot says for itself, so that no turn ends in silence or on the model's word alone."""

from collections.abc import Iterator, Sequence

from collmbo_bot.core.events import Notice
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Call, Round

FAILED = Notice("Something went wrong on my side, and I could not finish. Please ask again.")
GIVEN_UP = Notice(
    "I was interrupted too many times while working on this, so I have stopped. Please ask again."
)
DROPPED = Notice("I have stopped, because I can no longer answer the message that asked for this.")
TOO_LONG = Notice("This is too long for the model, even with earlier messages left out. Try a new thread.")
_EMPTY = Notice("The model gave no answer. Please ask again.")
_CUT_SHORT = Notice("The model's answer was cut short, by its length limit or a content filter.")


def about_answer(last: Round, max_rounds: int) -> Iterator[Notice]:
    if last.number >= max_rounds:
        yield Notice(
            f"I stopped at the limit of {max_rounds} rounds of tool calls. Ask me to go on if need be."
        )
    elif last.cut_short:
        yield _CUT_SHORT
    elif not last.message.text.strip():
        yield _EMPTY


def about_calls(calls: Sequence[Call]) -> Iterator[Notice]:
    """One notice for each tool whose answer never came."""
    unanswered = [
        call for call in calls if (call.result.outcome is Outcome.UNKNOWN if call.result else call.sent)
    ]
    yield from dict.fromkeys(map(_unanswered, unanswered))


def _unanswered(call: Call) -> Notice:
    name = f"{call.tool} on {call.server.name}" if call.server else call.tool
    if not call.sent:
        return Notice(f"No answer came from {name}. {call.result.text if call.result else ''}")
    return Notice(
        f"The outcome of {name} is unknown: it may have run. I have not sent it again; please check."
    )
