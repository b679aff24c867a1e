"""Reads a Chat Completions response, streamed or whole, however its server bends OpenAI's format.

LiteLLM has nothing to translate in one, and would drop its unknown fields, misread many and take long.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any

import httpx
import litellm
from litellm.litellm_core_utils.core_helpers import map_finish_reason

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.answers import ModelAnswer
from collmbo_bot.llm.call_deltas import calls_from, whole_calls
from collmbo_bot.llm.failures import provider_error
from collmbo_bot.llm.plain_content import words_of
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.provider_state import LITELLM_FIELDS, extra_fields
from collmbo_bot.llm.raw_stream import split_lines

# xAI's unit of cost.
_TICKS_IN_A_DOLLAR = 10**10


def is_chat_response(response: httpx.Response) -> bool:
    """Whether the response is in this format, and LiteLLM has read either all of it or none."""
    is_readable = response.is_closed or not response.is_stream_consumed
    return response.url.path.endswith("/chat/completions") and is_readable


class ChatReader:
    """Iterates over an answer's text as it comes. Once that ends, `answer` returns all of it.

    With `must_finish`, a text that ends with no reason is taken to have broken off.
    """

    def __init__(
        self,
        response: httpx.Response,
        timer: ProgressTimer,
        *,
        must_finish: bool,
        on_delta: Callable[[str], None] | None = None,
    ) -> None:
        self._response, self._timer, self._must_finish = response, timer, must_finish
        self._on_delta = on_delta
        self._text: list[str] = []
        # How many of its pieces have been yielded.
        self._given = 0
        # The deltas that hold more than text.
        self._deltas: list[Json] = []
        self._calls: list[Json] = []
        self.reason = ""
        self._usage: Json = {}
        self._sources: list[Any] = []
        self._id = ""
        self._is_done = self._came_whole = False

    def __iter__(self) -> Iterator[str]:
        try:
            for event in self._events():
                if event is None:
                    yield from self._new_text()
                elif text := self._read_event(event):
                    self._text.append(text)
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise ConnectionError(f"The answer is not in the format of Chat Completions: {error}") from None
        finally:
            yield from self._new_text()

    def answer(self) -> ModelAnswer:
        # Some servers give no reason.
        if not (self.reason or (self._is_done and (self._calls or (self._text and not self._must_finish)))):
            raise ConnectionError("The stream ended before the answer did.")
        message = {
            **_joined_by_litellm([delta for delta in self._deltas if any(map(delta.get, LITELLM_FIELDS))]),
            "content": "".join(self._text),
            "tool_calls": (whole_calls if self._came_whole else calls_from)(self._calls),
            "annotations": [each for delta in self._deltas for each in delta.get("annotations") or ()],
            "extra_fields": extra_fields(self._deltas),
        }
        billed = self._usage | {"cost": _dollars(self._usage)}
        reason = map_finish_reason(self.reason or "stop")
        return ModelAnswer(
            message, reason, self.reason, _counts(self._usage), billed, self._sources, self._id
        )

    def _new_text(self) -> Iterator[str]:
        pieces, self._given = self._text[self._given :], len(self._text)
        if pieces:
            yield "".join(pieces)

    def _events(self) -> Iterator[Any]:
        """Yield each event of a stream, or a whole answer as one event. Servers label either as the other.

        None comes before each wait for more.
        """
        data, is_error = b"", False
        # The class's own method, since `watching` has put a relay for LiteLLM on the response.
        chunks = httpx.Response.iter_bytes(self._response)
        lines = (line for completed in split_lines(chunks) for line in (*completed, b""))
        for line in lines:
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if not line or field.lstrip().startswith(b"{"):
                yield self._unframed(line, lines) if line else None
            # llama.cpp has had a field of its own for errors.
            elif field not in (b"data", b"error"):
                if data and line.isspace():
                    raise ValueError("an event is not JSON")
                if field == b"event" or line.isspace():
                    is_error = value.strip() == b"error"
            elif (value := value.strip()) == b"[DONE]":
                self._is_done = True
                break
            # Nothing, or a comment, is a keep-alive.
            elif value[:1] not in (b"", b":"):
                try:
                    event, data = json.loads((data := data + value).decode(errors="replace")), b""
                except ValueError:
                    # An event may take several lines.
                    continue
                yield {"error": event} if is_error or field == b"error" else event
        if data:
            raise ValueError("an event is cut short")

    def _unframed(self, line: bytes, rest: Iterator[bytes]) -> Any:
        """Return the JSON that starts on this line, with no "data:": a whole answer, one event, or an error."""
        try:
            event = json.loads(line)
        except ValueError:
            event = json.loads(b"".join([line, *rest]))
        if (choices := event.get("choices")) is None:
            # Gateways report a failure in their own format, with HTTP 200 or in the middle of a stream.
            return {"error": event.get("error") or event}
        if not (self._text or self._deltas or (choices and choices[0].get("delta"))):
            # A prompt that the provider's filter blocks gets no choice at all.
            self.reason = "stop" if choices else "content_filter"
        return event

    def _read_event(self, event: Json) -> str:
        """Note what the event holds, and return its text."""
        if not event:
            return ""
        choice = (event.get("choices") or [{}])[0]
        is_error = "error" in (event.get("object"), event.get("type"))
        if error := event.get("error") or choice.get("error") or (is_error and event):
            raise provider_error(_status_of(error), json.dumps(error, ensure_ascii=False))
        # Moonshot and Groq have places of their own for the counts.
        if usage := event.get("usage") or choice.get("usage") or (event.get("x_groq") or {}).get("usage"):
            # A gateway may send the prompt's counts first and the answer's last, each with zeros for the other.
            self._usage = usage | self._usage | {key: value for key, value in usage.items() if value}
        self._id = self._id or str(event.get("id") or "")
        self._sources = event.get("citations") or event.get("search_results") or self._sources
        if not isinstance(delta := choice.get("delta"), dict):
            # After deltas, a whole message only repeats them.
            delta = (not self._text and not self._calls and choice.get("message")) or {}
            self._came_whole |= bool(delta.get("tool_calls"))
        if reason := choice.get("finish_reason"):
            self.reason = str(reason)
        text = words_of(delta)
        if text or reason or any(value for key, value in delta.items() if key != "role"):
            self._timer.restart()
            if self._on_delta:
                self._on_delta(text)
        if delta.keys() != {"content"}:
            self._deltas.append(delta)
            older = delta.get("function_call")
            self._calls += delta.get("tool_calls") or ([{"function": older}] if older else ())
        return text


def _counts(usage: Json) -> litellm.Usage:
    """Return the counts of tokens as OpenAI would give them."""
    counts = litellm.Usage(**{key: value for key, value in usage.items() if value and key != "cost"})
    reasoning = getattr(counts.completion_tokens_details, "reasoning_tokens", None) or 0
    # Grok's count of the answer leaves out its reasoning, which is billed all the same.
    if counts.total_tokens == counts.prompt_tokens + counts.completion_tokens + reasoning:
        counts.completion_tokens += reasoning
    return counts


def _dollars(usage: Json) -> Any:
    """Return the cost that the provider names, if any. Perplexity's is itemised, with its fees for searches."""
    if ticks := usage.get("cost_in_usd_ticks"):
        return ticks / _TICKS_IN_A_DOLLAR
    return cost.get("total_cost") if isinstance(cost := usage.get("cost"), dict) else cost


def _status_of(error: Any) -> int:
    named = [error.get("code"), error.get("status_code")] if isinstance(error, dict) else []
    # A LiteLLM proxy gives it as text.
    return next((int(each) for each in map(str, named) if re.fullmatch("[45][0-9][0-9]", each)), 500)


def _joined_by_litellm(deltas: list[Json]) -> Json:
    """Return the fields that a LiteLLM proxy has added, such as Claude's thinking, each in one piece."""
    chunks = [
        litellm.ModelResponseStream(choices=[{"delta": {key: delta.get(key) for key in LITELLM_FIELDS}}])
        for delta in deltas
    ]
    whole: Any = chunks and litellm.stream_chunk_builder(chunks)
    return dict(whole.choices[0].message.model_dump()) if whole else {}
