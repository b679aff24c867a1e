"""Where a reply goes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Destination:
    channel: str
    # None at the top level of a DM.
    thread_ts: str | None = None
    # Who asked, and their workspace. None when an app did.
    user: str | None = None
    team: str | None = None
    # The people whom the first message mentions.
    notify: tuple[str, ...] = ()

    @property
    def private(self) -> bool:
        return self.channel.startswith("D")

    @property
    def streamable(self) -> bool:
        # Only a mention that a message is posted with is sure to notify.
        return bool(self.thread_ts and self.user) and not self.notify
