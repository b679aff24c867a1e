"""A note, whose it is, and how much may be kept."""

from dataclasses import dataclass
from typing import Literal

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.turns import Person
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase

MAX_CHARACTERS = 300
# For each person, for each channel, and for the workspace.
MAX_NOTES = 50
# The owner of the workspace's notes. No person or channel has this id.
WORKSPACE = "workspace"

# A note's id after this is its key as a Quote.
KEY_PREFIX = "note "

Scope = Literal["person", "channel", "workspace"]


@dataclass(frozen=True)
class Note:
    id: str
    scope: Scope
    # A person's id, a channel's, or WORKSPACE.
    owner: str
    text: str
    author: str
    saved_at: float
    # The model wrote it after reading outside text.
    outside: bool = False
    # Who last changed its text.
    editor: str | None = None

    def may_be_changed_by(self, reader: Person) -> bool:
        """Whether someone who may see it may also edit or delete it."""
        return self.scope != "workspace" or reader.admin or reader.id == self.author


def cleaned(text: str) -> str:
    """Return the text as one line in which nothing can hide. Raises NotAllowed if it is empty or too long."""
    line = visible(" ".join(text.split()))
    if not 0 < len(line) <= MAX_CHARACTERS:
        raise NotAllowed(phrase("A note has 1 to {most} characters.", most=MAX_CHARACTERS))
    return line
