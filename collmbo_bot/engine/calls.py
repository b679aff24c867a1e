"""The one path of every call: judged by the guard, approved where it must be, then sent at most once."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.events import CallFinished, Event
from collmbo_bot.core.tools import Outcome, Result, Tool
from collmbo_bot.core.turns import Call, Person, Round
from collmbo_bot.engine.dispatch import Dispatcher
from collmbo_bot.engine.history import calls_in, in_doubt
from collmbo_bot.guard.verdicts import Allow, Ask, judge
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.tables import new_id

# An approval that an outage has kept waiting this long past its card's expiry is out of date.
_STALE_SECONDS = 300

WITHDRAWN = Result(Outcome.REFUSED, "The person wrote again before approving, which withdrew this call.")
_INTERRUPTED = Result(Outcome.UNKNOWN, "The bot was restarted while it waited for the answer.")
_GONE = Result(Outcome.UNSENT, "The tool is not available now.")
_STALE = Result(Outcome.REFUSED, "It was approved, but the bot was down until the approval was out of date.")
_REFUSALS = {
    Decision.DENIED: Result(
        Outcome.REFUSED, "A person denied this call. Do not try it again unless asked to."
    ),
    Decision.EXPIRED: Result(Outcome.REFUSED, "Nobody approved this call before its card expired."),
    Decision.WITHDRAWN: WITHDRAWN,
}


@dataclass(frozen=True)
class CallPath:
    """Serves one leg of one turn."""

    dispatcher: Dispatcher
    journal: Journal
    requester: Person | None
    # The calls of the conversation's other turns.
    earlier: Sequence[Call]
    approval_seconds: float

    def run(self, current: Round) -> Generator[Event, None, Approval | None]:
        """Run the calls that need nobody's approval. Returns the card for the others, if there are any."""
        approvals, lease = Approvals(self.journal.lease.database), self.journal.lease
        card = approvals.of_round(lease, current.number) if lease.turn.interrupted else None
        on_card = {call.id for call in card.calls} if card else set()
        asks = yield from self._settle(
            [call for call in current.calls if call.id not in on_card], approved=False
        )
        if asks:
            card = Approval(
                new_id(),
                calls=tuple(asks_call for asks_call, _ in asks),
                quorums=tuple(dict.fromkeys(quorum for _, ask in asks for quorum in ask.quorums)),
                expires_at=time.time() + self.approval_seconds,
                reasons=tuple(dict.fromkeys(reason for _, ask in asks for reason in ask.reasons)),
            )
            approvals.open(lease, current.number, card)
        return card

    def resume(self, current: Round, card: Approval) -> Iterator[Event]:
        """Act on a card that has been decided."""
        on_card = {call.id for call in card.calls}
        calls = [call for call in current.calls if call.id in on_card]
        refusal = _REFUSALS.get(
            card.decision, _STALE if time.time() > card.expires_at + _STALE_SECONDS else None
        )
        if refusal:
            calls = [call if call.result or call.sent else self._finish(call, refusal) for call in calls]
        yield from self._settle(calls, approved=True)

    def _settle(
        self, calls: Sequence[Call], *, approved: bool
    ) -> Generator[Event, None, list[tuple[Call, Ask]]]:
        catalogue = self.dispatcher.toolbox.catalogue()
        earlier = [*self.earlier, *calls_in(self.journal.rounds)]
        batch: list[tuple[Call, Tool]] = []
        asks: list[tuple[Call, Ask]] = []
        for call in calls:
            tool = catalogue.locate(call.server.identity, call.tool) if call.server else None
            if call.result:
                yield CallFinished(call)
            elif call.sent or tool is None:
                yield CallFinished(self._finish(call, _INTERRUPTED if call.sent else _GONE))
            else:
                match judge(tool, self.requester, in_doubt=in_doubt(call, earlier)):
                    case Ask() as ask if not approved:
                        asks.append((call, ask))
                    case Allow() | Ask():
                        batch.append((call, tool))
        yield from self.dispatcher.send(self.journal, batch)
        return asks

    def _finish(self, call: Call, result: Result) -> Call:
        self.journal.finish(call, result)
        return replace(call, result=result)
