"""A model that is shown no secret, and whose words and calls carry none."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from os.path import commonprefix
from typing import TypeVar

from collmbo_bot.core.escapes import Finder
from collmbo_bot.core.messages import (
    AssistantMessage,
    Completion,
    Message,
    Model,
    Prompt,
    Retracted,
    Text,
    ToolRequest,
    UserMessage,
    with_changes,
)
from collmbo_bot.core.secrets import MASK, Secrets
from collmbo_bot.core.tools import ToolSpec

# How much of the text that has been shown is searched again with each delta.
_CONTEXT = 128

M = TypeVar("M", bound=Message)


def masked_message(message: M, mask: Callable[[str], str]) -> M:
    """Return the message with its text, its caption and its calls' arguments masked."""
    message = with_changes(message, text=mask(message.text))
    if isinstance(message, AssistantMessage):
        return with_changes(message, requests=tuple(_masked_request(each, mask) for each in message.requests))
    return (
        with_changes(message, caption=mask(message.caption)) if isinstance(message, UserMessage) else message
    )


def _masked_request(request: ToolRequest, mask: Callable[[str], str]) -> ToolRequest:
    if (masked := mask(request.arguments)) == request.arguments:
        return request
    try:
        json.loads(masked)
    except (ValueError, RecursionError):
        # A mask stands where a number did, and providers insist on JSON.
        masked = json.dumps({"redacted": masked}, ensure_ascii=False)
    return replace(request, arguments=masked)


class SecretlessModel:
    def __init__(self, model: Model, secrets: Secrets, other_masks: Iterable[str] = ()) -> None:
        """`other_masks` are what else the model may read in place of a real value."""
        self.model, self._secrets = model, secrets
        self._masks = Finder([MASK, *other_masks])
        self._spec = lru_cache(maxsize=2048)(self._masked_spec)

    @property
    def input_tokens(self) -> int:
        return self.model.input_tokens

    def complete(self, prompt: Prompt) -> Generator[Text | Retracted, None, Completion]:
        masked = replace(
            prompt,
            system=self._secrets.mask(prompt.system),
            messages=list(map(self._message, prompt.messages)),
            tools=list(map(self._spec, prompt.tools)),
        )
        stream = MaskedStream(self._secrets)
        with closing(self.model.complete(masked)) as events:
            while True:
                try:
                    event = next(events)
                except StopIteration as end:
                    completion: Completion = end.value
                    break
                yield from stream.add(event)
        yield from stream.finish()
        answer = self._message(completion.message)
        requests = tuple(replace(r, has_mask=bool(self._masks.spans(r.arguments))) for r in answer.requests)
        return replace(completion, message=replace(answer, requests=requests))

    def _message(self, message: M) -> M:
        mask = self._secrets.mask
        message = masked_message(message, mask)
        if isinstance(message, AssistantMessage):
            # The model may write anything for a tool's name.
            requests = tuple(with_changes(each, name=mask(each.name)) for each in message.requests)
            return with_changes(message, requests=requests)
        return message

    def _masked_spec(self, spec: ToolSpec) -> ToolSpec:
        """The same object unless it holds a secret, as a schema's defaults and examples can."""
        if not self._secrets.spans(json.dumps([spec.description, spec.schema], ensure_ascii=False)):
            return spec
        return replace(
            spec,
            description=self._secrets.mask(spec.description),
            schema=self._secrets.mask_json(spec.schema),
        )


class MaskedStream:
    """Masks text as it streams. What may be the start of a secret waits for the deltas that settle it.

    It takes a few characters to suspect one. Those go out, so that ordinary text never waits, and are retracted.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        # Text that is no longer searched: as it came, and as it was shown.
        self._settled: list[tuple[str, str]] = []
        self._written = self._shown = ""
        # The index by which the text that is searched holds no secret, and ends in no beginning of one.
        self._cleared_by: Finder | None = None

    def add(self, event: Text | Retracted) -> Iterator[Text | Retracted]:
        finder, new = self._secrets.finder(), len(self._written)
        if isinstance(event, Retracted):
            self._unsettle()
            self._written = self._written[: len(self._written) - event.length]
        else:
            self._written += event.delta
            is_clear = finder is self._cleared_by and len(self._written) <= 2 * _CONTEXT
            if is_clear and not finder.may_begin_one(self._written, new):
                yield from self._show(self._written)
                return
        spans = self._secrets.spans(self._written)

        def outside_secrets(position: int) -> int:
            return next((start for start, end in spans if start < position < end), position)

        def masked(end: int) -> str:
            return self._secrets.mask(self._written[:end]) if spans else self._written[:end]

        clear = outside_secrets(finder.unfinished(self._written))
        self._cleared_by = finder if clear == len(self._written) and not spans else None
        text = masked(clear)
        if isinstance(event, Retracted) or not self._shown.startswith(text):
            yield from self._show(text)
        if clear > 2 * _CONTEXT and self._shown.startswith(
            old := masked(cut := outside_secrets(clear - _CONTEXT))
        ):
            self._settled.append((self._written[:cut], old))
            self._written, self._shown = self._written[cut:], self._shown[len(old) :]

    def finish(self) -> Iterator[Text | Retracted]:
        self._unsettle()
        yield from self._show(self._secrets.mask(self._written))

    def _unsettle(self) -> None:
        self._written = "".join(written for written, _ in self._settled) + self._written
        self._shown = "".join(shown for _, shown in self._settled) + self._shown
        self._settled.clear()

    def _show(self, text: str) -> Iterator[Text | Retracted]:
        kept = len(self._shown if text.startswith(self._shown) else commonprefix([text, self._shown]))  # noqa: RUF071
        if kept < len(self._shown):
            yield Retracted(len(self._shown) - kept)
        if text[kept:]:
            yield Text(text[kept:])
        self._shown = text
