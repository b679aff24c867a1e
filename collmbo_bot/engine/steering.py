"""What the asker's new message does to their turn that is under way.

Each message keeps a turn of its own. The running turn ends before its next call, and the new message's turn goes on
from its stored rounds, ahead of anyone else's. So the message is read, authorised and recovered like any other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.core.messages import UserMessage
from collmbo_bot.core.turns import Round, Turn
from collmbo_bot.engine.history import Entry
from collmbo_bot.store.lease import Lease

_UNFINISHED = UserMessage(
    "[From the host: the person wrote again before you had finished. "
    "Answer what they write next, and finish their request as far as it still stands.]"
)


@dataclass
class Steered(Exception):
    """The turn ends here, and this turn of the asker's new message goes on with its work."""

    successor: Turn


@dataclass
class Held(Exception):
    """The approved card's calls must wait until the asker's new message has been answered."""

    card: Approval


class AskerWrote(Exception):
    """A new message came to light while writes were being recorded, so they were not."""


class Steering:
    """Watches for the asker's new messages through one leg. The lease hears of them at each of its writes."""

    def __init__(self, lease: Lease, is_for_bot: Callable[[Turn], bool]) -> None:
        self._lease, self._is_for_bot = lease, is_for_bot
        self._not_for_bot: set[str] = set()
        cause = lease.turn.request.cause
        self._of_message = isinstance(cause, IncomingMessage)
        if isinstance(cause, IncomingMessage) and cause.steers:
            # Several messages may have waited for the same call, and one request can answer them all.
            lease.write(lambda _: None)

    def has_news(self, card: Approval | None) -> bool:
        """Whether `check` has a message to look at. Does no I/O."""
        if card:
            return card.decision is Decision.APPROVED and bool(self._lease.later_messages)
        return bool(self._candidates())

    def check(self, card: Approval | None = None) -> None:
        """Raise Steered if the turn must give way, or Held if the calls of this card must wait."""
        if not self.has_news(card):
            return
        if card:
            raise Held(card)
        for turn in self._candidates():
            if self._is_for_bot(turn):
                raise Steered(turn)
            self._not_for_bot.add(turn.id)

    def _candidates(self) -> list[Turn]:
        waiting = [each.turn for each in self._lease.later_messages if each.waits and self._of_message]
        return [turn for turn in waiting if turn.id not in self._not_for_bot]


def with_steering_notes(history: Sequence[Entry]) -> Iterator[Entry]:
    """Follow each round after which a turn gave way with a note that says so."""
    for entry in history:
        yield entry
        if isinstance(entry, Round) and entry.message.steered:
            yield _UNFINISHED
