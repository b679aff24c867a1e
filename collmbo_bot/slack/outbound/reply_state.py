"""What a reply stores with its turn, for the next leg or the next process."""

from collections.abc import Callable

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import FINISHED


class ReplyState:
    def __init__(self, stored: Json, remember: Callable[[Json], None]) -> None:
        # The ts of each card, and of each stream that began without a step, by tag.
        self.messages: dict[str, str] = dict(stored.get("messages", {}))
        # Slack's id for each file whose bytes it has.
        self.files: dict[str, str] = dict(stored.get("files", {}))
        # The body of each message by its ts, None where unknown. Kept from the first interrupted leg on.
        self.finished: Json | None = stored.get(FINISHED)
        self._stored: Json = {"messages": {}, "files": {}} | stored
        self._remember = remember

    def save(self) -> None:
        """Stores it only if it has changed. Raises LeaseLost."""
        memo = self._stored | {"messages": dict(self.messages), "files": dict(self.files)}
        if self.finished is not None:
            memo[FINISHED] = self.finished
        if memo != self._stored:
            self._remember(memo)
            self._stored = memo
