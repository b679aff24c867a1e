"""What is kept about each model request, so that people can see afterwards what happened and what it cost."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from typing import Literal

from collmbo_bot.core.messages import AssistantMessage, Usage


@dataclass(frozen=True)
class PromptPart:
    """One message of a prompt. It names its text, which is stored once for all the turns that repeat it."""

    role: Literal["system", "tools", "user", "assistant", "result"]
    characters: int
    # Of a QuotedText, a summary's message or a round's. A result belongs to the round before it, and has none.
    digest: str = ""


@dataclass(frozen=True)
class QuotedText:
    """A part of a prompt that the store has nowhere else."""

    digest: str
    text: str
    # The key of the post that it quotes, and its author. Editing or deleting the one, or erasing the other, removes it.
    post: str | None = None
    person: str | None = None


@dataclass(frozen=True)
class Quote:
    """Words in a prompt that a feature keeps and people can change, such as a note. The record never copies them."""

    # Hand it to `prompt_texts.remove_copies` when the words change, so that the summaries that may repeat them go.
    key: str
    text: str
    # Who wrote them. Erasing any of these people deletes those summaries too.
    people: tuple[str, ...]

    @property
    def placeholder(self) -> str:
        """What the record holds instead. The words are shown again only while they still give this placeholder."""
        return f"[{self.key} ({zlib.crc32(self.text.encode(errors='replace')):08x}), edited or deleted since]"


@dataclass(frozen=True)
class RoundRecord:
    model: str
    usage: Usage
    # When the model was asked, and how long it took.
    at: float
    seconds: float
    # The prompt starts with so many parts of the round before's, and goes on with `parts`.
    repeated: int = 0
    parts: tuple[PromptPart, ...] = ()


def digest_of(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:24]


def message_digest(message: AssistantMessage) -> str:
    """Leaves out the tools' names, since a prompt calls each by the name that it has today."""
    return digest_of(message.text, *(request.id + request.arguments for request in message.requests))
