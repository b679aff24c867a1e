"""Describes each round's prompt for the record, without copying what is stored already."""

import json
import re
from collections.abc import Callable
from functools import lru_cache

from collmbo_bot.core.messages import AssistantMessage, Message, Prompt, ToolMessage, UserMessage
from collmbo_bot.core.records import PromptPart, QuotedText, digest_of, message_digest
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.core.turns import Request, TurnContext

# One of the host's fixed remarks, which quote nobody.
_REMARK = re.compile(r"\[[^\n]*\]")


class PromptLog:
    """Serves one leg. Rounds, summaries and quotes are only named, so removing one leaves nothing behind."""

    def __init__(self, request: Request, turn_context: TurnContext, mask: Callable[[str], str]) -> None:
        self._request, self._turn_context, self._mask = request, turn_context, mask
        self._authors = {post.key: post.person for post in turn_context.posts}
        self._last: list[str | Message] = []

    def changes(self, prompt: Prompt) -> tuple[int, tuple[PromptPart, ...], list[QuotedText]]:
        """Return how many parts the prompt repeats from the last one, the other parts, and the texts that they name."""
        tools = "\n".join(map(_described, prompt.tools))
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
                texts.append(self._hosts_text(each if position else self._without_quotes(each)))
                parts.append(PromptPart("tools" if position else "system", len(each), texts[-1].digest))
            elif quoted := self._copy(each):
                texts.append(quoted)
                parts.append(PromptPart("user", len(each.text), quoted.digest))
            else:
                parts.append(PromptPart("user", len(each.text), digest_of(each.text)))
        return repeated, tuple(parts), texts

    def _copy(self, message: UserMessage) -> QuotedText | None:
        """Return what is to be stored of the message. That is nothing for a summary."""
        text, post = message.text, message.post
        if post:
            if message.media:
                text += (
                    f"\n[A model that takes {message.media.mime_type} got the file itself in place of this.]"
                )
            text = self._mask(text)
            return QuotedText(
                digest_of(self._request.conversation, post, text), text, post, self._authors.get(post)
            )
        if _REMARK.fullmatch(text) or any(text == each.text for each in self._turn_context.additions):
            return self._hosts_text(self._without_quotes(text))
        return None

    def _hosts_text(self, text: str) -> QuotedText:
        """A person's turns of one day share it, so that no other's erasure or much earlier expiry takes it away."""
        text, day = self._mask(text), self._request.at // 86400
        return QuotedText(digest_of(f"{self._request.requester} {day}", text), text)

    def _without_quotes(self, text: str) -> str:
        for quote in self._turn_context.quotes:
            text = text.replace(quote.text, quote.placeholder)
        return text


@lru_cache(maxsize=1024)
def _described(spec: ToolSpec) -> str:
    return f"{spec.name}: {spec.description}\n  {json.dumps(spec.schema, ensure_ascii=False)}"
