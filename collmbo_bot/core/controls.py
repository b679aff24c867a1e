"""Standing decisions and running totals that people look at and change."""

from dataclasses import dataclass

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import joined, phrase

# Top-level DMs are one endless conversation, so "in this thread" must end some time.
THREAD_GRANT_HOURS = 24


@dataclass(frozen=True)
class Freeze:
    """The emergency stop. While it stands, no write is sent."""

    by: str
    at: float


@dataclass(frozen=True)
class Grant:
    """A tool that runs without its usual card. It never overrides a rule."""

    id: str
    server: Server
    tool: str
    by: str
    # None for everyone, everywhere. Else only for `by`, in this conversation, until it expires.
    conversation: str | None = None
    expires_at: float | None = None
    # Of the tool as it was described. A grant from format 1 has none until it is first used.
    fingerprint: str | None = None

    def lapse(self, tool: Tool) -> str:
        """Say why it does not hold for the tool as that is described now. Empty if it holds."""
        parts = (phrase("description"), phrase("arguments"), phrase("hints"))
        now = tool.fingerprint
        hashes = zip(parts, (self.fingerprint or now).split("."), now.split("."), strict=True)
        if not (changed := [part for part, before, after in hashes if before != after]):
            return ""
        return phrase(
            "The grant for {tool} has lapsed, because its server has changed the tool's {parts}.",
            tool=self.tool,
            parts=joined(phrase(", "), changed),
        )


@dataclass(frozen=True)
class Spending:
    """Use of the model, in tokens and dollars."""

    tokens: int = 0
    dollars: float = 0.0


class NotAllowed(Exception):
    """The person may not do this, or it cannot be done here. The text is for them."""
