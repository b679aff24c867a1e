"""What the bot says for itself, so that no turn ends in silence or on the model's word alone."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from collmbo_bot.core.events import Notice
from collmbo_bot.core.tools import BUILT_IN, Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.locales.phrases import Phrase, joined, phrase

FAILED = Notice(phrase("Something went wrong on my side, and I could not finish. Please ask again."))
GIVEN_UP = Notice(
    phrase("I was interrupted too many times while working on this, so I have stopped. Please ask again.")
)
DROPPED = Notice(phrase("I have stopped, because I can no longer answer the message that asked for this."))
UNDELIVERED = Notice(
    phrase("I could not get my answer through. Tools may have run, so please check before you ask again.")
)
BUSY = Notice(phrase("I have too much to do just now. Please ask again in a minute."))
STOPPED = Notice(phrase("Stopped."))
STEERED = Notice(phrase("I am going on with your new message."))
TOO_LONG = Notice(
    phrase("This is too long for the model, even with earlier messages left out. Try a new thread.")
)
SUMMARISED = Notice(
    phrase("This conversation is long, so I now work from a summary of its earlier part. I may miss details.")
)
EMPTY = Notice(phrase("The model gave no answer. Please ask again."))
CUT_SHORT = Notice(phrase("The model's answer was cut short, by its length limit or a content filter."))
REFUSED_WITH_ANOTHER = Result(
    Outcome.BLOCKED, "Another write of this round was refused, so none of them was sent."
)


def at_limit(max_rounds: int) -> Notice:
    return Notice(
        phrase("I stopped at the limit of {max_rounds} rounds of tool calls.", max_rounds=max_rounds)
    )


def about_calls(calls: Sequence[Call]) -> Iterator[Notice]:
    """What the person must learn even if the model keeps quiet about it."""
    texts: list[str] = []
    for _, of_round in groupby(calls, lambda call: call.sequence):
        together = list(of_round)
        held = [call for call in together if call.result and call.result.text == REFUSED_WITH_ANOTHER.text]
        texts += [_which_ran(together), *(_about_call(call) for call in together if call not in held)]
        if held:
            texts.append(
                phrase("The writes go together, so these were not sent either: {names}.", names=_names(held))
            )
    return (Notice(text) for text in dict.fromkeys(texts) if text)


def about_cut_results(tools: set[str]) -> Iterator[Notice]:
    for tool in sorted(tools):
        yield Notice(phrase("Part of the result of {tool} was too large to keep.", tool=tool))


def _which_ran(calls: Sequence[Call]) -> str:
    """Say how a round's writes went, if some succeeded and some did not."""
    sent = [call for call in calls if call.sent]
    ran = [call for call in sent if call.result and call.result.outcome is Outcome.OK]
    if not ran or len(ran) == len(sent):
        return ""
    doubtful = [call for call in sent if call.in_doubt]
    unsent = [call for call in sent if call not in (*ran, *doubtful)]
    sentences = [phrase("Only some of these writes succeeded. Ran: {names}.", names=_names(ran))]
    if doubtful:
        sentences.append(phrase("Not confirmed: {names}.", names=_names(doubtful)))
    if unsent:
        sentences.append(phrase("Did not run: {names}.", names=_names(unsent)))
    return joined(" ", sentences)


def _names(calls: Sequence[Call]) -> str:
    return joined("; ", map(_name, calls))


def _name(call: Call) -> str:
    tool = f"{call.tool} ({call.label})" if call.label else call.tool
    return phrase("{tool} on {server}", tool=tool, server=call.server.name) if call.server else tool


def _about_call(call: Call) -> str:
    name = _name(call)
    match call.result:
        case Result(Outcome.UNKNOWN) if call.sent:
            return phrase(
                "The outcome of {name} is unknown: it may have run. Please check before you ask again.",
                name=name,
            )
        case Result(Outcome.FAILED) if call.in_doubt:
            return phrase(
                "{name} reported an error, but may have run all the same. Please check before you ask again.",
                name=name,
            )
        case Result(Outcome.UNKNOWN, text):
            return phrase("No answer came from {name}. {why}", name=name, why=text)
        case Result(Outcome.BLOCKED, text) if call.server == BUILT_IN and not isinstance(text, Phrase):
            # What we write for people is a phrase. This tells the model how to mend its call.
            return phrase("{name} was refused.", name=name)
        case Result(Outcome.BLOCKED, text):
            return phrase("{name} was refused. {why}", name=name, why=text)
        case Result(Outcome.REHEARSED):
            return phrase("Dry run: {name} was recorded, and not sent.", name=name)
    return call.result.notice if call.result else ""
