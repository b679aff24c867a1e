"""Claims turns, gives each a thread, keeps their leases, and hands them over at shutdown."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.logs import current_turn
from collmbo_bot.core.surface import LeaseLost, Reply, Surface, Undelivered
from collmbo_bot.core.turns import Admission, Request, Turn
from collmbo_bot.engine.fairness import AT_ONCE, BACKLOG, Capacity, Load, Source
from collmbo_bot.engine.setbacks import Setbacks, outlived
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.turns import LEASE_SECONDS, TurnQueue, Waiting

logger = logging.getLogger(__name__)

Play = Callable[[Lease, Reply, Callable[[], bool]], None]

# Each streamed chunk costs CPU in LiteLLM. With more turns than this, whole answers come sooner.
_STREAMING_TURNS = 4


@dataclass(frozen=True)
class Limits:
    at_once: Capacity = AT_ONCE
    backlog: Capacity = BACKLOG
    lease_seconds: float = LEASE_SECONDS
    poll_seconds: float = 0.5
    # How long an answer that its surface would not take waits for the next try.
    redeliver_seconds: float = 60
    # At this age a notice takes its place: the answer itself may be what the surface chokes on.
    stale_seconds: float = 6 * 3600


@dataclass(frozen=True, eq=False)
class _Work:
    lease: Lease
    reply: Reply

    def drop(self) -> None:
        self.lease.drop()
        self.reply.abandon()

    def hand_over(self, *, even_mid_write: bool) -> None:
        with suppress(LeaseLost):
            if self.lease.hand_over(even_mid_write=even_mid_write):
                self.drop()


class Runner:
    """It stores messages from the start, and works on them once `start` has given it the means."""

    def __init__(self, database: Database, surface: Surface, limits: Limits | None = None) -> None:
        self._database = database
        self.surface = surface
        self._limits = limits or Limits()
        self.queue = TurnQueue(database, surface.name, self._limits.lease_seconds)
        self._setbacks = Setbacks(surface, self._limits.redeliver_seconds, self._limits.stale_seconds)
        self._changed = threading.Condition()
        self._working: set[_Work] = set()
        # By key: the messages that were turned away, until the surface has said so.
        self._refused: dict[str, Lease] = {}
        self.running = Load(self._limits.at_once)
        self.waiting = Load(self._limits.backlog)
        self._counting = threading.Lock()
        self._play: Play | None = None
        self._wake = threading.Event()
        self.started = threading.Event()
        self._stopped = threading.Event()

    @property
    def at_work(self) -> bool:
        return self._play is not None

    def start(self, play: Play) -> None:
        self._play = play
        for job in (self._claim_due_turns, self._keep_leases, self._watch_for_stops):
            threading.Thread(target=job, name=job.__name__, daemon=True).start()
        self.started.set()

    def submit(self, request: Request) -> Admission:
        # Slack sends most mentions twice within a moment.
        if any(work.lease.turn.request.key == request.key for work in self._snapshot()):
            return Admission.DUPLICATE
        if not self.waiting.has_room_for(request):
            return self._refuse(request)
        added: Turn | bool = False
        play = self._reserve(request)
        try:
            added = self.queue.add(request, claim=play is not None)
        finally:
            if play:
                self._begin(play, request, added if isinstance(added, Turn) else None)
        if added is True:
            # The message is stored, whatever becomes of the count.
            with suppress(StoreError):
                self._count_waiting()
            self.wake()
        return Admission.ACCEPTED if added else Admission.DUPLICATE

    def dismiss(self, request: Request) -> None:
        with suppress(LeaseLost):
            self._refused[request.key].finish()
        with self._changed:
            del self._refused[request.key]

    def wake(self) -> None:
        self._wake.set()

    def heed_stops(self) -> None:
        """Hand over each turn that has been stopped. That cancels its work, and the next claim says so."""
        if held := {work.lease.turn.id: work for work in self._snapshot() if not work.lease.turn.stopped}:
            for turn_id in self.queue.stopped(held):
                with suppress(StoreError):
                    held[turn_id].hand_over(even_mid_write=True)
                self.wake()

    def stop_claiming(self) -> None:
        self._play = None

    def stop(self, finish_seconds: float = 0, write_seconds: float = 0) -> None:
        """Let turns finish for a while, then hand them over: one with a write in flight only at the last."""
        self.stop_claiming()
        started = time.monotonic()
        with self._changed:
            self._changed.wait_for(lambda: not self.running.total, finish_seconds)
        while left := self._snapshot():
            overdue = time.monotonic() - started >= write_seconds
            # In an outage each try takes seconds to fail, so one failure ends the pass. Leases run out unaided.
            with suppress(StoreError):
                for work in left:
                    work.hand_over(even_mid_write=overdue)
            if overdue:
                break
            self._stopped.wait(0.1)
        for work in self._snapshot():
            work.drop()
        with self._changed:
            for lease in self._refused.values():
                lease.drop()
        self._stopped.set()
        self.wake()

    def _refuse(self, request: Request) -> Admission:
        if (turn := self.queue.add_refused(request)) is None:
            return Admission.DUPLICATE
        with self._changed:
            self._refused[request.key] = Lease(self._database, turn)
        return Admission.BUSY

    def _snapshot(self) -> list[_Work]:
        with self._changed:
            return [work for work in self._working if not work.lease.lost.is_set()]

    def _reserve(self, source: Source) -> Play | None:
        with self._changed:
            play = self._play if self.running.has_room_for(source) else None
            if play:
                self.running.add(source)
            return play

    def _begin(self, play: Play, source: Source, turn: Turn | None) -> None:
        """Use a reserved place for `turn`, or give it back."""
        if turn is None:
            return self._release(source)
        lease = Lease(self._database, turn)
        work = None
        try:
            work = _Work(lease, self.surface.reply(turn, lease.remember))
            with self._changed:
                self._working.add(work)
            threading.Thread(target=self._work, args=(play, work), name="turn", daemon=True).start()
        except Exception as error:
            self._release(source, work)
            self._setbacks.failed(lease, error)
        return None

    def _release(self, source: Source, work: _Work | None = None) -> None:
        with self._changed:
            self._working -= {work}
            self.running.add(source, -1)
            self._changed.notify_all()

    def _work(self, play: Play, work: _Work) -> None:
        turn = work.lease.turn
        current_turn.set(turn.id)
        try:
            play(work.lease, work.reply, lambda: self.running.total <= _STREAMING_TURNS)
        except LeaseLost:
            logger.info("The turn has passed to another process.")
            work.drop()
        except Undelivered as error:
            self._setbacks.undelivered(work.lease, error)
        except Exception as error:
            work.reply.abandon()
            self._setbacks.failed(work.lease, error)
            work.drop()
        finally:
            self._release(turn.request, work)
            self.wake()

    def _claim_due_turns(self) -> None:
        while not self._stopped.is_set():
            self._wake.clear()
            with outlived():
                self._claim_some()
            self._wake.wait(self._limits.poll_seconds)

    def _count_waiting(self) -> list[Waiting]:
        # One at a time, so that an older count never replaces a newer one.
        with self._counting:
            due = self.queue.due()
            self.waiting = Load(self._limits.backlog, due)
        return due

    def _claim_some(self) -> None:
        due = self._count_waiting()
        with self._changed:
            # Our own lease can run out in an outage, and renewing it is better than starting again.
            ours = {work.lease.turn.id for work in self._snapshot()}
            ready = [turn for turn in due if turn.ready and turn.id not in ours]
        while ready := [turn for turn in ready if self.running.has_room_for(turn)]:
            chosen = min(ready, key=lambda turn: (not turn.resumed, self.running.share_of(turn)))
            ready.remove(chosen)
            if not (play := self._reserve(chosen)):
                return
            turn = None
            try:
                turn = self.queue.claim(chosen.id)
            finally:
                self._begin(play, chosen, turn)

    def _keep_leases(self) -> None:
        while not self._stopped.wait(self._limits.lease_seconds / 5):
            with self._changed:
                held, refused = self._snapshot(), [lease.turn for lease in self._refused.values()]
            if held or refused:
                with outlived():
                    lost = self.queue.renew([work.lease.turn for work in held] + refused)
                    for work in held:
                        if work.lease.turn.id in lost:
                            work.drop()

    def _watch_for_stops(self) -> None:
        # Slack may deliver a Stop to another process.
        while not self._stopped.wait(self._limits.poll_seconds):
            with outlived():
                self.heed_stops()
