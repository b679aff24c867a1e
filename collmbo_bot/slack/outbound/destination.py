"""Where a reply goes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Destination:
    channel: str
    # None at the top level of a DM.
    thread_ts: str | None
    # Who asked, and their workspace. None when an app did.
    user: str | None
    team: str | None

    @property
    def private(self) -> bool:
        return self.channel.startswith("D")

    @property
    def streamable(self) -> bool:
        return bool(self.thread_ts and self.user)
