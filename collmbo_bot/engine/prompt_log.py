"""Describes each round's prompt for the record, without copying what is stored already."""

import re
from collections.abc import Callable

from collmbo_bot.core.messages import AssistantMessage, Message, Prompt, ToolMessage
from collmbo_bot.core.records import PromptPart, QuotedText, digest_of, message_digest
from collmbo_bot.core.turns import TurnContext

# One of the host's fixed remarks, which quote nobody.
_REMARK = re.compile(r"\[From the host: [^\n]{0,200}\]")


class PromptLog:
    """Serves one leg. Notes, files and summaries are never copied, so removing one leaves nothing behind."""

    def __init__(self, conversation: str, turn_context: TurnContext, mask: Callable[[str], str]) -> None:
        self._conversation, self._turn_context, self._mask = conversation, turn_context, mask
        self._authors = {post.key: post.person for post in turn_context.posts}
        self._last: list[str | Message] = []

    def changes(self, prompt: Prompt) -> tuple[int, tuple[PromptPart, ...], list[QuotedText]]:
        """Return how many parts the prompt repeats from the last one, the other parts, and the texts that they name."""
        tools = ", ".join(spec.name for spec in prompt.tools)
        last, self._last = self._last, [prompt.system, tools, *prompt.messages]
        differs = (n for n, (old, new) in enumerate(zip(last, self._last, strict=False)) if old != new)
        repeated = next(differs, min(len(last), len(self._last)))
        parts, texts = [], []
        for position, each in enumerate(self._last[repeated:], repeated):
            if isinstance(each, AssistantMessage):
                parts.append(PromptPart("assistant", len(each.text), message_digest(each)))
            elif isinstance(each, ToolMessage):
                parts.append(PromptPart("result", len(each.text)))
            elif isinstance(each, str):
                texts.append(self._quote(self._without_additions(each)))
                parts.append(PromptPart("tools" if position else "system", len(each), texts[-1].digest))
            elif each.post or _REMARK.fullmatch(each.text):
                texts.append(self._quote(each.text, each.post))
                parts.append(PromptPart("user", len(each.text), texts[-1].digest))
            else:
                parts.append(PromptPart("user", len(each.text)))
        return repeated, tuple(parts), texts

    def _quote(self, text: str, post: str = "") -> QuotedText:
        text = self._mask(text)
        digest = digest_of(self._conversation, post, text)
        return QuotedText(digest, text, post or None, self._authors.get(post))

    def _without_additions(self, system: str) -> str:
        for text in filter(None, (each.text for each in self._turn_context.additions)):
            system = system.replace(text, f"[{len(text):,} characters of notes or skills, not stored]")
        return system
