"""What is kept about each model request, so that people can see afterwards what happened and what it cost."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from collmbo_bot.core.messages import AssistantMessage, Usage


@dataclass(frozen=True)
class PromptPart:
    """One message of a prompt. It names its text, which is stored once for the whole conversation."""

    role: Literal["system", "tools", "user", "assistant", "result"]
    characters: int
    # Of a QuotedText, or of a round's message. A result belongs to the round before it, and has none.
    # Nor has what is not stored, such as a file's content.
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
