"""Judges a call when it is proposed, and again as it is sent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from types import MappingProxyType

from collmbo_bot.core.approvals import WITHDRAW_CARD, Approval, Quorum
from collmbo_bot.core.assessments import Assessment
from collmbo_bot.core.causes import EventRun
from collmbo_bot.core.clock import Clock
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, Tool
from collmbo_bot.core.tools import BUILT_IN, Outcome
from collmbo_bot.core.turns import Call, Person, Request
from collmbo_bot.guard.policy.facts import NOT_READ, FactAnswer, FactRequest
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.rules import quorum_of
from collmbo_bot.guard.policy.rulings import CallSummary, Charge, Ruling
from collmbo_bot.guard.provenance.destinations import reasons_to_ask
from collmbo_bot.guard.provenance.grants import grant_covers
from collmbo_bot.guard.provenance.origins import Origins
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.store import switches, totals
from collmbo_bot.store.approvals import approved_in
from collmbo_bot.store.database import Database, Transaction

EPHEMERAL_DATABASE = phrase("this bot's database does not outlast a deploy. Set DATABASE_URL to PostgreSQL.")
_OVERTAKEN = phrase("This follows from an earlier message, and takes no account of what was written since.")
_STALE = phrase("This request waited for a long time, so it may be out of date. Check that it has not run.")
_EACH_WRITE = phrase(
    "Each write needs approval, because {ephemeral_database}", ephemeral_database=EPHEMERAL_DATABASE
)
_UNSEEN = Deny(
    phrase(
        "A rule needs someone else's approval for this call, and nobody else can see a card in private. "
        "Ask in a channel if it uses no account of your own; otherwise, ask whoever keeps the policy."
    )
)
_CHANGED = phrase("Things have changed since this was approved, so it needs a new approval.")
_FROZEN = Deny(phrase("All writes are frozen until an admin lifts the freeze."))
_OUTRUN = phrase("Another call has just used up a total that this one was judged by. Please ask again.")

Facts = Mapping[FactRequest, FactAnswer]
_NO_FACTS: Facts = MappingProxyType({})


class PolicyReloaded(Exception):
    """The calls were judged under an earlier policy, as they may be during an outage."""


@dataclass(frozen=True)
class Judged:
    """A call, and what the guard says of it."""

    context: CallContext
    verdict: Verdict
    # The policy that it was made under.
    policy: Policy = field(repr=False)
    charges: tuple[Charge, ...] = ()
    dry_run: bool = False
    facts: Facts = field(default_factory=dict, repr=False)
    assessment: Assessment | None = None


@dataclass
class Gate:
    # Replaced at each reload.
    policy: Policy
    database: Database
    receipts: Receipts
    # The database is lost at each deploy, and running totals with it.
    ephemeral_database: bool = False
    # An address at one of these never makes a call ask.
    trusted_sites: Sequence[str] = ()

    @property
    def clock(self) -> Clock:
        return self.database.clock

    def facts_needed(self, contexts: Sequence[CallContext]) -> dict[FactRequest, CallContext]:
        """Return what must be read before these calls are judged, each with a call that needs it."""
        policy, now = self.policy, self.clock.now()
        return {request: each for each in contexts for request in policy.facts_needed(_summary(each), now)}

    def judge_round(
        self, transaction: Transaction, contexts: Sequence[CallContext], facts: Facts = _NO_FACTS
    ) -> list[Judged]:
        """Judge calls that go together: each finds the limits as those before it would leave them."""
        judged: list[Judged] = []
        for context in contexts:
            ahead = [each for each in judged if not (isinstance(each.verdict, Deny) or each.dry_run)]
            judged.append(self.judge(transaction, context, ahead, facts))
        return judged

    def judge(
        self,
        transaction: Transaction,
        context: CallContext,
        ahead: Sequence[Judged] = (),
        facts: Facts = _NO_FACTS,
    ) -> Judged:
        """The strictest of the rules, the freeze, the limits and our own doubts wins."""
        tool, policy, requester = context.tool, self.policy, context.turn_context.requester
        if (tool.server, tool.name) == (BUILT_IN, WITHDRAW_CARD):
            # A rule that refused or delayed it would let the cancelled calls go out.
            return Judged(context, Allow(), policy)
        mode = "normal" if tool.read_only else policy.mode(tool.server.name)
        if mode == "read-only":
            why = phrase("The policy makes the server {server} read-only.", server=tool.server.name)
            ruling = Ruling(Deny(why), (), Assessment(policy.version))
        else:
            ruling = policy.rule_on(
                _summary(context), self.clock.now(), lambda fact: facts.get(fact, NOT_READ)
            )
        if not isinstance(ruling.verdict, Deny):
            ruling = self._against_store(transaction, context, ruling, ahead)
        verdict = ruling.verdict
        if not isinstance(verdict, Deny):
            verdict = self._with_doubts(verdict, context, ahead)
        verdict = verdict or self._by_default(transaction, context, ahead)
        if not isinstance(verdict, Deny):
            verdict = self._with_destinations(transaction, verdict, context)
        if context.call.edits and not isinstance(verdict, Deny):
            verdict = _after_edit(verdict, context)
        if isinstance(verdict, Ask) and requester and context.turn_context.private:
            verdict = _in_private(verdict, context, requester)
        if mode == "dry-run" and isinstance(verdict, Ask):
            verdict = replace(verdict, reasons=(_dry_run_note(tool), *verdict.reasons), grantable=False)
        assessment = ruling.assessment if policy.version else None
        if assessment:
            context = replace(context, call=replace(context.call, assessment=assessment))
        return Judged(context, verdict, policy, ruling.charges, mode == "dry-run", facts, assessment)

    def admit(self, transaction: Transaction, group: Sequence[Judged]) -> dict[str, Deny]:
        """Give the last word, in the transaction that records the intents. Returns the refusals, by call.

        Unless there is one, the calls take their share of each limit. Raises PolicyReloaded.
        """
        self.receipts.check(transaction)
        self.database.lock(transaction, "gate")
        if any(judged.policy is not self.policy for judged in group):
            raise PolicyReloaded
        refusals = {
            judged.context.call.id: obstacle
            for number, judged in enumerate(group)
            if (obstacle := self._last_objection(transaction, judged, group[:number]))
        }
        if refusals:
            return refusals
        now = self.clock.now()
        for judged in group:
            context = judged.context
            for charge in judged.charges:
                totals.charge(transaction, context.call.id, charge.counter, charge.person, charge.amount, now)
            grant = judged.verdict.grant if isinstance(judged.verdict, Allow) else None
            if grant and not grant.fingerprint:
                switches.pin_grant(transaction, grant.id, context.tool.fingerprint)
        return {}

    def is_frozen(self, transaction: Transaction, tool: Tool) -> bool:
        """Return whether a freeze stops this tool."""
        spared = tool.read_only or self.policy.spares(tool.server.name, tool.name)
        return not spared and switches.freeze(transaction) is not None

    def record(
        self,
        transaction: Transaction,
        call: Call,
        request: Request,
        requester: Person | None,
        card: Approval | None,
    ) -> str:
        """Write down how a call ended. Returns the short hash of its receipt, which plain reads go without."""
        outcome = call.result.outcome if call.result else None
        if outcome is Outcome.UNSENT:
            # Only what provably never left gives its share back: an error may come after a partial fill.
            totals.refund(transaction, call.id)
        if call.read_only and not card and outcome is not Outcome.BLOCKED:
            return ""
        return self.receipts.append(
            transaction, ReceiptEntry.of_call(call, request, requester, approval=card)
        )

    def _with_doubts(
        self, verdict: Allow | Ask | None, context: CallContext, ahead: Sequence[Judged]
    ) -> Verdict | None:
        """A doubt, or a tool that insists on its card, asks first, whatever else allows the call."""
        try:
            confirmation = context.tool.confirmation(context) if context.tool.confirmation else None
        except NotAllowed as refusal:
            return Deny(str(refusal))
        doubts = [confirmation, _may_have_run(context), _repeated(context, ahead)]
        if not context.tool.read_only:
            doubts += [
                _OVERTAKEN if context.overtaken else None,
                _STALE if context.stale else None,
                # A deploy would lose the freeze, and the record of what has been sent.
                _EACH_WRITE if self.ephemeral_database else None,
            ]
        return _asking(verdict, context, filter(None, doubts)) if any(doubts) else verdict

    def _with_destinations(
        self, transaction: Transaction, verdict: Allow | Ask, context: CallContext
    ) -> Verdict:
        """Ask before data goes somewhere new, whatever else allows the call."""
        if reasons := reasons_to_ask(Origins(context), self.trusted_sites):
            cards = approved_in(transaction, context.request, context.turn_context.since)
            accepted = {reason for card in cards for reason in card.reasons}
            reasons = [reason for reason in reasons if reason not in accepted]
        return _asking(verdict, context, reasons) if reasons else verdict

    def _by_default(self, transaction: Transaction, context: CallContext, ahead: Sequence[Judged]) -> Verdict:
        """Allow a read, a write whose tool saw no cause for a card, and a write that a grant covers."""
        tool, request = context.tool, context.request
        if tool.read_only or tool.confirmation:
            return Allow()
        # A grant is for someone who is there to see what it does.
        if context.turn_context.unattended or not (person := context.turn_context.requester):
            return Ask((_asker(context),))
        grants = switches.grants_for(transaction, tool, person.id, request.conversation, self.clock.now())
        standing = [grant for grant in grants if not grant.lapse(tool)]
        if always := next((grant for grant in standing if not grant.conversation), None):
            return Allow(grant=always)
        if standing:
            cards = approved_in(transaction, request, context.turn_context.since)
            approved = [call for card in cards for call in card.calls]
            before = [each.context.call for each in ahead if not each.context.tool.read_only]
            if grant_covers(Origins(context), approved, before, self.trusted_sites):
                return Allow(grant=standing[0])
        reasons = () if standing else tuple(grant.lapse(tool) for grant in grants[:1])
        return Ask((_asker(context),), reasons, grantable=True)

    def _against_store(
        self, transaction: Transaction, context: CallContext, ruling: Ruling, ahead: Sequence[Judged]
    ) -> Ruling:
        """Apply the freeze and the running limits, which change while the policy does not."""
        if self.is_frozen(transaction, context.tool):
            return Ruling(_FROZEN, (), replace(ruling.assessment, rules=()))
        if ruling.charges and self.ephemeral_database:
            why = phrase(
                "A rule sets a running limit on this call, and {ephemeral_database}",
                ephemeral_database=EPHEMERAL_DATABASE,
            )
            return Ruling(Deny(why), (), ruling.assessment)
        return ruling.with_totals(partial(_taken, transaction, context.call, ahead))

    def _last_objection(
        self, transaction: Transaction, judged: Judged, ahead: Sequence[Judged]
    ) -> Deny | None:
        """Refuse a call that a freeze or another call has overtaken since it was judged."""
        ruling = Ruling(None, judged.charges)
        now = self._against_store(transaction, judged.context, ruling, ahead).verdict
        asked = judged.verdict.reasons if isinstance(judged.verdict, Ask) else ()
        if isinstance(now, Ask):
            new = [reason for reason in now.reasons if reason not in asked]
            return Deny(joined(" ", [_OUTRUN, *new])) if new else None
        return now if isinstance(now, Deny) else None


def outdated(card: Approval, judged: Judged) -> Deny | None:
    """Refuses a call whose card no longer says what the guard would say now."""
    context = judged.context
    ask = judged.verdict if isinstance(judged.verdict, Ask) else Ask(())
    rehearsal_turned_real = _dry_run_note(context.tool) in card.reasons and not judged.dry_run
    approved = all(quorum.met_by(card.approvers) for quorum in ask.quorums)
    new_reasons = [reason for reason in ask.reasons if reason not in card.reasons]
    described = next((call.fingerprint for call in card.calls if call.id == context.call.id), None)
    if described and described != context.tool.fingerprint:
        new_reasons = [phrase("Its server now describes {tool} differently.", tool=context.tool.name)]
    if approved and not new_reasons and not rehearsal_turned_real:
        return None
    return Deny(joined(" ", [_CHANGED, *new_reasons]))


def renewed_ask(card: Approval, judged: Judged) -> Ask | None:
    """Return what a new card must ask, if values or totals are no longer what this one was approved on.

    So too if the approved write has since lain unattended for too long.
    """
    context = judged.context
    if context.stale and not context.tool.read_only and isinstance(judged.verdict, Ask):
        return judged.verdict
    now = judged.assessment
    if not (now and (now.values or any(limit.left < 0 for limit in now.limits))):
        return None
    moves = now.moves_since(card.assessment_of(context.call) or Assessment())
    if not (moves or outdated(card, judged)):
        return None
    ask = _asking(judged.verdict, context)
    return Ask(ask.quorums, (_CHANGED, *moves, *ask.reasons))


def _asking(verdict: Verdict | None, context: CallContext, reasons: Iterable[str] = ()) -> Ask:
    """Add reasons to a verdict that asks. Any other becomes one that asks the asker."""
    ask = verdict if isinstance(verdict, Ask) else Ask((_asker(context),))
    return replace(ask, reasons=(*ask.reasons, *reasons))


def _after_edit(verdict: Allow | Ask, context: CallContext) -> Ask:
    """An edited call always gets a card. It is made in the asker's name, so they approve anyone else's edit."""
    ask = verdict if isinstance(verdict, Ask) else Ask(())
    by_another = any(edit.editor != context.request.requester for edit in context.call.edits)
    added = [_asker(context)] if by_another or not ask.quorums else []
    return Ask(tuple(dict.fromkeys([*ask.quorums, *added])), ask.reasons)


def _in_private(ask: Ask, context: CallContext, requester: Person) -> Ask | Deny:
    """Only the asker sees all of a private card, so they always approve it. Others need a copy."""
    # Leaving out those whom the asker can do without keeps the card off their Home tabs.
    others = [quorum for quorum in ask.quorums if not quorum.met_by([requester])]
    if not all(quorum.send_to for quorum in others):
        return _UNSEEN
    return replace(ask, quorums=(_asker(context), *others))


def _summary(context: CallContext) -> CallSummary:
    tool, requester = context.tool, context.turn_context.requester
    return CallSummary(
        tool.server.name,
        tool.name,
        tool.read_only,
        context.call.arguments,
        requester,
        context.request.channel,
        isinstance(context.request.cause, EventRun),
    )


def _taken(transaction: Transaction, call: Call, ahead: Sequence[Judged], charge: Charge) -> list[Decimal]:
    """Return what other calls have taken from the charge's total, and what those ahead in the round will."""
    # After a lost commit their charges are stored already, and must not count twice.
    own = [call.id, *(each.context.call.id for each in ahead)]
    # By call, since limits that ask and refuse at different heights share a counter.
    in_round = {
        each.context.call.id: other.amount
        for each in ahead
        for other in each.charges
        if (other.counter, other.person) == (charge.counter, charge.person)
    }
    stored = totals.taken(transaction, charge.counter, charge.person, charge.since, besides=own)
    return [*stored, *in_round.values()]


def _dry_run_note(tool: Tool) -> str:
    return phrase(
        "Dry run: {tool} on {server} will be recorded, and not sent.", tool=tool.name, server=tool.server.name
    )


def _asker(context: CallContext) -> Quorum:
    return quorum_of(None, context.turn_context.requester)


def calls_in_doubt(call: Call, earlier: Sequence[Call]) -> list[Call]:
    """Return the tool's earlier calls that may have run, and that nobody has approved a call in spite of."""
    if call.sent:
        # It goes again only under its idempotency key, which cannot make a second one.
        return []
    same = [other for other in earlier if (other.server, other.tool) == (call.server, call.tool)]
    left = [other for other in same if not (other.result and other.result.outcome is Outcome.UNSENT)]
    checked = {id for other in left for id in other.despite}
    return [other for other in same if other.in_doubt and other.id not in checked]


def _repeated(context: CallContext, ahead: Sequence[Judged]) -> str | None:
    """Models and their streams sometimes double a call, and each copy gets an idempotency key of its own."""
    tool = context.tool

    def gist(call: Call) -> object:
        return call.server, call.tool, {k: v for k, v in call.arguments.items() if k != tool.key_parameter}

    if tool.read_only or context.call.sent or gist(context.call) not in (gist(e.context.call) for e in ahead):
        return None
    return phrase("The very same {tool} call is here more than once, and each will run.", tool=tool.name)


def _may_have_run(context: CallContext) -> str | None:
    doubts, tool = calls_in_doubt(context.call, context.earlier), context.call.tool
    if any(other.result and other.result.outcome is Outcome.FAILED for other in doubts):
        return phrase("An earlier {tool} call reported an error, but may have run: check first.", tool=tool)
    if doubts:
        return phrase(
            "The outcome of the last {tool} call is unknown. It may have run: check first.", tool=tool
        )
    return None
