"""Standing decisions and running totals that people look at and change."""

from dataclasses import dataclass

from collmbo_bot.core.tools import Server, Tool
from collmbo_bot.locales.phrases import phrase

# Top-level DMs are one endless conversation, so "in this thread" must end some time.
THREAD_GRANT_HOURS = 24


@dataclass(frozen=True)
class Freeze:
    """While it stands, no write is sent."""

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

    def changes(self, tool: Tool) -> list[str]:
        """Name the parts of the tool that differ from what was allowed. With any, the grant has lapsed."""
        parts = (phrase("description"), phrase("arguments"), phrase("hints"))
        now = tool.fingerprint
        pairs = zip(parts, (self.fingerprint or now).split("."), now.split("."), strict=True)
        return [part for part, before, after in pairs if before != after]


@dataclass(frozen=True)
class Spending:
    tokens: int = 0
    dollars: float = 0.0


class NotAllowed(Exception):
    """The person may not do this, or it cannot be done here. The text is for them."""
