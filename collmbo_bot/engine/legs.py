"""Plays one leg of a claimed turn: reads the scene, runs the loop, and sees that the person is told."""

import logging
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.errors import ModelError
from collmbo_bot.core.events import Answered, CallFinished, Decided, Event, NeedsApproval, Notice
from collmbo_bot.core.messages import Model
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.surface import Declined, LeaseLost, Reply, Surface
from collmbo_bot.core.turns import PastTurn, Scene
from collmbo_bot.engine import notices
from collmbo_bot.engine.briefing import Briefing, instructions
from collmbo_bot.engine.calls import CallPath
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.history import calls_in, weave, with_result
from collmbo_bot.engine.loop import Loop
from collmbo_bot.engine.outcomes import REFUSALS, Outcomes
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.guard.gate import Gate
from collmbo_bot.settings import Settings
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.questions import Questions

logger = logging.getLogger(__name__)

# A turn that takes its process down with it must not take every process down for ever.
MAX_ATTEMPTS = 6


@dataclass(frozen=True)
class Legs:
    settings: Settings
    surface: Surface
    model: Model
    dispatcher: Dispatcher
    gate: Gate

    def play(self, lease: Lease, reply: Reply, may_stream: Callable[[], bool]) -> None:
        """Ends with the turn parked or finished, or raises LeaseLost."""
        with self.dispatcher.telemetry.leg(lease.turn) as watch:
            journal = Journal(lease)
            card = None
            for event in self._events(journal, may_stream):
                watch.see(event)
                reply.show(event)
                card = event.approval if isinstance(event, NeedsApproval) else None
            reply.finish()
            if card:
                lease.park(card.id, shown=len(journal.rounds))
            else:
                lease.finish()

    def _events(self, journal: Journal, may_stream: Callable[[], bool]) -> Iterator[Event]:
        lease, turn = journal.lease, journal.turn
        outcomes = Outcomes(self.gate, journal)
        decided = (
            Approvals(lease.database).of_round(lease, turn.shown - 1, expire=True) if turn.shown else None
        )
        if decided:
            yield Decided(decided)
            if decided.decision is Decision.WITHDRAWN:
                outcomes.close(decided)
                return
        if turn.interrupted:
            yield from (Answered(id, Answer("cancel")) for id in Questions(lease.database).close_all(lease))
        card = None
        try:
            card = yield from self._work(outcomes, decided, may_stream)
        except LeaseLost:
            raise
        except ModelError as error:
            yield Notice(str(error))
        except Exception:
            logger.exception("The turn failed.")
            yield notices.FAILED
        if not card:
            yield from map(CallFinished, outcomes.close(decided))
        resumed = [call for call in calls_in(journal.rounds[: turn.shown]) if decided and decided.holds(call)]
        yield from notices.about_calls([*resumed, *calls_in(journal.rounds[turn.shown :])])
        if card:
            yield NeedsApproval(card)

    def _work(
        self, outcomes: Outcomes, decided: Approval | None, may_stream: Callable[[], bool]
    ) -> Generator[Event, None, Approval | None]:
        journal, settings = outcomes.journal, self.settings
        turn = journal.turn
        scene = Declined(notices.GIVEN_UP.text) if turn.attempt > MAX_ATTEMPTS else self.surface.read(turn)
        if isinstance(scene, Declined):
            if scene.notice or journal.rounds:
                yield Notice(scene.notice) if scene.notice else notices.DROPPED
            return None
        journal.requester = scene.requester
        history = weave(scene, self._past(journal, scene), turn.request)
        loop = Loop(
            self.model,
            self.dispatcher.telemetry,
            Briefing(instructions(settings.system_prompt_template, scene.notes, turn.request.at), history),
            CallPath(self.dispatcher, outcomes, scene, calls_in(history), settings.approval_timeout_seconds),
            journal,
            Budgets(self.gate.policy),
            self.dispatcher.toolbox.catalogue if scene.tools_allowed else lambda: None,
            may_stream,
            settings.llm_max_rounds,
        )
        return (yield from loop.run(decided))

    def _past(self, journal: Journal, scene: Scene) -> list[PastTurn]:
        """The conversation's other turns, once this message has withdrawn its author's pending cards."""
        request = journal.turn.request
        past = journal.neighbours(self.surface.name, scene.posts[0].key, scene.since)
        theirs = [t.id for t in past if t.parked and t.requester == request.requester and t.at < request.at]
        if not theirs or request.requester is None or journal.rounds:
            return past
        # Each of those turns will record this itself, but not before this one has spoken.
        withdrawn = Approvals(journal.lease.database).withdraw(journal.lease, theirs)
        return [with_result(turn, withdrawn, REFUSALS[Decision.WITHDRAWN]) for turn in past]
