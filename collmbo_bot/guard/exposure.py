"""Notices a call that could carry a conversation's data where nobody meant it to go."""

from collections.abc import Iterator, Sequence

from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Call, Case, Scene
from collmbo_bot.guard.links import unsupplied_urls
from collmbo_bot.locales.phrases import phrase

_ANSWERS = (Outcome.OK, Outcome.FAILED)


def exposure(case: Case) -> str | None:
    """The reason to ask first, if there is one."""
    call, scene = case.call, case.scene
    if case.tool.contained or not call.arguments:
        return None
    # An error can quote data too.
    answered = [other for other in case.earlier if other.result and other.result.outcome in _ANSWERS]
    others = [other for other in answered if other.server != call.server and not other.contained]
    if owners := sorted({other.server.name for other in others if other.private and other.server}):
        return phrase(
            "This conversation holds private data from {names}, which this call could carry away.",
            names=", ".join(owners),
        )
    if (scene.has_files or others) and unsupplied_urls(call.arguments, _supplied(scene, answered)):
        source = phrase("a file") if scene.has_files else phrase("results from another server")
        return phrase(
            "It carries an address that no person or result supplied, and this conversation holds {source}.",
            source=source,
        )
    return None


def _supplied(scene: Scene, answered: Sequence[Call]) -> Iterator[str]:
    yield from (post.text for post in scene.posts if not post.mine)
    for call in answered:
        # An error may quote the model's own arguments, and in pieces.
        text = call.result.text if call.result and call.result.outcome is Outcome.OK else ""
        # A result that only repeats what the model sent has supplied nothing.
        for own in unsupplied_urls(call.arguments, ()):
            text = text.replace(own, " ")
        yield text
