"""Shows the events of one leg of a turn."""

import base64
import mimetypes
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from collmbo_bot.core.approvals import Decision
from collmbo_bot.core.events import CallFinished, CallStarted, Decided, Event, Notice, Progress
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.tools import Media, Outcome
from collmbo_bot.core.turns import Call
from collmbo_bot.terminal.prompts import title
from collmbo_bot.terminal.screen import Screen, one_line

FOLDER = Path("collmbo-files")


class LegView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        # The line of each call that is under way, by its id.
        self.running: dict[str, str] = {}
        self._finished: set[str] = set()

    def show(self, event: Event) -> None:
        match event:
            case Text(delta):
                self._screen.write(delta)
            case Retracted(length):
                self._screen.retract(length)
            case CallStarted(call):
                self.running[call.id] = title(call)
            case Progress(call, elapsed, message, fraction) if call.id in self.running:
                done = "" if fraction is None else f" {fraction:.0%}"
                self.running[call.id] = f"{title(call)} {elapsed:.0f}s{done} {one_line(message)}"
            case CallFinished(call):
                self.running.pop(call.id, None)
                # A leg that is played again repeats its calls' results.
                if call.id not in self._finished:
                    self._finished.add(call.id)
                    self._show_result(call)
            case Decided(approval) if approval.sign_in:
                self._screen.line(
                    "Connected." if approval.decision is Decision.APPROVED else "Not connected.", "dim"
                )
            case Decided(approval):
                self._screen.line(f"{approval.decision.capitalize()}.", "dim")
            case Notice(text):
                self._screen.line(text, "yellow")

    def _show_result(self, call: Call) -> None:
        if (result := call.result) is None or result.sign_in:
            return
        said = f": {one_line(result.text)}" if result.is_answer else ": no answer came"
        mark, warning = {
            Outcome.OK: ("✓", ""),
            Outcome.UNKNOWN: ("?", said + ("" if call.read_only else ", so it may have run")),
            Outcome.REFUSED: ("✗", ": not sent"),
            Outcome.BLOCKED: ("✗", ": blocked"),
            Outcome.REHEARSED: ("○", ": dry run, not sent"),
        }.get(result.outcome, ("✗", f": {one_line(result.text)}"))
        label = f" {call.label}" if call.label else ""
        receipt = f" (receipt {result.receipt})" if result.receipt else ""
        self._screen.line(
            f"{mark} {title(call)}{label}{warning}{receipt}", "yellow" if mark == "?" else "dim"
        )
        for media in result.media:
            try:
                self._screen.line(f"  Saved {save(media)}", "dim")
            except (OSError, ValueError) as error:
                self._screen.line(
                    f"  {one_line(media.name or media.mime_type)} can't be saved: {error}", "yellow"
                )


def save(media: Media) -> Path:
    """Save a tool's file in FOLDER, never over another file. Raises OSError or ValueError."""
    content = base64.b64decode(media.base64)
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", media.name)[-1])[-60:].lstrip(".-")
    wanted = FOLDER / (name or f"file{mimetypes.guess_extension(media.mime_type) or ''}")
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    for number in count(1):
        path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(content)
            break
    return path
