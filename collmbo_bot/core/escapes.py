"""Finds known strings in a text, however it escapes or encodes them. The time does not grow with their number."""

import html
import json
import re
from base64 import b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar
from urllib.parse import quote, quote_plus

from ahocorasick_rs import AhoCorasick, Implementation

Span = tuple[int, int]
T = TypeVar("T")

# JSON inside JSON inside a URL, around wrapped base64.
_LAYERS = 4
# Text is searched in pieces, so that a large one takes little more memory.
_PIECE = 1 << 19
# So many characters of a string make it worth waiting for the rest.
_HEAD = 4
# The most texts, and spans in one of them, that a search remembers.
_REMEMBERED_TEXTS, _REMEMBERED_SPANS = 4096, 50
# Escapes of ASCII, invisible characters, and the line breaks of wrapped base64. Each branch starts with a plain
# character, which lets `re` skip ordinary text quickly.
_ESCAPE = re.compile(
    r"(\\(?:(?:u00|x)[0-7][0-9a-fA-F]|[nrt!-/:-@\[-`{-~])"
    r"|%[0-7][0-9a-fA-F]"
    r"|&(?:#[0-9]{1,5}|#[xX][0-9a-fA-F]{1,4}|[a-zA-Z]{2,6});"
    r"|\n(?<=[A-Za-z0-9+/]{60}\n)|\r(?<=[A-Za-z0-9+/]{60}\r)\n"
    r"|\u200b|\u200c|\u200d|\u2060|\xad)"
)
_HALF_AN_ESCAPE = re.compile(r"(?:\\(?:[ux][0-9a-fA-F]{0,3})?|%[0-7]?|&#?\w{0,6}|\r)+\Z")
_URL_SAFE = str.maketrans("+/", "-_")


class Finder:
    """An index of the strings to find."""

    def __init__(self, values: Iterable[str], words: Iterable[str] = ()) -> None:
        """`words` are not looked for in hex or base64, where what stands around them cannot be judged."""
        self._forms = sorted({*words, *(form for value in values for form in _forms(value) if form)})
        # The default, a DFA, would take tens of megabytes for one long token.
        self._whole = AhoCorasick(self._forms, implementation=Implementation.ContiguousNFA)
        self._head_set = {form[:_HEAD] for form in self._forms}
        self._head_sizes = set(map(len, self._head_set))
        self._heads = AhoCorasick(self._head_set)
        # An escaped character is seldom more than twelve long.
        self._overlap = 12 * max(map(len, self._forms), default=0)

    def spans(self, text: str, counts: Callable[[str, int, int], bool] = lambda *_: True) -> list[Span]:
        """Where the strings stand, in order and without overlaps. `counts` judges each in the unescaped text."""

        def find(view: str) -> list[Span]:
            found = self._whole.find_matches_as_indexes(view, overlapping=True)
            return [(start, end) for _, start, end in found if counts(view, start, end)]

        return _merged(
            (offset + start, offset + end)
            for offset in range(0, len(text) if self._forms else 0, _PIECE)
            for start, end in _in_layers(encodable(text[offset : offset + _PIECE + self._overlap]), find)
        )

    def unfinished(self, text: str) -> int:
        """Where the text's end may be the beginning of one of the strings. Its length, if nowhere."""

        def find(view: str) -> list[Span]:
            heads = self._heads.find_matches_as_indexes(view, overlapping=True)
            return [
                (start, end)
                for end in {len(view), _before_half_an_escape(view)}
                for _, start, head_end in heads
                if head_end <= end and self._begins_one(view[start:end])
            ]

        return min((start for start, _ in _in_layers(encodable(text), find)), default=len(text))

    def may_begin_one(self, text: str, new: int) -> bool:
        """Whether the characters from position `new` on may bring the beginning of one of the strings into the text.

        It spares a stream's every delta the two searches above, each of which also gives up the GIL.
        """
        tail = encodable(text[max(0, new - _HEAD + 1) :])
        pieces = [tail[at : at + size] for size in self._head_sizes for at in range(len(tail) - size + 1)]
        return not self._head_set.isdisjoint(pieces) or bool(_ESCAPE.search(text))

    def _begins_one(self, start: str) -> bool:
        index = bisect_left(self._forms, start)
        return index < len(self._forms) and self._forms[index].startswith(start)


def remembering(search: Callable[[str], list[T]]) -> Callable[[str], list[T]]:
    """Return the search with a memory, since each round's prompt repeats the last one's. It keeps no text."""
    known: dict[tuple[int, int], list[T]] = {}

    def spans(text: str) -> list[T]:
        # Python's hash of a string is SipHash, under a key that is new in each process.
        key = len(text), hash(text)
        if (remembered := known.get(key)) is not None:
            return remembered
        if len(found := search(text)) <= _REMEMBERED_SPANS:
            if len(known) >= _REMEMBERED_TEXTS:
                known.clear()
            known[key] = found
        return found

    return spans


def _forms(value: str) -> set[str]:
    """The spellings that undoing ASCII escapes does not lead back from, each with its own escapes undone too."""
    value = encodable(value)
    in_json, data = json.dumps(value)[1:-1], value.encode()
    forms = {value, in_json, json.dumps(in_json)[1:-1], quote_plus(value), data.hex(), data.hex().upper()}
    forms |= {*_in_base64(data), *_in_base64(in_json.encode()), *_in_base64(quote(value, safe="").encode())}
    if not value.isascii():
        forms |= {ascii(value)[1:-1], repr(data)[2:-1], quote(value)}
        forms |= {value.encode("ascii", "xmlcharrefreplace").decode()}
    for _ in range(_LAYERS):
        forms |= {_ESCAPE.sub(lambda escape: _unescaped(escape[0]), form) for form in forms}
    return forms


def _in_base64(data: bytes) -> Iterator[str]:
    """At each of the three alignments, the characters that depend on these bytes alone."""
    yield b64encode(data).decode()
    for shift in range(3):
        encoded = b64encode(bytes(shift) + data).decode()[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6]
        yield from (encoded, encoded.translate(_URL_SAFE))


def _in_layers(text: str, find: Callable[[str], list[Span]], layers: int = _LAYERS) -> list[Span]:
    """What `find` finds in the text, and in it with one layer of escapes after another undone."""
    spans = find(text)
    if not layers or len(written := _ESCAPE.split(text)) == 1:
        return spans
    read = written.copy()
    read[1::2] = map(_unescaped, written[1::2])
    if inner := _in_layers("".join(read), find, layers - 1):
        before, after = ([0, *accumulate(map(len, parts))] for parts in (written, read))

        def place(position: int) -> Span:
            part = bisect_right(after, position) - 1
            start = before[part] + position - after[part]
            return (before[part], before[part + 1]) if part % 2 else (start, start + 1)

        spans += [(place(start)[0], place(end - 1)[1]) for start, end in inner]
    return spans


@lru_cache(maxsize=4096)
def _unescaped(escape: str) -> str:
    match escape[0]:
        case "&":
            return html.unescape(escape)
        case "\\" if len(escape) == 2:
            return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])
        case "\\" | "%":
            return chr(int(escape[-2:], 16))
    return ""


def _before_half_an_escape(text: str) -> int:
    """Where the unfinished escapes at the text's end begin. Each layer may have left one."""
    half = _HALF_AN_ESCAPE.search(text, max(0, len(text) - 24))
    return half.start() if half else len(text)


def encodable(text: str) -> str:
    """With a question mark for each half of a surrogate pair, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
