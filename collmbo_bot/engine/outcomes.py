"""Records how calls end: the result and its receipt, in one transaction."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from collmbo_bot.core.approvals import BEFORE_REASON, Approval, Decision
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call
from collmbo_bot.engine.result_limits import ResultLimits
from collmbo_bot.guard.gate import Gate
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.journal import Journal

INTERRUPTED = Result(Outcome.UNKNOWN, phrase("The bot was interrupted while it waited for the answer."))
REFUSALS = {
    Decision.DENIED: Result(
        Outcome.REFUSED, "A person denied this call. Do not try it again unless asked to."
    ),
    Decision.EXPIRED: Result(Outcome.REFUSED, "Nobody approved this call before its card expired."),
    Decision.WITHDRAWN: Result(
        Outcome.REFUSED, "The person wrote again before approving, which withdrew it."
    ),
}
DROPPED = Result(Outcome.UNSENT, "The person wrote again first. Make it again only if it still fits.")
_SIGNED_IN = Result(
    Outcome.UNSENT, "The person has now signed in, and the server's tools work. Go on with their request."
)
_NOT_SIGNED_IN = Result(
    Outcome.UNSENT, "The person did not sign in. Do not ask them to again unless they want it."
)
_CANCELLED = Result(Outcome.FAILED, "The turn ended before this call had an answer.")
_ABANDONED = Result(Outcome.UNSENT, "The turn ended before this call was made.")


@dataclass(frozen=True)
class OutcomeRecorder:
    """Stores a finished call's result, and its receipt if it gets one."""

    gate: Gate
    journal: Journal
    limits: ResultLimits

    def record(self, call: Call, result: Result, card: Approval | None) -> Call:
        """Return the call with its result as the model gets it. Only the store has all of a long text."""
        journal = self.journal
        shown, whole_text = self.limits.fit(call, result)
        if call.read_only and not card and result.outcome is Outcome.OK:
            return journal.finish_later(call, shown, whole_text)

        def with_receipt(transaction: Transaction) -> Result:
            ended = replace(call, result=result)
            receipt = self.gate.record(transaction, ended, journal.turn.request, journal.requester, card)
            return replace(shown, receipt=receipt)

        return journal.finish(call, with_receipt, whole_text)

    def record_nested(self, ended: Sequence[Call]) -> None:
        """Store calls that another call made, with a receipt for each that was refused."""
        journal = self.journal

        def receipts(transaction: Transaction) -> None:
            for call in ended:
                self.gate.record(transaction, call, journal.turn.request, journal.requester, None)

        if ended:
            journal.add_nested(ended, receipts)

    def after_sign_in(self, calls: Sequence[Call], card: Approval) -> None:
        """Tell the model how it went. A write is proposed afresh, so that its approval is fresh too."""
        result = _SIGNED_IN if card.decision is Decision.APPROVED else _NOT_SIGNED_IN
        for call in calls:
            self.journal.finish(call, lambda _: result, None)

    def close(self, card: Approval | None, result: Result | None = None) -> list[Call]:
        """End the calls that a turn which stops early leaves open: with `result`, if none of them has left."""
        ended = []
        for call in self.journal.rounds[-1].calls if self.journal.rounds else ():
            if call.result is None:
                own = card if card and card.holds(call) else None
                ended.append(self.record(call, result or _left_open(call, own), own))
        return ended


def refusal_of(card: Approval) -> Result:
    """Return the result of a call whose card was not approved."""
    result = REFUSALS[card.decision]
    if not card.denial_reason:
        return result
    reason = json.dumps(card.denial_reason, ensure_ascii=False)
    return replace(result, text=f"{result.text}{BEFORE_REASON}{reason}")


def _left_open(call: Call, card: Approval | None) -> Result:
    if call.sent:
        return INTERRUPTED
    if card and card.decision in REFUSALS:
        return refusal_of(card)
    # A read has no intent on record, so it may well have gone out.
    return _CANCELLED if call.read_only else _ABANDONED
