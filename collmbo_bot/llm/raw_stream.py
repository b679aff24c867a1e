"""Reads a provider's stream on its way to LiteLLM, for what LiteLLM drops or is slow at."""

import json
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import httpx

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.progress import ProgressTimer

_KEEP_ALIVES = ("ping", "keepalive", "keep_alive", "heartbeat", "response.in_progress", "response.queued")
# These differ from one piece of text to the next, and mean nothing to the answer.
_VARYING = ("obfuscation", "sequence_number", "created", "id", "p", "usageMetadata", "createTime")
# What an event of any other shape means, such as [DONE], is for LiteLLM to say.
_UNEXPECTED = (ValueError, TypeError, AttributeError, LookupError)


class RawStream:
    """One request's response, as the provider wrote it."""

    def __init__(self, timer: ProgressTimer) -> None:
        self.timer = timer
        # The latest, once its headers have come.
        self.response: httpx.Response | None = None
        # Bedrock's, of which LiteLLM keeps only some.
        self.finish_reason = ""
        self._parts: Iterator[bytes] = iter(())
        self._events = 0
        # Lines or frames that were read ahead, and that LiteLLM has yet to get.
        self._held: deque[bytes] = deque()
        # The latest event's text, and the rest of that event.
        self._text = ""
        self._rest: Json = {}
        # How much text LiteLLM has been given and has not given back.
        self._owed = 0

    def relay(self, chunks: Iterator[bytes], content_type: str) -> Iterator[bytes]:
        """Yield the body for LiteLLM to read."""
        if "text/event-stream" in content_type:
            self._parts = map(self._read_line, chain.from_iterable(split_lines(chunks)))
        elif "amazon.eventstream" in content_type:
            self._parts = map(self._read_frame, _frames(chunks))
        else:
            self._parts = map(self._read_part, chunks)
        while part := self._held.popleft() if self._held else next(self._parts, b""):
            yield part

    def text_after(self, text: str) -> Iterator[str]:
        """Yield the pieces that follow `text`, which LiteLLM has just given, while only the text differs.

        LiteLLM would make the same of each such event, at many times the cost.
        """
        self._owed -= len(text)
        if self._owed or self._held or text != self._text:
            return
        pattern, events = self._rest, self._events
        for part in self._parts:
            self._held.append(part)
            if self._events > events:
                if not self._text or self._rest != pattern:
                    return
                self._held.clear()
                self._owed, events = 0, self._events
                yield self._text

    def _read_line(self, line: bytes) -> bytes:
        line = line.removeprefix(BOM_UTF8)
        field, _, value = line.partition(b":")
        if field != b"data":
            return line
        if value.lstrip()[:1] in (b"", b":"):
            # A keep-alive, which LiteLLM would try to read as JSON.
            return b":\n"
        self._text, self._events = "", self._events + 1
        with suppress(*_UNEXPECTED):
            self._note(json.loads(value))
        return line

    def _read_frame(self, frame: bytes) -> bytes:
        """Bedrock's frames have two lengths and a checksum, then headers, the event and a checksum."""
        self._text, self._events = "", self._events + 1
        with suppress(*_UNEXPECTED):
            self._note(json.loads(frame[12 + int.from_bytes(frame[4:8]) : -4]))
        return frame

    def _read_part(self, part: bytes) -> bytes:
        # Blank lines are the keep-alives of an answer that is not streamed.
        if not part.isspace():
            self.timer.restart()
        return part

    def _note(self, event: Json) -> None:
        if not event or event.get("type") in _KEEP_ALIVES:
            return
        self.timer.restart(unseen_work=_starts_unseen_work(event))
        self.finish_reason = event.get("stopReason") or self.finish_reason
        if (text := _take_text(event)) and isinstance(text, str):
            for key in _VARYING:
                event.pop(key, None)
            self._text, self._rest = text, event
            self._owed += len(text)


def _take_text(event: Json) -> Any:
    """Take the answer's text out of an event of OpenAI's Responses API, Anthropic, Bedrock or Gemini."""
    match event:
        case {"type": "response.output_text.delta"}:
            return event.pop("delta")
        case {"delta": {"text": _} as delta}:
            return delta.pop("text")
        case {"candidates": [{"content": {"parts": [{"text": _} as part]}}]} if len(part) == 1:
            return part.pop("text")
    return None


def _starts_unseen_work(event: Json) -> bool:
    part = event.get("content_block") or event.get("item") or event.get("delta")
    return isinstance(part, dict) and part.get("type") not in (None, "text", "text_delta", "message")


def _frames(chunks: Iterator[bytes]) -> Iterator[bytes]:
    unread = bytearray()
    for chunk in chunks:
        unread += chunk
        while len(unread) >= (size := max(int.from_bytes(unread[:4]), 16)):
            yield bytes(unread[:size])
            del unread[:size]
    if unread:
        yield bytes(unread)


def split_lines(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """Yield, for each chunk, the lines that it completes."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        unfinished.append(chunk)
        # A lone CR ends a line too, which only what follows it can show.
        if b"\n" in chunk or b"\r" in chunk or (len(unfinished) > 1 and unfinished[-2].endswith(b"\r")):
            lines = b"".join(unfinished).splitlines(keepends=True)
            unfinished = [] if lines[-1].endswith(b"\n") else [lines.pop()]
            yield lines
    if unfinished:
        yield [b"".join(unfinished)]
