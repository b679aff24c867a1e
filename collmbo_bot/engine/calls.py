"""The one path of every call: judge, ask, record the intent, send, record the outcome."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from collmbo_bot.core.approvals import DIRECT, Approval, Decision, Quorum
from collmbo_bot.core.events import CallFinished, CallStarted, Event, Progress
from collmbo_bot.core.toolbox import CallContext, Catalogue
from collmbo_bot.core.tools import Result
from collmbo_bot.core.turns import Call, Round, TurnContext
from collmbo_bot.engine.clearance import Asking, Clearance
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.edits import edited_names
from collmbo_bot.engine.facts import FactReader
from collmbo_bot.engine.history import Entry, calls_in
from collmbo_bot.engine.live_call import ClearedCall
from collmbo_bot.engine.nested_calls import NestedCalls
from collmbo_bot.engine.outcomes import INTERRUPTED, OutcomeRecorder
from collmbo_bot.engine.steering import AskerWrote, Steering
from collmbo_bot.files.references import FileReferences
from collmbo_bot.guard.gate import calls_in_doubt
from collmbo_bot.guard.provenance.grants import description_of_grant
from collmbo_bot.guard.provenance.origins import Origins
from collmbo_bot.guard.verdicts import Ask
from collmbo_bot.locales.phrases import packed
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.tables import new_id


@dataclass(frozen=True)
class CallPath:
    """Takes a round's calls along that path. Serves one leg of one turn."""

    dispatcher: Dispatcher
    outcomes: OutcomeRecorder
    turn_context: TurnContext
    # The conversation before this turn.
    history: Sequence[Entry]
    approval_seconds: float
    files: FileReferences
    steering: Steering

    def now(self) -> float:
        return self.outcomes.gate.clock.now()

    def catalogue(self) -> Catalogue | None:
        """The tools that this person has here, if any."""
        turn_context = self.turn_context
        person = turn_context.requester.id if turn_context.requester else None
        toolbox = self.dispatcher.toolbox
        return (
            toolbox.catalogue(person, turn_context.servers, public=not turn_context.private)
            if turn_context.tools_allowed
            else None
        )

    def run(self, current: Round) -> Generator[Event, None, Approval | None]:
        """Run the calls that need nobody's approval. Returns the card for the others, if there are any."""
        card = self._stored_card(lambda card: not card.sign_in and any(map(card.holds, current.calls)))
        asks = yield from self._settle(
            [call for call in current.calls if not (card and card.holds(call))], None, steerable=not card
        )
        return self._ask(asks) if asks else card

    def sign_in_card(self, last: Round) -> Approval | None:
        """The card to wait for, if a server turned one of these calls away for want of a sign-in."""
        turned_away = [call for call in last.calls if call.result and call.result.sign_in]
        if not turned_away or not self.turn_context.requester:
            return None
        first, asker = turned_away[0], Quorum(people=frozenset({self.turn_context.requester.id}))
        calls = [replace(call, result=None) for call in turned_away if call.server == first.server]
        stored = self._stored_card(lambda card: bool(card.sign_in) and card.holds(first))
        return stored or self._open(calls, quorums=(asker,), sign_in=first.server)

    def resume(self, current: Round, card: Approval) -> Generator[Event, None, Approval | None]:
        """Act on a card that has been decided. Returns a new card if its calls must be approved again."""
        calls = [call for call in current.calls if card.holds(call)]
        if card.sign_in:
            self.outcomes.after_sign_in(calls, card)
            return None
        renewed = self._stored_card(lambda other: any(call.replaces_card == card.id for call in other.calls))
        # After an edit, the calls are judged as if they had had no card.
        asks = yield from self._settle(
            [call for call in calls if not (renewed and renewed.holds(call))],
            None if card.decision is Decision.EDITED else card,
        )
        return (
            self._ask([(replace(call, replaces_card=card.id), ask) for call, ask in asks])
            if asks
            else renewed
        )

    def _ask(self, asks: Sequence[tuple[Call, Ask]]) -> Approval:
        quorums = [quorum for _, ask in asks for quorum in ask.quorums]
        personal = any(call.private or (call.assessment and call.assessment.private) for call, _ in asks)
        if personal or self.outcomes.journal.rounds[-1].message.sources:
            # What comes from someone's own account never shows in a channel.
            quorums = [replace(quorum, send_to=DIRECT) if quorum.send_to else quorum for quorum in quorums]
        return self._open(
            [call for call, _ in asks],
            quorums=tuple(dict.fromkeys(quorums)),
            reasons=tuple(dict.fromkeys(reason for _, ask in asks for reason in ask.reasons)),
            grantable=all(ask.grantable for _, ask in asks),
        )

    def _stored_card(self, wanted: Callable[[Approval], bool]) -> Approval | None:
        """One that was opened just before a crash."""
        lease = self.outcomes.journal.lease
        return (
            next(filter(wanted, ApprovalStore(lease.database).of_turn(lease)), None)
            if lease.turn.interrupted
            else None
        )

    def _open(self, calls: Sequence[Call], **terms: Any) -> Approval:
        lease = self.outcomes.journal.lease
        calls = [replace(call, asker=lease.turn.request.requester) for call in calls]
        card = Approval(new_id(), tuple(calls), expires_at=self.now() + self.approval_seconds, **terms)
        ApprovalStore(lease.database).open(lease, card)
        return card

    def _settle(
        self, calls: Sequence[Call], card: Approval | None, *, steerable: bool = True
    ) -> Generator[Event, None, list[tuple[Call, Ask]]]:
        """Raises Steered or Held, before anything is sent, if the asker has written again."""
        arguments = [call.arguments for call in calls if not call.result]
        # Writes, or a card's calls, that a crash has cut off are seen through, so that they stay together.
        begun = any(call.sent or (card and call.result) for call in calls)
        steerable = steerable and bool(arguments) and not begun

        def asker_wrote() -> bool:
            return steerable and self.steering.has_news(card)

        with self.files.sending(arguments, self.outcomes.journal.lease.lost) as files:
            while True:
                if steerable:
                    self.steering.check(card)
                with suppress(AskerWrote):
                    return (yield from self._clear_and_send(calls, card, files, asker_wrote))

    def _clear_and_send(
        self,
        calls: Sequence[Call],
        card: Approval | None,
        files: FileReferences,
        asker_wrote: Callable[[], bool],
    ) -> Generator[Event, None, list[tuple[Call, Ask]]]:
        journal = self.outcomes.journal
        clearance = Clearance(
            self.outcomes.gate,
            journal,
            self.turn_context,
            self.catalogue(),
            files,
            self.approval_seconds,
            FactReader(self.dispatcher.toolbox, self.dispatcher.telemetry),
            asker_wrote,
        )
        dispositions, assessments = clearance.decide(
            [call for call in calls if not call.result], self._earlier(calls), card
        )
        batch: list[ClearedCall] = []
        asks: list[tuple[Call, Ask]] = []
        ended: deque[Call] = deque()
        for call in calls:
            match dispositions.get(call.id):
                case None:
                    ended.append(call)
                case Result() as result:
                    # Whatever stops it now, a call that was sent before a crash may have run.
                    found = (
                        call.assessment
                        or assessments.get(call.id)
                        or (card.assessment_of(call) if card else None)
                    )
                    assessed = replace(call, assessment=found)
                    ended.append(self.outcomes.record(assessed, INTERRUPTED if call.sent else result, card))
                case Asking(ask, context):
                    asks.append((_for_card(call, ask, context), ask))
                case ClearedCall() as sending:
                    batch.append(sending)
        nested = NestedCalls(self.dispatcher, self.outcomes, clearance, lambda: self._earlier(()))
        # Steps show in the order in which calls are first heard of, and that must be the round's.
        position = {call.id: number for number, call in enumerate(calls)}
        record = partial(self.outcomes.record, card=card)
        for event in self.dispatcher.send(journal.lease, batch, record, nested.make):
            upto = position[event.call.id] if isinstance(event, CallStarted) else len(calls)
            while ended and position[ended[0].id] < upto:
                yield CallFinished(ended.popleft())
            yield event
            if isinstance(event, Progress):
                journal.flush()
        journal.flush()
        yield from map(CallFinished, ended)
        return asks

    def _earlier(self, calls: Sequence[Call]) -> list[Call]:
        """Return the calls that the model knows of, and the writes in doubt that bear on these all the same."""
        journal = self.outcomes.journal
        known = calls_in([*self.history, *journal.rounds])
        if not (writes := [call for call in calls if not (call.read_only or call.result)]):
            return known
        # A run that posts here is another conversation's turn, but people answer it here.
        posted = [post.key for post in self.turn_context.posts if post.mine and self.turn_context.private]
        # The history is as old as this leg, and a recurring run's holds only the last few runs.
        sent = journal.sent_writes(posted)
        doubts = [other for call in writes for other in calls_in_doubt(call, sent)]
        return list({call.id: call for call in (*known, *doubts)}.values())


def _for_card(call: Call, ask: Ask, context: CallContext) -> Call:
    """Return the card's copy of a call, with all that any process needs to word the card."""
    tool, origins, edited = context.tool, Origins(context), edited_names(call)
    return replace(
        call,
        fingerprint=tool.fingerprint,
        schema=tool.spec.schema,
        key_parameter=tool.key_parameter,
        assessment=context.call.assessment,
        wordings={why: packed(why) for why in ask.reasons},
        marks=tuple(mark for mark in origins.marks() if edited.isdisjoint(mark.path[:1])),
        in_private=context.turn_context.private,
        grant_covers=description_of_grant(origins) if ask.grantable else "",
    )
