"""Notices a call that could carry a conversation's data to an address of the model's own making."""

from collections.abc import Iterator, Sequence

from collmbo_bot.core.tools import BUILT_IN, Outcome
from collmbo_bot.core.turns import Call, Scene
from collmbo_bot.guard.links import unsupplied_urls


def exposure(call: Call, scene: Scene, earlier: Sequence[Call]) -> str | None:
    """The reason to ask first, if there is one."""
    answered = [other for other in earlier if other.result and other.result.outcome is Outcome.OK]
    holds_data = scene.has_files or any(other.server not in {call.server, BUILT_IN} for other in answered)
    if (
        call.server == BUILT_IN
        or not holds_data
        or not unsupplied_urls(call.arguments, _supplied(scene, answered))
    ):
        return None
    source = "a file" if scene.has_files else "results from another server"
    return f"It carries an address that no person or result supplied, and this conversation holds {source}."


def _supplied(scene: Scene, answered: Sequence[Call]) -> Iterator[str]:
    yield from (post.text for post in scene.posts if not post.mine)
    for call in answered:
        text = call.result.text if call.result else ""
        # A result that only repeats what the model sent has supplied nothing.
        for own in unsupplied_urls(call.arguments, ()):
            text = text.replace(own, " ")
        yield text
