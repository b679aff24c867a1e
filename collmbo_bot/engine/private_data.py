"""Whose private data a prompt holds, and which of it an answer takes along into later prompts."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from collmbo_bot.core.messages import AssistantMessage, Prompt
from collmbo_bot.core.tools import BUILT_IN, Server
from collmbo_bot.core.turns import Round, TurnContext
from collmbo_bot.engine.history import UNTRACED, Entry, calls_in
from collmbo_bot.guard.provenance.conversation import sources_of

# Numbers, names and longer words: what an answer that tells of the data can hardly do without.
_TELLING = re.compile(
    r"\d{2,}|[A-Z]{2,}|(?<=[a-z] )[A-Z][a-z]+|[^\W\d_\u3000-\u9fff]{5,}|[一-鿿]{2}|[ァ-ー]{2,}"
)


def with_sources(
    answer: AssistantMessage,
    prompt: Prompt,
    history: Sequence[Entry],
    summarised: Sequence[Entry],
    rounds: Sequence[Round],
    turn_context: TurnContext,
    accounts: Collection[Server],
) -> AssistantMessage:
    """Note on the answer whose private data its prompt held, and whose it may repeat.

    `rounds` are this turn's, and `accounts` the person's private servers. A summary counts as all that it covers.
    """
    if not turn_context.private:
        return answer
    shown = {_key(each) for each in prompt.messages if isinstance(each, AssistantMessage)}
    shown |= {_key(each.message) for each in summarised if isinstance(each, Round)}
    kept = [each for each in history if isinstance(each, Round) and _key(each.message) in shown]
    held = [*_private_texts([*kept, *rounds], accounts)]
    # The person's own notes are for their eyes alone, but come from no account.
    held += [
        (each, added.text) for added in turn_context.additions for each in added.sources if each != BUILT_IN
    ]
    if not held:
        return answer
    written = _telling(" ".join([answer.text, *(request.arguments for request in answer.requests)]))
    written -= _telling(" ".join(post.text for post in turn_context.posts if not post.mine))
    repeats = set(sources_of(calls_in(rounds)))
    for source, text in held:
        if written and source not in repeats and written & _telling(text):
            repeats.add(source)
    return replace(answer, sources=tuple({source for source, _ in held}), repeats=tuple(repeats))


def _private_texts(rounds: Sequence[Round], accounts: Collection[Server]) -> Iterator[tuple[Server, str]]:
    for done in rounds:
        message = done.message
        text = " ".join([message.text, *(request.arguments for request in message.requests)])
        for source in message.sources if message.repeats is None else message.repeats:
            yield from ((each, text) for each in (accounts if source == UNTRACED else [source]))
    for call in calls_in(rounds):
        yield from ((source, call.result.text) for source in sources_of([call]) if call.result)


def _key(message: AssistantMessage) -> tuple[str, ...]:
    return (message.text, *(request.id for request in message.requests))


def _telling(text: str) -> set[str]:
    return {word.lower() for word in _TELLING.findall(text.replace(",", ""))}
