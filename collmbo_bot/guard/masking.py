"""A model that is shown no personal data."""

import json
from collections.abc import Generator
from dataclasses import dataclass, replace

from collmbo_bot.core.messages import (
    AssistantMessage,
    Completion,
    Message,
    Model,
    Prompt,
    Retracted,
    Text,
    ToolMessage,
    ToolRequest,
)
from collmbo_bot.guard.redaction import Redactor

_UNMASKABLE = "\n[Its images, sounds and files are left out: personal data in them cannot be masked.]"


@dataclass(frozen=True)
class MaskedModel:
    model: Model
    redactor: Redactor

    @property
    def input_tokens(self) -> int:
        return self.model.input_tokens

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        # The system prompt holds servers' instructions.
        system, messages = self.redactor.mask(prompt.system), list(map(self._message, prompt.messages))
        return self.model.complete(replace(prompt, system=system, messages=messages))

    def _message(self, message: Message) -> Message:
        text = self.redactor.mask(message.text)
        if isinstance(message, AssistantMessage):
            return replace(message, text=text, requests=tuple(map(self._request, message.requests)))
        if isinstance(message, ToolMessage) and message.media:
            return replace(message, text=text + _UNMASKABLE, media=())
        return replace(message, text=text)

    def _request(self, request: ToolRequest) -> ToolRequest:
        if (masked := self.redactor.mask(request.arguments)) == request.arguments:
            return request
        try:
            json.loads(masked)
        except (ValueError, RecursionError):
            # A mask stands where a number did, and providers insist on JSON.
            masked = json.dumps({"redacted": masked}, ensure_ascii=False)
        return replace(request, arguments=masked)
