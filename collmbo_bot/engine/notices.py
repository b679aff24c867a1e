"""What the bot says for itself, so that no turn ends in silence or on the model's word alone."""

from collections.abc import Iterator, Sequence

from collmbo_bot.core.events import Notice
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call

FAILED = Notice("Something went wrong on my side, and I could not finish. Please ask again.")
GIVEN_UP = Notice(
    "I was interrupted too many times while working on this, so I have stopped. Please ask again."
)
DROPPED = Notice("I have stopped, because I can no longer answer the message that asked for this.")
STOPPED = Notice("Stopped.")
TOO_LONG = Notice("This is too long for the model, even with earlier messages left out. Try a new thread.")
EMPTY = Notice("The model gave no answer. Please ask again.")
CUT_SHORT = Notice("The model's answer was cut short, by its length limit or a content filter.")


def at_limit(max_rounds: int) -> Notice:
    return Notice(f"I stopped at the limit of {max_rounds} rounds of tool calls.")


def about_calls(calls: Sequence[Call]) -> Iterator[Notice]:
    """What the person must learn even if the model keeps quiet about it."""
    return (Notice(text) for text in dict.fromkeys(map(_about_call, calls)) if text)


def _about_call(call: Call) -> str:
    name = f"{call.tool} on {call.server.name}" if call.server else call.tool
    match call.result:
        case Result(Outcome.UNKNOWN) if call.sent:
            return f"The outcome of {name} is unknown: it may have run. Please check before you ask again."
        case Result(Outcome.UNKNOWN, text):
            return f"No answer came from {name}. {text}"
        case Result(Outcome.BLOCKED, text):
            return f"{name} was refused. {text}"
        case Result(Outcome.REHEARSED):
            return f"Dry run: {name} was recorded, and not sent."
    return ""
