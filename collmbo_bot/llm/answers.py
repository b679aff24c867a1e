"""Reads what LiteLLM gives back, streamed or whole."""

import re
import uuid
from collections.abc import Iterator
from itertools import chain
from typing import Any

import litellm

from collmbo_bot.core.messages import AssistantMessage, Completion, ToolRequest
from collmbo_bot.llm.call_deltas import relabel_call_deltas
from collmbo_bot.llm.call_syntax import strict_arguments
from collmbo_bot.llm.citations import keep_listed_sources
from collmbo_bot.llm.declarations import Toolset
from collmbo_bot.llm.failures import MalformedCall
from collmbo_bot.llm.litellm_accounting import skip_final_record, usage_chunks
from collmbo_bot.llm.provider_state import provider_state
from collmbo_bot.llm.raw_stream import RawStream
from collmbo_bot.llm.routes import Route

# LiteLLM appends Gemini's signature to a call's id, besides giving it in a field.
_SIGNATURE_IN_ID = "__thought__"
# Claude has made these calls itself, such as those of its web search.
_PROVIDERS_CALL = "srvtoolu_"
# Reasons for ending an answer that mean that the provider broke down.
_BROKEN = re.compile("error|abort|insufficient|time_?out|cancel|fail|interrupt", re.IGNORECASE)
# Gemini's and Bedrock's reasons for dropping a call. LiteLLM reports each as a plain "stop".
_GARBLED = ("MALFORMED_", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


class StreamedAnswer:
    """A model's answer as it streams.

    Iterates over the text. Once that ends, `whole` is the response as it would have come unstreamed.
    """

    def __init__(self, stream: Any, route: Route, raw: RawStream) -> None:
        self._stream = stream
        self._raw = raw
        self._route = route
        self._chunks: list[Any] = []
        self._text: list[str] = []
        # A callback handler is given the answer as LiteLLM builds it from its chunks.
        self._unrecorded = litellm.disable_streaming_logging
        if self._unrecorded:
            skip_final_record(stream)

    def __iter__(self) -> Iterator[str]:
        for chunk in self._stream:
            text = chunk.choices[0].delta.content if chunk.choices else None
            spare = self._unrecorded and text and self._text
            if spare and _is_only_text(chunk) and self._stream.chunks[-1] is chunk:
                # Going through every chunk at the end would hold up the last word.
                self._stream.chunks.pop()
            else:
                self._chunks.append(chunk)
            if text:
                rest = self._raw.text_after(text) if self._unrecorded else ()
                for piece in chain([text], rest):
                    self._text.append(piece)
                    yield piece

    def whole(self) -> Any:
        stream = self._stream
        finished = (
            stream.received_finish_reason
            or stream.intermittent_finish_reason
            or stream.received_any_finish_reason
        )
        # When one of these providers' streams just ends, LiteLLM makes up a "stop".
        unread = self._raw.came_whole and not finished
        if not self._chunks or unread or (self._route.is_native and not finished):
            raise ConnectionError("The stream ended before the answer did.")
        relabel_call_deltas(self._chunks)
        counts = usage_chunks(stream) if self._unrecorded else []
        # Without a logging object, this would work out a cost that nobody reads.
        response: Any = litellm.stream_chunk_builder([*self._chunks, *counts], logging_obj=stream.logging_obj)
        keep_listed_sources(self._chunks, response)
        response.choices[0].message.content = "".join(self._text)
        return response


def _is_only_text(chunk: Any) -> bool:
    choice = chunk.choices[0]
    said = {key for key, value in choice.delta if value}
    return not choice.finish_reason and said <= {"role", "content"}


def read_completion(response: Any, route: Route, toolset: Toolset, raw: RawStream) -> Completion:
    """Return the answer without its usage, which the caller needs even if this raises."""
    if not response.choices:
        return Completion(AssistantMessage(""), cut_short=True)
    choice, message = response.choices[0], response.choices[0].message
    reason = (choice.get("provider_specific_fields") or {}).get("native_finish_reason") or ""
    reason = raw.finish_reason or reason
    if reason.upper().startswith(_GARBLED):
        raise MalformedCall(reason)
    if _BROKEN.search(reason):
        raise ConnectionError(f"The answer ended with the reason {reason!r}.")
    cut_short = choice.finish_reason in ("length", "content_filter")
    calls = [call for call in message.tool_calls or () if not (call.id or "").startswith(_PROVIDERS_CALL)]
    if cut_short:
        # The last call may have lost some of its arguments, and still parse.
        del calls[-1:]
    requests: dict[str, ToolRequest] = {}
    parts = [(call, each) for call in calls for each in strict_arguments(call.function.arguments or "")]
    for call, arguments in parts:
        id = (call.id or "").partition(_SIGNATURE_IN_ID)[0]
        id = id if id and id not in requests else f"call_{uuid.uuid4().hex[:24]}"
        was_joined = sum(each is call for each, _ in parts) > 1
        requests[id] = toolset.incoming(
            ToolRequest(id, call.function.name or "", arguments, was_joined=was_joined)
        )
    state = provider_state(message, [call for call, _ in parts], route, raw.extra_fields)
    said = AssistantMessage(message.content or "", tuple(requests.values()), state)
    return Completion(said, cut_short=cut_short)
