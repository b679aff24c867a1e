"""Turns a file's bytes into what a model can take. Its content says what it is, never its name."""

import re
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from collmbo_bot.core.attachments import FileContent, Unavailable, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.text import possible_texts

_KINDS = {
    "image": re.compile(
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*|....ftypavi", re.DOTALL
    ),
    "pdf": re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-\d"),
    "workbook": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
}
_SOUND_OR_VIDEO = re.compile(rb"....ftyp|\x1a\x45\xdf\xa3|OggS|ID3|fLaC|RIFF....(WAVE|AVI )", re.DOTALL)
_HEIC = re.compile(rb"....ftyp(hei|hev|mif1)", re.DOTALL)
_AT_ONCE = 3
_HEIC_PHOTO = phrase("I cannot open HEIC photos. Attach it as a JPEG, or take a screenshot of it.")
_RECORDING = phrase(
    "I cannot play sound or video. For a clip recorded in Slack, choose Generate transcript and ask again. "
    "Otherwise, send its words as text."
)
_UNCLEAR = phrase("I cannot tell which encoding its text is in. Save it as UTF-8, and attach that.")
_TOO_SLOW = phrase("Reading it took over {seconds} seconds. Attach a part of it.", seconds=limits.SECONDS)
_NO_ROOM = phrase("I had no room to read it just now. I will try again with your next message.")


@dataclass(frozen=True)
class Converter:
    _places: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_AT_ONCE))

    def read(self, content: bytes, reserve: Callable[[int], None] = lambda _: None) -> FileContent:
        """With the whole text. `reserve` waits for room to work on so many bytes. Raises Unreadable."""
        kind = next((kind for kind, start in _KINDS.items() if start.match(content)), None)
        if kind:
            with self._places:
                reading = _in_child(kind, content, reserve)
        else:
            reserve(len(content))
            reading = _as_text(content)
        if reading.problem:
            raise Unreadable(reading.problem)
        text = reading.text.replace("\r\n", "\n").replace("\r", "\n")
        return replace(reading, text=text, characters=len(text))


def _in_child(kind: str, content: bytes, reserve: Callable[[int], None]) -> FileContent:
    # These parsers are native code, fed by anyone. In a child, a file that crashes them or swells
    # without end takes no turn down with it, and the bot itself never loads them.
    try:
        child = subprocess.run(
            [sys.executable, "-m", "collmbo_bot.files.child", kind],
            input=content,
            capture_output=True,
            timeout=limits.SECONDS,
            cwd=Path(__file__).parents[2],
            env={},
        )
        reserve(len(content) + len(child.stdout))
        return TypeAdapter(FileContent).validate_json(child.stdout)
    except subprocess.TimeoutExpired:
        raise Unreadable(_TOO_SLOW) from None
    except OSError:
        raise Unavailable(_NO_ROOM) from None
    except ValidationError:
        # Native code that runs out of memory aborts.
        raise Unreadable(limits.TOO_LARGE_UNPACKED if child.returncode < 0 else limits.DAMAGED) from None


def _as_text(content: bytes) -> FileContent:
    if not (texts := possible_texts(content)):
        if _HEIC.match(content):
            return FileContent(problem=_HEIC_PHOTO)
        return FileContent(problem=_RECORDING if _SOUND_OR_VIDEO.match(content) else limits.UNKNOWN_KIND)
    return FileContent(texts[0]) if len(texts) == 1 else FileContent(problem=_UNCLEAR)
