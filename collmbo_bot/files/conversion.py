"""Turns a file's bytes into what a model can take. Its content says what it is, never its name."""

import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from collmbo_bot.core.attachments import Reading, Unavailable, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase

_KINDS = {
    "image": re.compile(
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*|....ftypavi", re.DOTALL
    ),
    "pdf": re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-\d"),
    "workbook": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
}
_ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
# Half-width katakana in Shift_JIS are kanji in EUC-JP, so only kana speak for that.
_WORDS = {"euc_jp": re.compile("[ぁ-ヿ]{2}"), "cp932": re.compile("[ぁ-ヿ一-鿿]{2}|[ｦ-ﾟ]{3}")}
_AT_ONCE = 3
_TOO_SLOW = phrase("Reading it took over {seconds} seconds. Attach a part of it.", seconds=limits.SECONDS)
_NO_ROOM = phrase("I had no room to read it just now. I will try again with your next message.")


@dataclass(frozen=True)
class Converter:
    _places: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_AT_ONCE))

    def read(self, content: bytes) -> Reading:
        """With the whole text. Raises Unreadable."""
        kind = next((kind for kind, start in _KINDS.items() if start.match(content)), None)
        with self._places:
            reading = _in_child(kind, content) if kind else Reading(_decoded(content))
        if reading.problem:
            raise Unreadable(reading.problem)
        text = reading.text.replace("\r\n", "\n").replace("\r", "\n")
        return replace(reading, text=text, characters=len(text))


def _in_child(kind: str, content: bytes) -> Reading:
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
        return TypeAdapter(Reading).validate_json(child.stdout)
    except subprocess.TimeoutExpired:
        raise Unreadable(_TOO_SLOW) from None
    except OSError:
        raise Unavailable(_NO_ROOM) from None
    except ValidationError:
        # Native code that runs out of memory aborts.
        raise Unreadable(limits.TOO_LARGE_UNPACKED if child.returncode < 0 else limits.DAMAGED) from None


def _decoded(content: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    valid = {name: each for each in matches for name in each.could_be_from_charset}
    # The library ranks by samples, and so misreads a file that is mostly digits. But bytes are not
    # valid UTF-8, or a Japanese word, by chance.
    japanese = (
        valid[name] for name, word in _WORDS.items() if name in valid and word.search(str(valid[name]))
    )
    match = valid.get("utf_8") or next(japanese, matches.best())
    if match is None or "\0" in (text := str(match)):
        raise Unreadable(limits.UNKNOWN_KIND)
    return text
