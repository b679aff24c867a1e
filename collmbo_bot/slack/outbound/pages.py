"""Splits an answer into pages, each of which is valid Markdown and fits one Slack message."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from collmbo_bot.slack.outbound.markdown import ZERO_WIDTH, defuse, literal, mend, settled, without_images
from collmbo_bot.slack.outbound.notation import FORMULA_BLOCKS, to_markdown, without_unfinished
from collmbo_bot.slack.outbound.steps import RUNNING, TITLE_LENGTH, Step

# Slack documents 12,000 characters, but its streams are reported to fail near 10,600 bytes of UTF-8.
PAGE_BYTES = 10_000
# Slack takes 50 blocks, counted after it has made one of each heading, rule and table, and 100 table rows.
PAGE_BLOCKS = 46
TABLE_ROWS = 90

_FENCE = re.compile(r"([ \t>]{0,40}(?:(?:[-*+]|\d{1,9}[.)]) +)?)(`{3,40}(?=[^`]*$)|~{3,40})")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+$")
_OWN_BLOCK = re.compile(r" {0,3}(?:#{1,6}(?:\s|$)|[-=*_][-=*_ ]*$)")
_UNDECIDED_CODE = re.compile(r"^[\s>`~]*$|<[!@]?\w{0,8}$")
_CUTS = (re.compile(r".*(?:[。！？]|[.!?] )"), re.compile(r".*[\s、]"))


@dataclass(frozen=True)
class Writing:
    """A run of text, as it was written."""

    text: str
    # Plain words, not Markdown.
    literal: bool = False
    # More may follow.
    growing: bool = False


@dataclass(frozen=True)
class Prose:
    """A piece of a page that is text: what Slack is sent, and what it was made from."""

    markdown: str
    # Unmended, to lay it out again.
    source: str
    literal: bool = False


@dataclass(frozen=True)
class Page:
    """The text and steps that go in one Slack message."""

    parts: tuple[Prose | Step, ...]
    # The id of the turn whose answer it ends, if it does. It then carries the feedback buttons.
    ends_answer: str = ""

    @property
    def running(self) -> bool:
        return any(isinstance(part, Step) and part.state == RUNNING for part in self.parts)

    def split(self, limit: int) -> list["Page"]:
        """Lay the page out again, on smaller ones."""
        parts = (
            Writing(part.source, part.literal) if isinstance(part, Prose) else part for part in self.parts
        )
        return paginate(parts, limit)


def paginate(parts: Iterable[Writing | Step], limit: int = PAGE_BYTES) -> list[Page]:
    """No page is blank. As the text grows, a page nearly always only grows too, so it can be streamed."""
    pager = _Pager(limit)
    for part in parts:
        if isinstance(part, Step):
            pager.add_step(part)
        else:
            pager.add_writing(part)
    pager.turn()
    return pager.pages


def _size(text: str) -> int:
    return len(text.encode(errors="replace")) + 1


class _Pager:
    def __init__(self, limit: int) -> None:
        self.pages: list[Page] = []
        self._limit = limit
        self._parts: list[Prose | Step] = []
        self._lines: list[Prose] = []
        self._bytes = self._blocks = self._rows = 0
        self._literal = False
        # The lines that open the code fence or table that we are in, and the one that closes the fence.
        self._heading: list[Prose] = []
        self._closer = ""
        # How far the lines are moved left since a fence in a list, and the line that ends an open formula.
        self._outdent, self._formula_end = 0, ""

    def add_step(self, step: Step) -> None:
        # A step has a fixed price, so that its changing title moves no text.
        if self._bytes + TITLE_LENGTH > self._limit or self._blocks + 2 > PAGE_BLOCKS:
            self.turn()
        self._parts.append(step)
        self._bytes += TITLE_LENGTH
        self._blocks += 1

    def add_writing(self, writing: Writing) -> None:
        self._literal = writing.literal
        self._blocks += 1
        *lines, last = re.split(r"\r\n?|\n", writing.text.replace("\0", ""))
        for line in lines:
            self._add_written(line)
        if writing.growing and self._formula_end:
            last = ""
        elif writing.growing:
            last = _UNDECIDED_CODE.sub("", last) if self._closer else settled(without_unfinished(last))
        if last:
            self._add_written(last)
        self._end_prose(close=not writing.growing)
        self._heading, self._closer, self._outdent, self._formula_end = [], "", 0, ""

    def turn(self) -> None:
        self._end_prose(close=True)
        if self._parts:
            self.pages.append(Page(tuple(self._parts)))
        self._parts, self._lines = [], list(self._heading)
        self._bytes, self._blocks = sum(_size(line.markdown) for line in self._lines), 3
        self._rows = 0

    def _end_prose(self, *, close: bool) -> None:
        lines, self._lines = self._lines, []
        if close and self._closer:
            lines = [] if lines == self._heading else [*lines, Prose(self._closer, self._closer)]
        if markdown := "\n".join(line.markdown for line in lines).rstrip():
            source = "\n".join(line.source for line in lines).rstrip()
            self._parts.append(Prose(without_images(markdown), source, self._literal))

    def _add_written(self, line: str) -> None:
        """Add a line of the text. Slack runs the lines of a fence in a list together, so it moves to column 0."""
        line = self._as_fence(line)
        indent = len(line) - len(line.lstrip(" \t"))
        if not self._closer and line.strip() and indent < self._outdent:
            # The item has ended. Without a blank line, the next would go on its paragraph.
            self._outdent = indent
            if self._lines and self._lines[-1].source:
                self._add_line("")
        moved = min(indent, self._outdent)
        fence = None if self._literal or self._closer else _FENCE.match(line)
        if fence and ">" not in fence[1]:
            if fence[1].strip():
                self._add_line(fence[1][moved:] + ZERO_WIDTH)
            self._outdent = moved = len(fence[1])
        self._add_line(line[moved:])

    def _as_fence(self, line: str) -> str:
        """Turn the first and last lines of a formula into fences."""
        mark = line.strip()
        if self._formula_end and mark.endswith(self._formula_end):
            if rest := mark.removesuffix(self._formula_end):
                self._add_line(rest)
            self._formula_end = ""
            return "```"
        if mark in FORMULA_BLOCKS and not (self._literal or self._closer):
            self._formula_end = FORMULA_BLOCKS[mark]
            return line.replace(mark, "```")
        return line

    def _add_line(self, source: str) -> None:
        fence = None if self._literal else _FENCE.match(source)
        if self._closer and fence and self._closes(fence):
            self._heading, self._closer = [], ""
            self._put(Prose(source.rstrip(), source.rstrip()))
        elif self._closer:
            self._place(source)
        elif (
            self._lines and "|" in self._lines[-1].source and not self._heading and _TABLE_RULE.match(source)
        ):
            self._open_table(source)
        elif source.strip() or self._lines:
            self._add_prose(source, fence)

    def _add_prose(self, source: str, fence: re.Match[str] | None) -> None:
        if fence or "|" not in source:
            self._heading, self._rows = [], 0
        self._place(source)
        if fence:
            indent = re.sub(r"[^>\t]", " ", fence[1])
            opener = defuse(indent + source[fence.end(1) :][:60])
            self._heading, self._closer = [Prose(opener, opener)], indent + fence[2]
        self._rows += bool(self._heading)
        self._blocks += 2 * bool(fence or _OWN_BLOCK.match(source))

    def _closes(self, fence: re.Match[str]) -> bool:
        marks = self._closer.lstrip(" \t>")
        bare = not fence[1].strip(" \t>") and not fence.string[fence.end() :].strip()
        return bare and fence[2].startswith(marks) and len(fence[1]) < len(self._closer) - len(marks) + 4

    def _open_table(self, rule: str) -> None:
        header, line = self._lines[-1], Prose(rule, rule)
        if _size(header.markdown + rule) > self._limit // 3:
            self._place(rule)
            return
        if self._bytes + _size(rule) > self._limit:
            self._lines.pop()
            self.turn()
            self._put(header)
        self._put(line)
        self._heading = [header, line]
        self._blocks += 2

    def _place(self, source: str) -> None:
        if self._time_to_turn(source):
            self.turn()
        start = 0
        while True:
            rest = source[start : start + self._limit]
            line = self._mended(rest)
            last = start + len(rest) == len(source)
            if last and (self._bytes + _size(line.markdown) <= self._limit or not rest):
                self._put(line)
                return
            # A line that would fit on a page of its own moves there whole.
            whole = last and _size(line.markdown) < self._limit * 2 // 3
            if not whole and (piece := self._fitting(rest)):
                self._put(self._mended(piece))
                start += len(piece)
            self.turn()

    def _time_to_turn(self, source: str) -> bool:
        # Turning early, at a good place, spares taking back a line that has been streamed in part.
        if self._blocks + 2 > PAGE_BLOCKS or self._rows >= TABLE_ROWS:
            return True
        new_paragraph = bool(self._lines) and not (self._lines[-1].source or self._closer)
        return bool(source) and self._bytes > self._limit * (0.8 if new_paragraph else 0.92)

    def _fitting(self, source: str) -> str:
        """The start of the line that fits on this page, cut after a sentence or a word if it has any."""
        room = self._limit - self._bytes
        piece = source[: max(room, 0)]
        while piece and (size := _size(self._mended(piece).markdown)) > room:
            piece = piece[: len(piece) * room // size]
        for cut in _CUTS:
            found = cut.match(piece)
            if found and len(start := found[0] if self._closer else settled(found[0])) > len(piece) // 2:
                return start
        return piece

    def _mended(self, source: str) -> Prose:
        if self._closer:
            return Prose(defuse(source), source)
        return Prose(mend(literal(source) if self._literal else to_markdown(source)), source)

    def _put(self, line: Prose) -> None:
        self._lines.append(line)
        self._bytes += _size(line.markdown)
