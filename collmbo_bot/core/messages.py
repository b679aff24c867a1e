"""A conversation as the model sees it."""

import threading
from collections.abc import Generator, Sequence
from dataclasses import astuple, dataclass, field, replace
from operator import add
from typing import Any, Protocol, TypeVar

from collmbo_bot.core.tools import Media, Server, ToolSpec

P = TypeVar("P")


@dataclass(frozen=True)
class UserMessage:
    text: str
    # A model that can take this gets it, under `caption`, in place of `text`.
    media: Media | None = None
    caption: str = ""
    # The key of the Post that it quotes, if any.
    post: str = field(default="", compare=False)


@dataclass(frozen=True)
class ToolRequest:
    """A call as the model wrote it. Neither the name nor the arguments need be valid."""

    id: str
    name: str
    arguments: str
    # The arguments hold a mask, which the model read in place of a secret or of personal data.
    has_mask: bool = False
    # The arguments came joined to those of other calls, under one name.
    was_joined: bool = False


@dataclass(frozen=True)
class AssistantMessage:
    text: str
    requests: tuple[ToolRequest, ...] = ()
    # Thinking blocks and signatures, as JSON: opaque outside llm/, and replayed unchanged.
    provider_state: dict[str, Any] = field(default_factory=dict)
    # Whose private data its prompt held.
    sources: tuple[Server, ...] = ()
    # Its turn ended after it, unfinished, because the asker had written again.
    steered: bool = False
    # Those whose data it takes along, after the results have left the context. None: any of them.
    repeats: tuple[Server, ...] | None = None
    # The provider's count of its prompt's tokens, over our estimate.
    token_ratio: float = field(default=1.0, compare=False)


@dataclass(frozen=True)
class ToolMessage:
    """A call's result. Follows the AssistantMessage that holds its request."""

    request_id: str
    text: str
    media: tuple[Media, ...] = ()


Message = UserMessage | AssistantMessage | ToolMessage


@dataclass(frozen=True)
class Prompt:
    """All that one request to the model holds."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    # The model must answer in words now, where the provider has a way to say so.
    final: bool = False
    stream: bool = True
    # Setting this interrupts the request.
    stop: threading.Event = field(default_factory=threading.Event, compare=False)


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    # Tries that broke off partway, which a provider bills and never reports.
    unreported_tries: int = 0
    # How many of the input tokens the provider read from its cache.
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Completion:
    """The model's whole answer to one request."""

    message: AssistantMessage
    usage: Usage = Usage()
    # The model ran out of output tokens, or a content filter stopped it.
    cut_short: bool = False
    # The model that answered, which may be a fallback.
    model: str = field(default="", compare=False)


@dataclass(frozen=True)
class Text:
    """The next piece of the answer, in Markdown."""

    delta: str


@dataclass(frozen=True)
class Retracted:
    """The last `length` characters of Text are void: they are being corrected, or the round starts again."""

    length: int


class ContextOverflow(Exception):
    """The provider found the prompt too long, so a shorter one may work."""


class Interrupted(Exception):
    """The prompt's `stop` was set before the answer was whole."""


class Model(Protocol):
    """A language model, as the engine uses it."""

    @property
    def input_tokens(self) -> int:
        """How large a prompt may be, with room left for the answer."""

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        """Yield all of the answer's text. Raises ModelError, ContextOverflow or Interrupted."""


def completion_of(answer: Generator[Text | Retracted, None, Completion]) -> Completion:
    """Wait for the whole of an answer whose text nobody watches."""
    try:
        while True:
            next(answer)
    except StopIteration as end:
        completion: Completion = end.value
        return completion


def with_changes(part: P, **fields: object) -> P:
    """As `dataclasses.replace`, but make no copy if nothing differs. A long thread has thousands of parts."""
    for name, value in fields.items():
        if getattr(part, name) != value:
            return replace(part, **fields)  # type: ignore[type-var]
    return part
