"""Decides which of a round's calls are sent, refused or put on a card. Its writes are one decision."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from collmbo_bot.core.approvals import Approval, Decision
from collmbo_bot.core.assessments import Assessment
from collmbo_bot.core.messages import with_changes
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.toolbox import CallContext, Catalogue, Tool
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call, TurnContext
from collmbo_bot.engine.facts import FactReader
from collmbo_bot.engine.live_call import ClearedCall
from collmbo_bot.engine.notices import REFUSED_WITH_ANOTHER
from collmbo_bot.engine.outcomes import INTERRUPTED, refusal_of
from collmbo_bot.engine.steering import AskerWrote
from collmbo_bot.files.references import BadFileReference, FileReferences
from collmbo_bot.guard.gate import Gate, Judged, PolicyReloaded, calls_in_doubt, outdated, renewed_ask
from collmbo_bot.guard.verdicts import Ask, Deny, Verdict
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.private_turns import has_written_outside

_GONE = Result(Outcome.UNSENT, "The tool is not available now.")
# Nobody is shown this: the writes are judged again, and then they ask.
_STALE = Deny("The turn went stale while its intents were being recorded.")
_REHEARSED = Result(Outcome.REHEARSED, "The policy has this server in a dry run.")
_HELD_BACK = Result(
    Outcome.UNSENT,
    "A round's writes go together, and another call of this round could not be made. "
    "Make the writes again with that one corrected or left out.",
)


@dataclass(frozen=True)
class Asking:
    """A call that goes on the card."""

    ask: Ask
    # With its tool as that is described now, which is what an approval or a grant is for.
    context: CallContext


Disposition = Result | Asking | ClearedCall


@dataclass(frozen=True)
class Clearance:
    """Puts a round's calls to the guard, and decides which are sent, refused or put on a card."""

    gate: Gate
    journal: Journal
    turn_context: TurnContext
    catalogue: Catalogue | None
    files: FileReferences
    approval_seconds: float
    fact_reader: FactReader
    # Asked as the writes' intents are recorded. If so, `decide` raises AskerWrote.
    asker_wrote: Callable[[], bool]

    def decide(
        self, calls: Sequence[Call], earlier: Sequence[Call], card: Approval | None
    ) -> tuple[dict[str, Disposition], dict[str, Assessment | None]]:
        """Return each call's fate and assessment, by its id. The intents of the writes to be sent are on record."""
        while True:
            with suppress(PolicyReloaded):
                return self._decide(calls, earlier, card)

    def _decide(
        self, calls: Sequence[Call], earlier: Sequence[Call], card: Approval | None
    ) -> tuple[dict[str, Disposition], dict[str, Assessment | None]]:
        found = {call.id: self._call_context(call, earlier, card) for call in calls}
        dispositions: dict[str, Disposition] = {
            id: each for id, each in found.items() if isinstance(each, Result)
        }
        cases = [each for each in found.values() if isinstance(each, CallContext)]
        needed = self.gate.facts_needed(cases)
        facts = self.fact_reader.read(needed, self.catalogue) if needed and self.catalogue else {}
        judged = (
            self.journal.lease.read(lambda store: self.gate.judge_round(store, cases, facts)) if cases else []
        )
        # One that was sent before a crash has had its decision.
        writes = [each for each in judged if not (each.context.tool.read_only or each.context.call.sent)]
        together = {each.context.call.id for each in writes}
        for each in judged:
            if each.context.call.id not in together:
                dispositions |= self._decide_group([each], card)
        dispositions |= self._decide_group(writes, card, self._failed_writes(dispositions))
        return dispositions, {each.context.call.id: each.assessment for each in judged}

    def _call_context(
        self, call: Call, earlier: Sequence[Call], card: Approval | None
    ) -> CallContext | Result:
        if card and card.decision is not Decision.APPROVED:
            return refusal_of(card)
        catalogue, journal = self.catalogue, self.journal
        tool = catalogue.locate(call.server.identity, call.tool) if catalogue and call.server else None
        if tool is None or (tool.private and not self.turn_context.private):
            return _GONE
        if call.sent and tool.key_parameter not in call.arguments:
            return INTERRUPTED
        try:
            filled = replace(call, read_only=tool.read_only, arguments=self.files.filled(call.arguments))
        except BadFileReference as error:
            return Result(Outcome.UNSENT, str(error))
        return CallContext(
            filled,
            tool,
            journal.turn.request,
            self.turn_context,
            earlier,
            journal.rounds[-1].message.sources,
            journal.lease.overtaken or (not (card or tool.read_only) and self._is_corrected_elsewhere),
            self._is_stale(),
            min(each.sequence for done in journal.rounds for each in done.calls),
        )

    @cached_property
    def _is_corrected_elsewhere(self) -> bool:
        """Whether the asker may have corrected it in a place from which no message steers it."""
        typed_in_private = self.turn_context.private and not self.turn_context.unattended
        return typed_in_private and has_written_outside(self.journal.lease)

    def _failed_writes(self, dispositions: dict[str, Disposition]) -> list[Result]:
        """Return the results of the round's writes that have ended unsent. A tool that does not exist may be one."""
        results = (
            call.result or dispositions.get(call.id)
            for call in self.journal.rounds[-1].calls
            if not call.sent and (call.server is None or not call.read_only)
        )
        return [
            each for each in results if isinstance(each, Result) and each.outcome is not Outcome.REHEARSED
        ]

    def _decide_group(
        self, group: Sequence[Judged], card: Approval | None, failures: Sequence[Result] = ()
    ) -> dict[str, Disposition]:
        """Refuse them all, ask for them all, or send them all."""
        renewed = {each.context.call.id: renewed_ask(card, each) for each in group} if card else {}
        if any(renewed.values()):
            card = None
        refusals = {each.context.call.id: deny for each in group if (deny := _refusal(each, card))}
        if refusals or failures:
            return _refused(group, refusals, failures)
        verdicts = [renewed.get(each.context.call.id) or each.verdict for each in group]
        if not card and any(isinstance(verdict, Ask) for verdict in verdicts):
            return {
                each.context.call.id: _asking(each.context, verdict)
                for each, verdict in zip(group, verdicts, strict=True)
            }
        real = [_warned(each) for each in group if not each.dry_run]
        if (objections := self._intend(real)) and _STALE in objections.values():
            aged, facts = [replace(each.context, stale=True) for each in group], group[0].facts
            again = self.journal.lease.read(lambda store: self.gate.judge_round(store, aged, facts))
            return self._decide_group(again, card)
        if objections:
            return _refused(group, objections)
        sendings = {each.context.call.id: self._sending(each.context) for each in real}
        return {each.context.call.id: sendings.get(each.context.call.id, _REHEARSED) for each in group}

    def _intend(self, group: Sequence[Judged]) -> dict[str, Deny] | None:
        """Record all their intents and charges in one transaction, or none. Returns the refusals, if any."""
        writes = [each.context.call.id for each in group if not each.context.tool.read_only]
        if not (writes or any(each.charges for each in group)):
            return None

        def objection(transaction: Transaction) -> dict[str, Deny] | None:
            if writes and self.asker_wrote():
                raise AskerWrote
            # Asked at each try, since recording the intent may itself have to outlast an outage.
            if writes and self._is_stale():
                return dict.fromkeys(writes, _STALE)
            return self.gate.admit(transaction, group) or None

        calls = [self._with_references(each.context.call) for each in group if not each.context.call.parent]
        return self.journal.intend(calls, objection)

    def _sending(self, context: CallContext) -> ClearedCall:
        read_only = context.tool.read_only
        call = replace(context.call, sent=not read_only)
        return ClearedCall(
            self._with_references(call),
            replace(context, call=call),
            again=context.call.sent,
            may_retry=lambda: read_only or self._may_still_write(context.tool),
        )

    def _with_references(self, call: Call) -> Call:
        """Only the server gets a file's content. The store, the receipt and the surface get its reference."""
        stored = next((each for each in self.journal.rounds[-1].calls if each.id == call.id), call)
        return with_changes(call, arguments=stored.arguments)

    def _is_stale(self) -> bool:
        return self.journal.lease.unattended_seconds() > self.approval_seconds

    def _may_still_write(self, tool: Tool) -> bool:
        try:
            return not self.journal.lease.read(lambda store: self.gate.is_frozen(store, tool))
        except LeaseLost:
            return False


def _refusal(judged: Judged, card: Approval | None) -> Deny | None:
    if isinstance(judged.verdict, Deny):
        return judged.verdict
    return outdated(card, judged) if card else None


def _refused(
    group: Iterable[Judged], refusals: dict[str, Deny], failures: Sequence[Result] = ()
) -> dict[str, Disposition]:
    by_rule = refusals or any(result.outcome is Outcome.BLOCKED for result in failures)
    dispositions: dict[str, Disposition] = {
        each.context.call.id: REFUSED_WITH_ANOTHER if by_rule else _HELD_BACK for each in group
    }
    return dispositions | {id: Result(Outcome.BLOCKED, deny.reason) for id, deny in refusals.items()}


def _asking(context: CallContext, verdict: Verdict) -> Result | Asking:
    """Put a call on the card, unless it has left. One that is allowed adds no approver or reason of its own."""
    if context.call.sent:
        return INTERRUPTED
    return Asking(verdict if isinstance(verdict, Ask) else Ask((), grantable=True), context)


def _warned(judged: Judged) -> Judged:
    """Note on the call the doubts that its card told of. A call that is still running may yet fail."""
    context = judged.context
    told = tuple(other.id for other in calls_in_doubt(context.call, context.earlier) if other.result)
    if not told:
        return judged
    call = replace(context.call, despite=context.call.despite + told)
    return replace(judged, context=replace(context, call=call))
