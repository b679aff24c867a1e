"""Draws on the console. Text from models and tools is never markup, and never an escape sequence."""

import time
from collections.abc import Iterable

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
from rich.text import Text

from collmbo_bot.core.visible import visible

_FRAME_SECONDS = 0.08
# Joiners and variation selectors stay: emoji and several scripts need them.
_CONTROL = regex.compile(r"(?V1)[[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]--[\n\t]]")
_JAPANESE = regex.compile(r"[\p{Han}\u3000-\u30ff\uff00-\uffef]")


def harmless(text: str) -> str:
    """The text with its control characters spelt out."""
    return _CONTROL.sub(lambda found: visible(found[0]), text.replace("\r\n", "\n"))


def one_line(text: str, longest: int = 160) -> str:
    line = " ".join(text.split())
    return visible(line if len(line) <= longest else line[: longest - 1] + "…")


def print_unpadded(console: Console, block: RenderableType) -> None:
    """Rich fills each line to the window's width, which in a pipe is only litter."""
    if console.is_terminal:
        console.print(block)
        return
    rows = ("".join(piece.text for piece in row).rstrip() for row in console.render_lines(block, pad=False))
    console.out("\n".join(rows), highlight=False)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside `**「東京」**`, and Japanese has none."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if state.src[start : state.pos] == "**" and _JAPANESE.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


class Screen:
    """Draws an answer as it streams.

    Finished blocks of the answer are printed for good; the last, and running steps, are redrawn.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        # With HTML on, rich would drop `List<int>`.
        self._parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        self._parser.inline.ruler.at("emphasis", _emphasis)
        self._live: Live | None = None
        self._unprinted = ""
        self._next_frame = 0.0

    def write(self, markdown: str) -> None:
        if not self._unprinted:
            # The first word waits for no frame.
            self._next_frame = 0.0
        self._unprinted += markdown

    def retract(self, length: int) -> None:
        printed = length > len(self._unprinted)
        self._unprinted = self._unprinted[: max(len(self._unprinted) - length, 0)]
        if printed:
            self.line("The answer broke off, and starts again.", "dim")

    def line(self, text: str, style: str = "", end: str = "\n") -> None:
        self.settle()
        # Left for the terminal to wrap, so that a copied argument or URL gains no line break.
        self._console.print(Text(harmless(text), style), soft_wrap=True, end=end)

    def heading(self, text: str) -> None:
        self.settle()
        self._console.rule(Text(harmless(text), "bold yellow"), style="yellow", align="left")

    def animate(self, steps: Iterable[str]) -> None:
        """Show the work in progress. A pipe gets only what is finished."""
        started = time.monotonic()
        if not self._console.is_interactive or started < self._next_frame:
            return
        self._print_finished_blocks()
        status = "\n  ".join(steps)
        # The end of a block that is taller than the window.
        tail = self._console.render_lines(self._markdown(self._unprinted), pad=False, new_lines=True)
        height = max(self._console.height - status.count("\n") - 3, 1)
        shown = Text.assemble(*((piece.text, piece.style or "") for row in tail[-height:] for piece in row))
        shown.append(Spinner("dots").frames[int(started / _FRAME_SECONDS) % 10], "dim")
        shown.append(f" {status}", "dim")
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(shown, refresh=True)
        # A huge block is redrawn less often, so that drawing never holds up the answer.
        self._next_frame = started + max(_FRAME_SECONDS, 5 * (time.monotonic() - started))

    def settle(self) -> None:
        """Print all that there is, and leave the cursor to whatever comes next."""
        if self._live is not None:
            self._live.update("")
            self._live.stop()
            self._live = None
        text, self._unprinted = self._unprinted, ""
        if text.strip():
            print_unpadded(self._console, self._markdown(text))

    def _print_finished_blocks(self) -> None:
        # Only a whole line can start a block: "2" may yet become the next item, "2. …".
        lines = harmless(self._unprinted).split("\n")[:-1]
        starts = [t.map[0] for t in self._parser.parse("\n".join(lines)) if t.level == 0 and t.map]
        if len(starts) > 1:
            self._console.print(self._markdown("\n".join(lines[: starts[-1]])), "")
            self._unprinted = self._unprinted.split("\n", starts[-1])[-1]

    def _markdown(self, text: str) -> RenderableType:
        # Without hyperlinks, a link's address is in plain sight.
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = self._parser.parse(harmless(text))
        for token in markdown.parsed:
            # An entity such as &#x202E; has only now become a character.
            for child in token.children or ():
                child.content = harmless(child.content)
        return markdown
