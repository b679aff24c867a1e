"""What the model had before it when it made a call: outside text, and private data."""

from collections.abc import Iterable, Iterator

from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import Result, Server
from collmbo_bot.core.turns import Call
from collmbo_bot.guard.provenance.words import passes_on_text


def holds_outside_text(context: CallContext) -> bool:
    """Whether the model had read words that could steer it: a result, a file, an app's or a guest's."""
    posts = context.turn_context.posts
    return (
        any(not call.contained for call, _ in answers_seen(context))
        or any(each.outside for each in context.turn_context.additions)
        or any(post.outside or passes_on_text(post) for post in posts if not post.mine)
        # A thread that the bot began is about an event, or a run's results.
        or any(post.mine for post in posts[:1])
    )


def private_sources(context: CallContext) -> set[Server]:
    """Return whose private data the model had before it."""
    recent = (call for call, _ in answers_seen(context) if context.is_of_this_turn(call))
    return {*context.quoted, *sources_of(recent)}


def answers_seen(context: CallContext) -> list[tuple[Call, Result]]:
    """Return the results that came before the call, so that what happens while a card waits changes nothing."""
    return [
        (other, other.result)
        for other in context.earlier
        if context.call.follows(other) and other.result and other.result.is_answer
    ]


def sources_of(calls: Iterable[Call]) -> Iterator[Server]:
    """Yield whose private data these calls have brought in."""
    for call in calls:
        if call.result and call.result.is_answer:
            yield from call.result.sources
            if call.private and call.server and not call.contained:
                yield call.server
