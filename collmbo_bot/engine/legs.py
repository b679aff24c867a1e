"""Plays one leg of a claimed turn: reads the scene, runs the loop, and sees that the person is told."""

import logging
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.errors import ModelError, StoreError
from collmbo_bot.core.events import (
    Answered,
    CallFinished,
    Decided,
    Event,
    Moved,
    NeedsApproval,
    Notice,
    Resumable,
)
from collmbo_bot.core.messages import Model, Retracted, Text
from collmbo_bot.core.questions import Answer
from collmbo_bot.core.surface import Declined, LeaseLost, Reply, Surface
from collmbo_bot.core.turns import Call, Scene
from collmbo_bot.engine import notices
from collmbo_bot.engine.briefing import Briefing, instructions
from collmbo_bot.engine.calls import CallPath
from collmbo_bot.engine.crashes import MAX_ATTEMPTS
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.history import calls_in, weave
from collmbo_bot.engine.loop import Ending, Loop
from collmbo_bot.engine.outcomes import Outcomes
from collmbo_bot.engine.recall import recall
from collmbo_bot.engine.result_limits import ResultLimits
from collmbo_bot.engine.template import filled
from collmbo_bot.files.handover import Handover
from collmbo_bot.files.library import Library, Shelf
from collmbo_bot.guard.budgets import Budgets
from collmbo_bot.guard.gate import Gate
from collmbo_bot.settings import Settings
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import SAID, Lease
from collmbo_bot.store.questions import Questions
from collmbo_bot.store.turns import REFUSED

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Legs:
    settings: Settings
    surface: Surface
    # By `Scene.model`.
    models: Mapping[str | None, Model]
    dispatcher: Dispatcher
    gate: Gate
    library: Library

    def play(self, lease: Lease, reply: Reply) -> None:
        """Ends with the turn let go or finished, or raises LeaseLost."""
        journal, event = Journal(lease), None
        with self.dispatcher.telemetry.leg(lease.turn) as watch, closing(ResultLimits(journal)) as limits:
            for event in self._events(Outcomes(self.gate, journal, limits)):
                if lease.lost.is_set():
                    raise LeaseLost
                watch.see(event)
                _note_words(lease, event)
                reply.show(event)
            reply.finish()
            match event:
                case NeedsApproval(card):
                    lease.park(card.id, shown=len(journal.rounds))
                case Moved(request):
                    lease.move(request, shown=len(journal.rounds) - 1)
                case Resumable():
                    lease.pause(shown=len(journal.rounds))
                case _:
                    lease.finish()

    def _events(self, outcomes: Outcomes) -> Iterator[Event]:
        journal, lease, turn = outcomes.journal, outcomes.journal.lease, outcomes.journal.turn
        decided = None
        if turn.card:
            # A card that is still pending was woken by Stop, or else by the clock.
            lapse = Decision.WITHDRAWN if turn.stopped else Decision.EXPIRED
            decided = Approvals(lease.database).close(lease, turn.card, lapse)
            yield Decided(decided)
            if decided.decision is Decision.WITHDRAWN:
                outcomes.close(decided)
                return
        if turn.interrupted:
            yield from (Answered(id, Answer("cancel")) for id in Questions(lease.database).close_all(lease))
        ending = yield from self._work(outcomes, decided)
        if not isinstance(ending, NeedsApproval | Moved):
            yield from map(CallFinished, outcomes.close(decided))
        yield from notices.about_calls(_calls_of_leg(journal, decided))
        yield from notices.about_cut_results(outcomes.limits.cut)
        if ending:
            yield ending

    def _work(self, outcomes: Outcomes, decided: Approval | None) -> Generator[Event, None, Ending]:
        journal, turn = outcomes.journal, outcomes.journal.turn
        try:
            if turn.stopped or turn.attempt > MAX_ATTEMPTS:
                scene: Scene | Declined = Declined(
                    (notices.STOPPED if turn.stopped else notices.GIVEN_UP).text
                )
            else:
                scene = self.surface.read(turn)
            if REFUSED in turn.request.origin and not isinstance(scene, Declined):
                scene = Declined(notices.BUSY.text)
            if isinstance(scene, Declined):
                yield from _closing(journal, decided, scene)
                return None
            shelf = self.library.open(journal.lease, scene)
            yield from shelf.notices
            return (yield from self._loop(outcomes, scene, shelf).run(decided))
        except (LeaseLost, StoreError):
            # After an outage the leg is played again, as after a crash.
            raise
        except ModelError as error:
            yield Notice(str(error))
        except Exception:
            logger.exception("The turn failed.")
            yield notices.FAILED
        return Resumable(turn.id, turn.leg, failed=True)

    def _loop(self, outcomes: Outcomes, scene: Scene, shelf: Shelf) -> Loop:
        journal, settings = outcomes.journal, self.settings
        journal.requester = scene.requester
        history = weave(scene, recall(journal, self.surface.name, scene), journal.turn.request, shelf.by_id)
        files = Handover(journal.lease.database, journal.turn.request.conversation, shelf)
        prompt = filled(scene.prompt or settings.system_prompt_template, scene.bot_user_id)
        return Loop(
            self.models[scene.model],
            self.dispatcher.telemetry,
            Briefing(instructions(prompt, scene.notes), history, scene),
            CallPath(self.dispatcher, outcomes, scene, history, settings.approval_timeout_seconds, files),
            journal,
            Budgets(self.gate.policy),
            lambda: self.surface.make_private(journal.turn),
            settings.llm_max_rounds,
        )


def _note_words(lease: Lease, event: Event) -> None:
    match event:
        case Text(delta):
            lease.said.append(delta)
        case Retracted(length):
            text = "".join(lease.said)
            lease.said = [text[: len(text) - length]]


def _closing(journal: Journal, decided: Approval | None, declined: Declined) -> Iterator[Event]:
    """What an interrupted leg had done, and why it goes no further."""
    texts = [f"{done.message.text}\n\n" for done in journal.rounds[journal.turn.shown :] if done.message.text]
    yield from map(Text, texts)
    yield from (CallFinished(call) for call in _calls_of_leg(journal, decided) if call.result)
    said, stored = journal.turn.memo.get(SAID, "").lstrip(), "".join(texts).strip()
    if said.startswith(stored) and (unfinished := said.removeprefix(stored).strip()):
        yield Text(unfinished)
    if declined.notice or journal.rounds:
        yield Notice(declined.notice) if declined.notice else notices.DROPPED


def _calls_of_leg(journal: Journal, decided: Approval | None) -> list[Call]:
    shown = journal.turn.shown
    resumed = [call for call in calls_in(journal.rounds[:shown]) if decided and decided.holds(call)]
    return [*resumed, *calls_in(journal.rounds[shown:])]
