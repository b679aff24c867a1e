"""The one path of every call: judge, ask, record the intent, send, record the outcome."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.events import CallFinished, Event
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call, Round, Scene
from collmbo_bot.engine.dispatch import Dispatcher, Sending
from collmbo_bot.engine.history import calls_in
from collmbo_bot.engine.outcomes import INTERRUPTED, REFUSALS, Outcomes
from collmbo_bot.guard.gate import Case, outdated
from collmbo_bot.guard.verdicts import Ask, Deny
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.tables import new_id

# A write that an outage has held up for longer than this is out of date.
_STALE_SECONDS = 300

_GONE = Result(Outcome.UNSENT, "The tool is not available now.")
_STALE = Deny("The bot was down for so long that this call is out of date.")
_REHEARSED = Result(Outcome.REHEARSED, "The policy has this server in a dry run.")


@dataclass(frozen=True)
class CallPath:
    """Serves one leg of one turn."""

    dispatcher: Dispatcher
    outcomes: Outcomes
    scene: Scene
    # The calls of the conversation's other turns.
    earlier: Sequence[Call]
    approval_seconds: float

    def run(self, current: Round) -> Generator[Event, None, Approval | None]:
        """Run the calls that need nobody's approval. Returns the card for the others, if there are any."""
        lease = self.outcomes.journal.lease
        approvals = Approvals(lease.database)
        card = approvals.of_round(lease, current.number) if lease.turn.interrupted else None
        asks = yield from self._settle(
            [call for call in current.calls if not (card and card.holds(call))], None
        )
        if asks:
            card = Approval(
                new_id(),
                calls=tuple(call for call, _ in asks),
                quorums=tuple(dict.fromkeys(quorum for _, ask in asks for quorum in ask.quorums)),
                expires_at=time.time() + self.approval_seconds,
                reasons=tuple(dict.fromkeys(reason for _, ask in asks for reason in ask.reasons)),
                grantable=all(ask.grantable for _, ask in asks),
            )
            approvals.open(lease, current.number, card)
        return card

    def resume(self, current: Round, card: Approval) -> Iterator[Event]:
        """Act on a card that has been decided."""
        yield from self._settle([call for call in current.calls if card.holds(call)], card)

    def _settle(
        self, calls: Sequence[Call], card: Approval | None
    ) -> Generator[Event, None, list[tuple[Call, Ask]]]:
        earlier = [*self.earlier, *calls_in(self.outcomes.journal.rounds)]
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
        yield from self.dispatcher.send(
            self.outcomes.journal.lease, batch, partial(self.outcomes.record, card=card)
        )
        return asks

    def _decide(self, call: Call, earlier: Sequence[Call], card: Approval | None) -> Result | Ask | Sending:
        if card and card.decision is not Decision.APPROVED:
            return REFUSALS[card.decision]
        tool = (
            self.dispatcher.toolbox.catalogue().locate(call.server.identity, call.tool)
            if call.server
            else None
        )
        if tool is None or (call.sent and tool.key_parameter not in call.arguments):
            return _GONE
        gate, journal = self.outcomes.gate, self.outcomes.journal
        case = Case(replace(call, read_only=tool.read_only), tool, journal.turn.request, self.scene, earlier)
        judgement = journal.lease.read(lambda transaction: gate.judge(transaction, case))
        verdict = judgement.verdict
        if isinstance(verdict, Ask) and not card:
            return INTERRUPTED if call.sent else verdict
        refusal = verdict if isinstance(verdict, Deny) else outdated(card, case, judgement) if card else None
        if not tool.read_only and time.time() > (card.expires_at if card else call.at) + _STALE_SECONDS:
            refusal = refusal or _STALE
        if not refusal and judgement.dry_run:
            return _REHEARSED
        if not refusal and (judgement.charges or not tool.read_only):
            refusal = journal.intend(
                case.call, lambda transaction: gate.admit(transaction, case, judgement.charges)
            )
        if refusal:
            return Result(Outcome.BLOCKED, refusal.reason)
        return Sending(replace(case.call, sent=not tool.read_only), tool, again=call.sent)
