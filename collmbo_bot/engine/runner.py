"""Gets turns from the store to the workers, and keeps their leases."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.runs import RunOwner
from collmbo_bot.core.surface import LeaseLost, Surface
from collmbo_bot.core.turns import Admission, Request, Turn
from collmbo_bot.engine.fairness import AT_ONCE, BACKLOG, Capacity, TurnCounts, TurnSource
from collmbo_bot.engine.router import TurnRouter
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.engine.workers import Play, Work, Workers
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.lease_monitor import RENEWALS_PER_LEASE, LeaseMonitor
from collmbo_bot.store.turns import LEASE_SECONDS, DueTurn, TurnQueue


@dataclass(frozen=True)
class RunnerLimits:
    """How many turns may work and wait, and the timings of leases, polls and redelivery."""

    at_once: Capacity = AT_ONCE
    backlog: Capacity = BACKLOG
    lease_seconds: float = LEASE_SECONDS
    poll_seconds: float = 0.5
    # How long an answer that its surface would not take waits for the next try.
    redeliver_seconds: float = 60
    # At this age a notice takes its place: the answer itself may be what the surface chokes on.
    stale_seconds: float = 6 * 3600


class Runner:
    """Claims due turns and runs them. It stores messages from the start, and works on them after `start`."""

    def __init__(
        self,
        database: Database,
        surface: Surface,
        limits: RunnerLimits | None = None,
        owners: Sequence[RunOwner] = (),
    ) -> None:
        self._database, self.surface = database, surface
        self.router = TurnRouter(surface, owners, database.clock)
        self._limits = limits = limits or RunnerLimits()
        self.queue = TurnQueue(database, surface.name, limits.lease_seconds)
        self._monitor = LeaseMonitor(database, surface.name, limits.lease_seconds)
        # The turns that wait, as of the last count.
        self.waiting = TurnCounts(limits.backlog)
        self._counting = threading.Lock()
        # The messages that found the backlog full, by key, until the surface has said that the bot is busy.
        self._refused: dict[str, Lease] = {}
        self.workers = Workers(
            self.router, limits.at_once, self._on_freed, limits.redeliver_seconds, limits.stale_seconds
        )
        self.started = threading.Event()
        self._wake = threading.Event()
        self._tickers: list[Ticker] = []

    @property
    def at_work(self) -> bool:
        return self.workers.play is not None

    def start(self, play: Play) -> None:
        self.workers.play = play
        self._tickers = [
            Ticker(self._claim_due_turns, self._limits.poll_seconds, at_once=True, wake=self._wake),
            Ticker(self._keep_leases, self._limits.lease_seconds / RENEWALS_PER_LEASE),
            Ticker(self._release_expired, self._limits.poll_seconds, at_once=True),
            # Slack may deliver a Stop to another process.
            Ticker(self.apply_stops, self._limits.poll_seconds),
        ]
        self.started.set()

    def submit(self, request: Request) -> Admission:
        # Slack sends most mentions twice within a moment.
        if any(work.lease.turn.request.key == request.key for work in self.workers.held()):
            return Admission.DUPLICATE
        # Only whoever wrote a message can be asked to try again.
        if isinstance(request.cause, IncomingMessage) and not self.waiting.has_room_for(request):
            if (refused := self.queue.add_refused(request)) is None:
                return Admission.DUPLICATE
            self._refused[request.key] = Lease(self._database, refused)
            return Admission.BUSY
        added: Turn | bool = False
        play = self.workers.reserve(request)
        try:
            added = self.queue.add(request, claim=play is not None)
        finally:
            if play:
                self._begin(play, request, added if isinstance(added, Turn) else None)
        if added is True:
            # The message is stored, whatever becomes of the count.
            with suppress(StoreError):
                # Mostly it must wait for a turn to end, which wakes the claimer anyway.
                if self.workers.may_begin(self._count_due()):
                    self.wake()
                if self._steers(request):
                    return Admission.STEERING
            if not play and isinstance(request.cause, IncomingMessage) and self.workers.is_stuck_for(request):
                return Admission.ACCEPTED if request.cause.optional else Admission.QUEUED
        return Admission.ACCEPTED if added else Admission.DUPLICATE

    def dismiss(self, request: Request) -> None:
        with suppress(LeaseLost):
            self._refused[request.key].finish(unanswered=True)
        del self._refused[request.key]

    def wake(self) -> None:
        self._wake.set()

    def apply_stops(self) -> None:
        """Hand over each turn that has been stopped. That cancels its work, and the next claim says so."""
        if held := {work.lease.turn.id: work for work in self.workers.held() if not work.lease.turn.stopped}:
            for turn_id in self.queue.stopped(held):
                with suppress(StoreError):
                    held[turn_id].hand_over(even_mid_write=True)
                self.wake()

    def stop_claiming(self) -> None:
        self.workers.play = None

    def stop(self, finish_seconds: float = 0, write_seconds: float = 0) -> None:
        """Let turns finish for a while, then hand them over: one with a write in flight only at the last."""
        self.stop_claiming()
        deadline = time.monotonic() + write_seconds
        self.workers.wait_until_idle(finish_seconds)
        self.workers.hand_over(deadline)
        for lease in self._refused.copy().values():
            lease.drop()
        for ticker in self._tickers:
            ticker.stop(wait=False)

    def _begin(self, play: Play, source: TurnSource, turn: Turn | None) -> None:
        """Use a reserved place for `turn`, or give it back."""
        if turn:
            self.workers.begin(play, Lease(self._database, turn, self._limits.lease_seconds))
        else:
            self.workers.release(source)

    def _on_freed(self, lease: Lease) -> None:
        # Mostly a turn just finishes, with none behind it. The poll finds one that has yet to be counted.
        if not lease.finished or self._counting.locked() or self.waiting.total:
            self.wake()

    def _steers(self, request: Request) -> bool:
        """Whether a stored message waits for its author's running turn, and either of them calls on the bot."""
        if not isinstance(cause := request.cause, IncomingMessage):
            return False
        return any(not (each.optional and cause.optional) for each in self.queue.running_before(request))

    def _count_due(self) -> list[DueTurn]:
        # One at a time, so that an older count never replaces a newer one.
        with self._counting:
            due = self.queue.due()
            self.waiting = TurnCounts(self._limits.backlog, due)
        return due

    def _claim_due_turns(self) -> None:
        due = self._count_due()
        # Our own lease can run out in an outage, and renewing it is better than starting again.
        ours = {turn.id for turn in self._leased_turns(self.workers.held())}
        due = [turn for turn in due if turn.id not in ours]
        share_of = self.workers.load.share_of
        while due := self.workers.may_begin(due):
            chosen = min(due, key=lambda turn: (not turn.resumed, turn.attempt, share_of(turn)))
            due.remove(chosen)
            if not (play := self.workers.reserve(chosen)):
                return
            turn = None
            try:
                turn = self.queue.claim(chosen.id)
            finally:
                self._begin(play, chosen, turn)

    def _release_expired(self) -> None:
        if self._monitor.release_expired():
            self.wake()

    def _keep_leases(self) -> None:
        held = self.workers.held()
        if turns := self._leased_turns(held):
            asked_at = time.monotonic()
            lost = self.queue.renew(turns)
            for work in held:
                if work.lease.turn.id in lost:
                    work.drop()
                else:
                    work.lease.note_renewal(asked_at)

    def _leased_turns(self, held: Sequence[Work]) -> list[Turn]:
        return [lease.turn for lease in (*(work.lease for work in held), *self._refused.copy().values())]
