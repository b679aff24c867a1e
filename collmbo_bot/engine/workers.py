"""The turns at work in this process, each on a thread of its own, and what becomes of one whose leg fails."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.events import Notice
from collmbo_bot.core.logs import current_turn
from collmbo_bot.core.surface import LeaseLost, Reply, Undelivered
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.engine import notices
from collmbo_bot.engine.fairness import MAX_SET_ASIDE, Capacity, TurnCounts, TurnSource
from collmbo_bot.engine.router import Postponed, TurnRouter
from collmbo_bot.engine.ticker import logging_errors
from collmbo_bot.store.lease import Lease, Stopped
from collmbo_bot.store.turns import DueTurn

logger = logging.getLogger(__name__)

STUCK_SECONDS = 10.0
# After two crashes a turn is a suspect. It gets a third attempt and a fourth, and is then given up.
SHARED_ATTEMPTS = 2
MAX_ATTEMPTS = 4
_SUSPECT_ATTEMPTS = range(SHARED_ATTEMPTS + 1, MAX_ATTEMPTS + 1)
# A third attempt that has lasted so long lets the next one begin. A last attempt never does.
_PROBATION_SECONDS = 5.0
# Past the attempts that a leg allows itself: even its ending fails, and it must not hold its thread for ever.
_HOPELESS_ATTEMPT = 8

Play = Callable[[Lease, Reply], None]


@dataclass(frozen=True, eq=False)
class Work:
    """One turn that is running here, and its lease."""

    lease: Lease
    reply: Reply
    began: float = field(default_factory=time.monotonic)

    def drop(self) -> None:
        self.lease.drop()
        self.reply.abandon()

    def hand_over(self, *, even_mid_write: bool) -> None:
        with suppress(LeaseLost):
            if self.lease.hand_over(even_mid_write=even_mid_write):
                self.drop()


class Workers:
    """The threads of this process that play claimed turns, one for each."""

    def __init__(
        self,
        router: TurnRouter,
        capacity: Capacity,
        freed: Callable[[Lease], None],
        redeliver_seconds: float,
        stale_seconds: float,
    ) -> None:
        """`freed` gets the lease of each turn that gives up its place. `RunnerLimits` explains the times."""
        self._router, self._freed = router, freed
        self._redeliver_seconds, self._stale_seconds = redeliver_seconds, stale_seconds
        # While this is None, no turn begins.
        self.play: Play | None = None
        # The places that are taken.
        self.load = TurnCounts(capacity)
        self._working: set[Work] = set()
        # Those of them that hold no place.
        self._aside: set[Lease] = set()
        self._reserved_at = time.monotonic()
        self._changed = threading.Condition()

    @property
    def count(self) -> int:
        """How many turns are under way, with a place or set aside."""
        return self.load.total + len(self._aside)

    def seconds_full(self) -> float:
        """For how long every place has been taken, with none given back."""
        return time.monotonic() - self._reserved_at if self.load.is_full else 0

    def is_stuck_for(self, source: TurnSource) -> bool:
        """Say whether there is no place for it, and some of the turns at work have held theirs for long."""
        before = time.monotonic() - STUCK_SECONDS
        with self._changed:
            return not self.load.has_room_for(source) and any(
                work.began < before and work.lease not in self._aside for work in self._working
            )

    def held(self) -> list[Work]:
        with self._changed:
            return [work for work in self._working if not work.lease.lost.is_set()]

    def may_begin(self, due: Sequence[DueTurn]) -> list[DueTurn]:
        """Return those that have room. Suspects run one at a time, to find the turn that crashes its process."""
        ready = [turn for turn in due if turn.ready and self.load.has_room_for(turn)]
        suspects = [work for work in self.held() if work.lease.turn.attempt in _SUSPECT_ATTEMPTS]
        recent = time.monotonic() - _PROBATION_SECONDS
        # A crash now would cost one of them its last attempt, or would likely be its doing.
        if any(work.lease.turn.attempt == MAX_ATTEMPTS or work.began > recent for work in suspects):
            # A stopped turn does no more than say so.
            return [turn for turn in ready if turn.stopped or turn.attempt not in _SUSPECT_ATTEMPTS]
        return ready

    def reserve(self, source: TurnSource) -> Play | None:
        """Take a place, if there is one. It must then be passed to `begin` or `release`."""
        with self._changed:
            play = self.play if self.load.has_room_for(source) else None
            if play:
                self.load.add(source)
                self._reserved_at = time.monotonic()
            return play

    def begin(self, play: Play, lease: Lease) -> None:
        work = None
        try:
            work = Work(lease, self._router.reply(lease.turn, lease.remember))
            with self._changed:
                self._working.add(work)
            # In a context of its own: the caller's may speak another person's language.
            run_in_thread("turn", Context().run, self._work, play, work)
        except Exception as error:
            self.release(lease.turn.request, work)
            self._failed(lease, error)

    def set_aside(self, lease: Lease) -> None:
        """Give another turn the place of one that waits for a slow call. It ends its leg without one."""
        with self._changed:
            if lease in self._aside or len(self._aside) >= MAX_SET_ASIDE:
                return
            self._aside.add(lease)
            self.load.add(lease.turn.request, -1)
        self._freed(lease)

    def release(self, source: TurnSource, work: Work | None = None) -> None:
        with self._changed:
            self._working -= {work}
            if work and work.lease in self._aside:
                self._aside.remove(work.lease)
            else:
                self.load.add(source, -1)
            self._changed.notify_all()

    def wait_until_idle(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.count, seconds)

    def hand_over(self, deadline: float) -> None:
        """Let go of every turn: of one with a write in flight, only at this monotonic time."""
        while left := self.held():
            overdue = time.monotonic() >= deadline
            # In an outage each try takes seconds to fail, so one failure ends the pass. Leases run out unaided.
            with suppress(StoreError):
                for work in left:
                    work.hand_over(even_mid_write=overdue)
            if overdue:
                break
            self.wait_until_idle(0.1)
        for work in self.held():
            work.drop()

    def _work(self, play: Play, work: Work) -> None:
        turn = work.lease.turn
        current_turn.set(turn.id)
        try:
            play(work.lease, work.reply)
        except Stopped:
            with suppress(StoreError):
                work.hand_over(even_mid_write=True)
            work.drop()
        except LeaseLost:
            logger.info("The turn has passed to another process.")
            work.drop()
        except Postponed as error:
            work.reply.abandon()
            logger.warning("%s. The run is tried again in %.0f s.", error, error.seconds)
            with suppress(LeaseLost):
                work.lease.postpone(error.seconds)
        except Undelivered as error:
            self._undelivered(work.lease, error)
        except Exception as error:
            work.reply.abandon()
            self._failed(work.lease, error)
            work.drop()
        finally:
            self.release(turn.request, work)
            self._freed(work.lease)

    def _undelivered(self, lease: Lease, error: Undelivered) -> None:
        turn = lease.turn
        # A Retry can come days after its message, and still deserves a second try.
        if turn.interrupted and lease.database.clock.now() - turn.request.at > self._stale_seconds:
            logger.error("The answer is given up: %s", error)
            self._give_up(lease, notices.UNDELIVERED)
        else:
            logger.warning("The answer is kept, to be sent later: %s", error)
            with suppress(LeaseLost):
                lease.postpone(self._redeliver_seconds)

    def _failed(self, lease: Lease, error: Exception) -> None:
        turn = lease.turn
        if turn.attempt < _HOPELESS_ATTEMPT:
            logger.error(
                "Turn %s was interrupted. It resumes when its lease runs out.", turn.id, exc_info=error
            )
        else:
            logger.error("Turn %s fails every time, and is given up.", turn.id, exc_info=error)
            self._give_up(lease, notices.FAILED)

    def _give_up(self, lease: Lease, notice: Notice) -> None:
        with logging_errors():
            reply = self._router.reply(lease.turn, lease.remember)
            reply.show(notice)
            reply.finish()
        with suppress(LeaseLost):
            lease.finish(unanswered=True)
