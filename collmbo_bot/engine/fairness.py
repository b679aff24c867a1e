"""Who goes next, and who is told that the bot is busy."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from collmbo_bot.core.turns import Request
from collmbo_bot.store.turns import DueTurn

# Says who asked for a turn and where, which is what fair shares are counted by.
TurnSource = Request | DueTurn


@dataclass(frozen=True)
class Capacity:
    """A limit on turns. So many turns in all, and so many of them from any one person or channel."""

    total: int
    share: int


AT_ONCE = Capacity(total=200, share=60)
BACKLOG = Capacity(total=500, share=100)
# Turns that wait for a slow call, and have given up their place among those at work.
MAX_SET_ASIDE = 500


class TurnCounts:
    """A count of turns, by person and by channel."""

    def __init__(self, capacity: Capacity, turns: Iterable[TurnSource] = ()) -> None:
        self._capacity = capacity
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self.total = 0
        for turn in turns:
            self.add(turn)

    def add(self, turn: TurnSource, count: int = 1) -> None:
        self.total += count
        for key in _keys(turn):
            self._counts[key] += count
            if not self._counts[key]:
                del self._counts[key]

    @property
    def is_full(self) -> bool:
        return self.total >= self._capacity.total

    def share_of(self, turn: TurnSource) -> int:
        return max(self._counts[key] for key in _keys(turn))

    def has_room_for(self, turn: TurnSource) -> bool:
        return not self.is_full and self.share_of(turn) < self._capacity.share


def _keys(turn: TurnSource) -> Iterator[tuple[str, str | None]]:
    yield "person", turn.requester
    yield "channel", turn.channel
