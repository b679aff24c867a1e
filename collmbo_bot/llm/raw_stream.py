"""Reads a provider's stream on its way to LiteLLM, for what LiteLLM drops or is slow at."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.plain_content import flatten
from collmbo_bot.llm.progress import ProgressTimer
from collmbo_bot.llm.provider_state import ExtraFields

_KEEP_ALIVES = ("ping", "keepalive", "keep_alive", "heartbeat", "response.in_progress", "response.queued")
# These differ from one piece of text to the next, and mean nothing to the answer.
_VARYING = ("obfuscation", "sequence_number", "created", "id", "p")
_BEDROCK_REASON = re.compile(rb'"stopReason": ?"(\w+)"')


class RawStream:
    """One request's response, as the provider wrote it."""

    def __init__(self, timer: ProgressTimer) -> None:
        self.timer = timer
        self.extra_fields = ExtraFields()
        # LiteLLM turns the reasons that it doesn't know, and "error" too, into "stop".
        self.finish_reason = ""
        self.usage: Json = {}
        # The body is one Chat Completions response, and no stream.
        self.came_whole = False
        self._lines: Iterator[bytes] = iter(())
        # Lines that were read ahead, and that LiteLLM has yet to get.
        self._held: deque[bytes] = deque()
        # The latest event's text, and the rest of that event.
        self._text = ""
        self._rest: Json = {}
        # How much text LiteLLM has been given and has not given back.
        self._owed = 0

    def relay(self, chunks: Iterator[bytes], content_type: str) -> Iterator[bytes]:
        """Yield the body for LiteLLM to read."""
        if "text/event-stream" in content_type:
            self._lines = map(self._noted, _lines(chunks))
            while line := self._held.popleft() if self._held else next(self._lines, b""):
                yield line
            return
        for chunk in chunks:
            # Blank lines are the keep-alives of an answer that is not streamed.
            if not chunk.isspace():
                self.timer.restart()
            self.came_whole |= b'"chat.completion"' in chunk
            if reason := _BEDROCK_REASON.search(chunk):
                self.finish_reason = reason[1].decode()
            yield chunk

    def text_after(self, text: str) -> Iterator[str]:
        """Yield the pieces that follow `text`, which LiteLLM has just given, while only the text differs.

        LiteLLM would make the same of each such event, at many times the cost.
        """
        self._owed -= len(text)
        if self._owed or self._held or text != self._text:
            return
        pattern = self._rest
        for line in self._lines:
            self._held.append(line)
            if line.startswith(b"data:"):
                if not self._text or self._rest != pattern:
                    return
                self._held.clear()
                self._owed = 0
                yield self._text

    def _noted(self, line: bytes) -> bytes:
        if line.startswith(b"data:"):
            self._text = ""
            try:
                event = json.loads(line[5:])
                if (choices := event.get("choices")) and flatten(choices[0].get("delta") or {}):
                    self.timer.restart()
                    line = f"data: {json.dumps(event)}\n".encode()
                self._note(event)
            except (ValueError, TypeError, AttributeError, LookupError):
                # Such as [DONE]. What it means is for LiteLLM to say.
                self._text = ""
        return line

    def _note(self, event: Json) -> None:
        kind, text = event.get("type"), None
        if "choices" in event:
            text = self._note_chat_chunk(event)
        elif event and kind not in _KEEP_ALIVES:
            self.timer.restart(unseen_work=_starts_unseen_work(event))
            if kind == "response.output_text.delta":
                text = event.pop("delta")
            elif kind == "content_block_delta":
                text = event["delta"].pop("text", None)
        if text and isinstance(text, str):
            for key in _VARYING:
                event.pop(key, None)
            self._text, self._rest = text, event
            self._owed += len(text)

    def _note_chat_chunk(self, event: Json) -> Any:
        """Return the chunk's text, if that is all it holds."""
        if isinstance(usage := event.get("usage"), dict):
            self.usage = usage
        choice = event["choices"][0]
        delta = choice.get("delta") or {}
        said = {key for key, value in delta.items() if value} - {"role"}
        self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
        if said or choice.get("finish_reason"):
            self.timer.restart()
        self.extra_fields.add(delta)
        return delta.pop("content") if said == {"content"} else None


def _starts_unseen_work(event: Json) -> bool:
    part = event.get("content_block") or event.get("item") or event.get("delta")
    return isinstance(part, dict) and part.get("type") not in (None, "text", "text_delta", "message")


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    unfinished: list[bytes] = []
    for chunk in chunks:
        for part in chunk.splitlines(keepends=True):
            unfinished.append(part)
            if part.endswith(b"\n"):
                yield b"".join(unfinished)
                unfinished.clear()
    if unfinished:
        yield b"".join(unfinished)
