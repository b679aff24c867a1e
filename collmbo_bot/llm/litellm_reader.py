"""Reads the answer of a provider with a format of its own, as LiteLLM translates it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import litellm

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.answers import ModelAnswer
from collmbo_bot.llm.call_deltas import calls_from, whole_calls
from collmbo_bot.llm.raw_stream import RawStream


class LiteLlmReader:
    """Iterates over an answer's text as it comes. Once that ends, `answer` returns all of it.

    With `must_finish`, a stream that gives no reason for its end is taken to have broken.
    """

    def __init__(self, response: Any, raw: RawStream, *, must_finish: bool) -> None:
        self._response, self._raw, self._must_finish = response, raw, must_finish
        self._is_stream = isinstance(response, litellm.CustomStreamWrapper)
        self._chunks: list[Any] = []
        self._text: list[str] = []
        # A callback handler is given the answer as LiteLLM builds it from its chunks.
        self._unrecorded = litellm.disable_streaming_logging
        if self._unrecorded and self._is_stream:
            # At its end, it would twice build the whole answer and copy it. Its usage then comes in no chunk.
            response._build_complete_streaming_response = lambda: None

    def __iter__(self) -> Iterator[str]:
        for chunk in self._response if self._is_stream else ():
            text = chunk.choices[0].delta.content if chunk.choices else None
            spare = self._unrecorded and text and self._text
            if spare and _is_only_text(chunk) and self._response.chunks[-1] is chunk:
                # Going through every chunk at the end would hold up the last word.
                self._response.chunks.pop()
            else:
                self._chunks.append(chunk)
            if text:
                rest = self._raw.text_after(text) if self._unrecorded else ()
                for piece in chain([text], rest):
                    self._text.append(piece)
                    yield piece

    def answer(self) -> ModelAnswer:
        whole = self._built() if self._is_stream else self._response
        # A prompt that the provider's filter blocks gets no choice at all.
        choice: Json = whole.choices[0].model_dump() if whole.choices else {"finish_reason": "content_filter"}
        message = choice.get("message", {})
        if self._is_stream:
            deltas = [each.choices[0].delta.tool_calls or () for each in self._chunks if each.choices]
            calls = calls_from(call.model_dump() for some in deltas for call in some)
            message |= {"content": "".join(self._text), "tool_calls": calls}
        else:
            message["tool_calls"] = whole_calls(message.get("tool_calls") or ())
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason") or ""
        listed = [getattr(each, "citations", None) for each in (whole, *reversed(self._chunks))]
        return ModelAnswer(
            message,
            choice["finish_reason"],
            self._raw.finish_reason or native,
            getattr(whole, "usage", None),
            sources=next(filter(None, listed), ()),
        )

    def _built(self) -> Any:
        stream = self._response
        finished = (
            stream.received_finish_reason
            or stream.intermittent_finish_reason
            or stream.received_any_finish_reason
        )
        if not self._chunks or (self._must_finish and not finished):
            raise ConnectionError("The stream ended before the answer did.")
        # The provider's counts, which the stream has kept to itself, as chunks that hold nothing else.
        kept = stream.chunks if self._unrecorded else []
        counts = [each.model_copy(update={"choices": []}) for each in kept if getattr(each, "usage", None)]
        # Without a logging object, this would work out a cost that nobody reads.
        return litellm.stream_chunk_builder([*self._chunks, *counts], logging_obj=stream.logging_obj)


def _is_only_text(chunk: Any) -> bool:
    choice = chunk.choices[0]
    said = {key for key, value in choice.delta if value}
    return not choice.finish_reason and said <= {"role", "content"}
