"""Notices a call that could carry a conversation's data where nobody meant it to go."""

from collections.abc import Iterable, Iterator, Sequence

from collmbo_bot.core.tools import LIST_RESOURCES, READ_RESOURCE, Outcome, Result, Server
from collmbo_bot.core.turns import Call, CallContext
from collmbo_bot.guard.links import followed_from, site_of, unsupplied_urls
from collmbo_bot.locales.phrases import phrase

# A longer message has something pasted in it.
_QUESTION_LENGTH = 300

Answered = Sequence[tuple[Call, Result]]


def exposure(context: CallContext) -> str | None:
    """The reason to ask first, if there is one."""
    call = context.call
    if context.tool.contained or not call.arguments or _only_opens_a_given_link(context):
        return None
    # Only what the model had seen, so that what happens while a card waits does not change its reasons.
    answered = [
        (other, other.result)
        for other in context.earlier
        if call.follows(other) and other.result and other.result.is_answer
    ]
    read = [(other, result) for other, result in answered if not other.contained]
    servers = {*context.quoted, *sources_of(other for other, _ in answered)} - {call.server}
    if owners := sorted(server.name for server in servers):
        return phrase(
            "This conversation holds private data from {names}, which this call could carry away.",
            names=", ".join(owners),
        )
    if not (context.turn_context.has_files or read or _has_outside_text(context)) or _stays_inside(
        call, read
    ):
        return None
    made_up = unsupplied_urls(call.arguments, _supplied(context, answered))
    if made_up and (source := _at_stake(context, read, made_up)):
        return phrase(
            "It carries an address that no person or result supplied, and this conversation holds {source}.",
            source=source,
        )
    return None


def sources_of(calls: Iterable[Call]) -> Iterator[Server]:
    """Whose private data these calls have brought in."""
    for call in calls:
        if call.result and call.result.is_answer:
            yield from call.result.sources
            if call.private and call.server and not call.contained:
                yield call.server


def _has_outside_text(context: CallContext) -> bool:
    return any(each.outside for each in context.turn_context.additions)


def _only_opens_a_given_link(context: CallContext) -> bool:
    """Its one argument is an address that stands whole in the message being answered, so it carries nothing."""
    arguments = context.call.arguments
    value, *others = arguments.values()
    if others or not isinstance(value, str) or value.split() != [value]:
        return False
    asked = [
        post.text
        for post in context.turn_context.posts
        if post.key == context.request.key and value in post.text
    ]
    return bool(unsupplied_urls(arguments, ())) and not unsupplied_urls(arguments, asked)


def _stays_inside(call: Call, read: Answered) -> bool:
    """A resource's URI under a scheme that its server lists, the web's apart, is a name like any other argument."""
    scheme = str(call.arguments.get("uri")).partition(":")[0]
    if call.tool != READ_RESOURCE or scheme.lower() in ("http", "https"):
        return False
    listings = (
        result.text for other, result in read if (other.server, other.tool) == (call.server, LIST_RESOURCES)
    )
    return any(f"\n- {scheme}:" in text for text in listings)


def _at_stake(context: CallContext, read: Answered, made_up: Sequence[str]) -> str | None:
    """None for a lone short question, when the model tries a site that it knows of by itself."""
    if context.turn_context.has_files:
        return phrase("a file")
    if not all(_same_tool(other, context.call) for other, _ in read):
        return phrase("results from another tool")
    said = [post.text for post in context.turn_context.posts if post.at <= context.request.at]
    if _has_outside_text(context) or len(said) > 1 or sum(map(len, said)) > _QUESTION_LENGTH:
        return phrase("people's messages and text from outside")
    seen = "\n".join([*said, *(result.text for _, result in read)]).lower()
    return phrase("text that names that site") if any(site_of(url) in seen for url in made_up) else None


def _supplied(context: CallContext, answered: Answered) -> Iterator[str]:
    yield from (post.text for post in context.turn_context.posts if not post.mine)
    for call, result in answered:
        # An error may quote the model's own arguments, and in pieces.
        if result.outcome is not Outcome.OK or result.model_written:
            continue
        text, sent = result.text, unsupplied_urls(call.arguments, ())
        if _same_tool(call, context.call):
            # Whatever these held has gone this way already.
            yield " ".join([*sent, text])
            yield from (" ".join(followed_from(url, text)) for url in sent[:1])
        else:
            # A result that only repeats what the model sent has supplied nothing.
            for own in sent:
                text = text.replace(own, " ")
            yield text


def _same_tool(one: Call, other: Call) -> bool:
    return (one.server, one.tool) == (other.server, other.tool)
