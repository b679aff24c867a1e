"""The one path of every call: judge, ask, record the intent, send, record the outcome."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from collmbo_bot.core.approvals import Approval, Decision, Quorum
from collmbo_bot.core.events import CallFinished, CallStarted, Event, NeedsInput, Progress
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Catalogue, Outcome, Result, Server
from collmbo_bot.core.turns import Call, Case, Round, Scene
from collmbo_bot.engine.dispatch import Dispatcher, Sending
from collmbo_bot.engine.history import Entry, calls_in, quoted_in
from collmbo_bot.engine.outcomes import INTERRUPTED, REFUSALS, Outcomes
from collmbo_bot.files.handover import Handover, Undeliverable
from collmbo_bot.guard.exposure import sources_of
from collmbo_bot.guard.gate import outdated
from collmbo_bot.guard.verdicts import Ask, Deny
from collmbo_bot.locales.phrases import packed, phrase
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.tables import new_id

# A write that an outage has held up for longer than this is out of date.
_STALE_SECONDS = 300

_GONE = Result(Outcome.UNSENT, "The tool is not available now.")
_STALE = Deny(phrase("The bot was down for so long that this call is out of date."))
_REHEARSED = Result(Outcome.REHEARSED, "The policy has this server in a dry run.")


@dataclass(frozen=True)
class CallPath:
    """Serves one leg of one turn."""

    dispatcher: Dispatcher
    outcomes: Outcomes
    scene: Scene
    # The conversation before this turn.
    history: Sequence[Entry]
    approval_seconds: float
    files: Handover

    def catalogue(self) -> Catalogue | None:
        """The tools that this person has here, if any."""
        scene = self.scene
        person = scene.requester.id if scene.requester else None
        toolbox = self.dispatcher.toolbox
        return (
            toolbox.catalogue(person, scene.servers, public=not scene.private)
            if scene.tools_allowed
            else None
        )

    def sources(self, catalogue: Catalogue | None) -> tuple[Server, ...]:
        """Whose private data the model has seen by now."""
        if not self.scene.private:
            return ()
        entries = [*self.history, *self.outcomes.journal.rounds]
        quoted = quoted_in(entries, catalogue.private_servers if catalogue else ())
        return tuple(quoted.union(sources_of(calls_in(entries))))

    def run(self, current: Round) -> Generator[Event, None, Approval | None]:
        """Run the calls that need nobody's approval. Returns the card for the others, if there are any."""
        card = self._stored_card(lambda card: not card.sign_in and any(map(card.holds, current.calls)))
        asks = yield from self._settle(
            [call for call in current.calls if not (card and card.holds(call))], None
        )
        if not asks:
            return card
        return self._open(
            [replace(call, wordings={why: packed(why) for why in ask.reasons}) for call, ask in asks],
            quorums=tuple(dict.fromkeys(quorum for _, ask in asks for quorum in ask.quorums)),
            reasons=tuple(dict.fromkeys(reason for _, ask in asks for reason in ask.reasons)),
            grantable=all(ask.grantable for _, ask in asks),
        )

    def sign_in_card(self, last: Round) -> Approval | None:
        """The card to wait for, if a server turned one of these calls away for want of a sign-in."""
        turned_away = [call for call in last.calls if call.result and call.result.sign_in]
        if not turned_away or not self.scene.requester:
            return None
        first, asker = turned_away[0], Quorum(people=frozenset({self.scene.requester.id}))
        calls = [replace(call, result=None) for call in turned_away if call.server == first.server]
        stored = self._stored_card(lambda card: bool(card.sign_in) and card.holds(first))
        return stored or self._open(calls, quorums=(asker,), sign_in=first.server)

    def resume(self, current: Round, card: Approval) -> Iterator[Event]:
        """Act on a card that has been decided."""
        calls = [call for call in current.calls if card.holds(call)]
        if card.sign_in:
            self.outcomes.after_sign_in(calls, card)
        else:
            yield from self._settle(calls, card)

    def _stored_card(self, wanted: Callable[[Approval], bool]) -> Approval | None:
        """One that was opened just before a crash."""
        lease = self.outcomes.journal.lease
        return (
            next(filter(wanted, Approvals(lease.database).of_turn(lease)), None)
            if lease.turn.interrupted
            else None
        )

    def _open(self, calls: Sequence[Call], **terms: Any) -> Approval:
        lease = self.outcomes.journal.lease
        calls = [replace(call, asker=lease.turn.request.requester) for call in calls]
        card = Approval(new_id(), tuple(calls), expires_at=time.time() + self.approval_seconds, **terms)
        Approvals(lease.database).open(lease, card)
        return card

    def _settle(
        self, calls: Sequence[Call], card: Approval | None
    ) -> Generator[Event, None, list[tuple[Call, Ask]]]:
        journal = self.outcomes.journal
        earlier = calls_in([*self.history, *journal.rounds])
        posted = [post.key for post in self.scene.posts if post.mine]
        if posted and self.scene.private and not all(call.read_only for call in calls):
            # A run that posts here is another conversation's turn, but people answer it here.
            earlier += journal.unknown_writes(posted)
        batch: list[Sending] = []
        asks: list[tuple[Call, Ask]] = []
        for call in calls:
            match call if call.result else self._decide(call, earlier, card):
                case Call():
                    yield CallFinished(call)
                case Result() as result:
                    # Whatever stops it now, a call that was sent before a crash may have run.
                    yield CallFinished(self.outcomes.record(call, INTERRUPTED if call.sent else result, card))
                case Ask() as ask:
                    asks.append((call, ask))
                case Sending() as sending:
                    batch.append(sending)
        yield from self._send(batch, calls, card)
        return asks

    def _send(
        self, batch: Sequence[Sending], calls: Sequence[Call], card: Approval | None
    ) -> Iterator[Event]:
        """Only the server gets a file's content. The store, the receipt and the surface get its reference."""
        arguments = {call.id: call.arguments for call in calls}

        def sealed(call: Call) -> Call:
            return replace(call, arguments=arguments[call.id])

        for event in self.dispatcher.send(
            self.outcomes.journal.lease,
            batch,
            lambda call, result: self.outcomes.record(sealed(call), result, card),
        ):
            yield (
                replace(event, call=sealed(event.call))
                if isinstance(event, CallStarted | Progress | NeedsInput)
                else event
            )
            if isinstance(event, Progress):
                self.outcomes.journal.flush()
        self.outcomes.journal.flush()

    def _decide(self, call: Call, earlier: Sequence[Call], card: Approval | None) -> Result | Ask | Sending:
        if card and card.decision is not Decision.APPROVED:
            return REFUSALS[card.decision]
        catalogue = self.catalogue()
        tool = catalogue.locate(call.server.identity, call.tool) if catalogue and call.server else None
        if tool is None or (tool.private and not self.scene.private):
            return _GONE
        if call.sent and tool.key_parameter not in call.arguments:
            return INTERRUPTED
        gate, journal = self.outcomes.gate, self.outcomes.journal
        call = replace(call, read_only=tool.read_only)
        try:
            filled = replace(call, arguments=self.files.filled(call.arguments))
        except Undeliverable as error:
            return Result(Outcome.UNSENT, str(error))
        case = Case(
            filled,
            tool,
            journal.turn.request,
            self.scene,
            earlier,
            journal.rounds[-1].message.sources,
            journal.lease.overtaken,
        )
        judgement = journal.lease.read(lambda transaction: gate.judge(transaction, case))
        verdict = judgement.verdict
        if isinstance(verdict, Ask) and not card:
            return INTERRUPTED if call.sent else verdict
        refusal = verdict if isinstance(verdict, Deny) else outdated(card, case, judgement) if card else None
        if not refusal and judgement.dry_run:
            return _REHEARSED
        if not refusal and (judgement.charges or not tool.read_only):
            # Asked at each try, since recording the intent may itself have to outlast an outage.
            refusal = journal.intend(
                call,
                lambda transaction: (
                    _staleness(case, card) or gate.admit(transaction, case, judgement.charges)
                ),
            )
        if refusal:
            return Result(Outcome.BLOCKED, refusal.reason)
        cleared = replace(case, call=replace(case.call, sent=not tool.read_only))
        return Sending(cleared, again=call.sent, may_retry=lambda: tool.read_only or self._may_still_write())

    def _may_still_write(self) -> bool:
        try:
            return not self.outcomes.journal.lease.read(self.outcomes.gate.is_frozen)
        except LeaseLost:
            return False


def _staleness(case: Case, card: Approval | None) -> Deny | None:
    late = time.time() > (card.expires_at if card else case.call.at) + _STALE_SECONDS
    return _STALE if late and not case.tool.read_only else None
