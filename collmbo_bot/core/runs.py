"""The seam between the engine and a feature that starts turns which nobody typed.

The feature queues a Request whose cause is a Run. The engine checks the requester's rights, waits if they cannot be
checked, and posts only what is worth seeing. The feature says what to do, and hears how that ended.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from collmbo_bot.core.causes import Run
from collmbo_bot.core.surface import Declined
from collmbo_bot.core.turns import Turn

# Where nobody has called on the bot, an answer whose last line is this shows nothing.
SILENCE = "NOTHING_TO_REPORT"
# Models dress even a single word in emphasis, quotes or a full stop, and escape its underscores.
_SILENT_LINE = re.compile(r"[\W_]*NOTHING\\?_TO\\?_REPORT[\W_]*")


def silent_ending(text: str) -> str:
    """Return the text from its last line of words on, if that line is SILENCE, and else nothing."""
    lines = text.splitlines(keepends=True)
    # A code fence may close after it.
    last = next((n for n in reversed(range(len(lines))) if any(map(str.isalnum, lines[n]))), 0)
    ending = "".join(lines[last:])
    return ending if _SILENT_LINE.fullmatch(ending) else ""


@dataclass(frozen=True)
class Task:
    """What a run is to do."""

    instruction: str
    # For the system prompt.
    notes: str
    timezone: str
    # When the earlier runs began that this one should know of, oldest first.
    earlier_runs: Sequence[float] = ()
    # The conversation of the request's origin, if the run goes on from it. Otherwise that is not read.
    continues: str | None = None


class RunOwner(Protocol):
    """The feature whose name stands in a Run. The model reads that name too, as in "schedule of Ann"."""

    @property
    def name(self) -> str: ...

    def task(self, turn: Turn, run: Run) -> Task | Declined:
        """Return the instruction as it stands at the start of a leg, or Declined if it has been cancelled."""

    def heading(self, run: Run) -> str:
        """Return the line that opens the run's post at a channel's top level."""

    def ended(self, turn: Turn, run: Run, trouble: str) -> None:
        """Record how the run ended: `trouble` is empty if all went well. After a crash it is called again."""
