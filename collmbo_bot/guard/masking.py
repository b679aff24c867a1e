"""A model that is shown no personal data."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from collmbo_bot.core.messages import Completion, Model, Prompt, Retracted, Text
from collmbo_bot.guard.redaction import Redactor


@dataclass(frozen=True)
class MaskedModel:
    model: Model
    redactor: Redactor

    @property
    def input_tokens(self) -> int:
        return self.model.input_tokens

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        messages = [replace(message, text=self.redactor.mask(message.text)) for message in prompt.messages]
        return self.model.complete(replace(prompt, messages=messages))
