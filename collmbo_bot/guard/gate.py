"""Judges a call when it is proposed, and again as it is sent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import MAX_PREC, localcontext

from collmbo_bot.core.approvals import Approval, Quorum
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Outcome, Tool
from collmbo_bot.core.turns import Call, Case, Person, Request
from collmbo_bot.guard.exposure import exposure
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.rules import quorum_of
from collmbo_bot.guard.policy.rulings import Charge, Facts
from collmbo_bot.guard.receipts.entries import Entry
from collmbo_bot.guard.receipts.ledger import Receipts
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.store import ledger, switches
from collmbo_bot.store.database import Database, Transaction

FORGETFUL = phrase("this bot's database does not outlast a deploy. Set DATABASE_URL to PostgreSQL.")
_OVERTAKEN = phrase("This follows from an earlier message, and takes no account of what was written since.")
_EACH_WRITE = phrase("Each write needs approval, because {forgetful}", forgetful=FORGETFUL)
_UNSEEN = Deny(
    phrase(
        "A rule needs someone else's approval for this call, and nobody else can see a card in private. "
        "Ask in a channel if it uses no account of your own; otherwise, ask whoever keeps the policy."
    )
)
_CHANGED = phrase("Things have changed since this was approved, so it needs a new approval.")
_FROZEN = Deny(phrase("All writes are frozen until an admin lifts the freeze."))


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    charges: Sequence[Charge] = ()
    dry_run: bool = False


@dataclass(frozen=True)
class Gate:
    policy: Policy
    database: Database
    receipts: Receipts
    # The database is lost at each deploy, and running totals with it.
    forgetful: bool = False

    def judge(self, transaction: Transaction, case: Case) -> Judgement:
        """The strictest of the rules, the freeze, the limits and our own doubts wins."""
        call, tool = case.call, case.tool
        mode = "normal" if tool.read_only else self.policy.mode(tool.server.name)
        if mode == "read-only":
            return Judgement(
                Deny(phrase("The policy makes the server {server} read-only.", server=tool.server.name))
            )
        requester, channel = case.scene.requester, case.request.channel
        facts = Facts(tool.server.name, tool.name, tool.read_only, call.arguments, requester, channel)
        ruling = self.policy.rule_on(facts, time.time())
        verdict = ruling.verdict
        if not isinstance(verdict, Deny):
            verdict = self._obstacle(transaction, case, ruling.charges) or self._with_doubts(verdict, case)
        verdict = verdict or _by_default(transaction, case)
        if isinstance(verdict, Ask) and requester and case.scene.private:
            alone = all(quorum.met_by([requester]) for quorum in verdict.quorums)
            # Naming the asker alone keeps the card off the other approvers' Home tabs.
            verdict = replace(verdict, quorums=(_asker(case),)) if alone else _UNSEEN
        if mode == "dry-run" and isinstance(verdict, Ask):
            verdict = replace(verdict, reasons=(_dry_run_note(tool), *verdict.reasons), grantable=False)
        return Judgement(verdict, ruling.charges, dry_run=mode == "dry-run")

    def admit(self, transaction: Transaction, case: Case, charges: Sequence[Charge]) -> Deny | None:
        """The last word, in the transaction that records the intent. Takes the call's share of each limit."""
        self.receipts.check(transaction)
        self.database.lock(transaction, "gate")
        if obstacle := self._obstacle(transaction, case, charges):
            return obstacle
        for charge in charges:
            ledger.charge(transaction, case.call.id, charge.counter, charge.person, charge.amount)
        return None

    def is_frozen(self, transaction: Transaction) -> bool:
        return switches.freeze(transaction) is not None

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
            ledger.refund(transaction, call.id)
        if call.read_only and not card and outcome is not Outcome.BLOCKED:
            return ""
        return self.receipts.append(transaction, Entry.of_call(call, request, requester, approval=card))

    def _with_doubts(self, verdict: Allow | Ask | None, case: Case) -> Verdict | None:
        """A doubt, or a tool that insists on its card, asks first, whatever else allows the call."""
        try:
            terms = case.tool.confirmation(case) if case.tool.confirmation else None
        except NotAllowed as refusal:
            return Deny(str(refusal))
        # A deploy would lose the freeze, and the record of what has been sent.
        forgetful = _EACH_WRITE if self.forgetful and not case.tool.read_only else None
        overtaken = _OVERTAKEN if case.overtaken and not case.tool.read_only else None
        doubts = tuple(filter(None, [terms, _unknown_outcome(case), overtaken, exposure(case), forgetful]))
        if not doubts:
            return verdict
        ask = verdict if isinstance(verdict, Ask) else Ask((_asker(case),))
        return replace(ask, reasons=(*ask.reasons, *doubts))

    def _obstacle(self, transaction: Transaction, case: Case, charges: Sequence[Charge]) -> Deny | None:
        if not case.tool.read_only and self.is_frozen(transaction):
            return _FROZEN
        if charges and self.forgetful:
            return Deny(
                phrase("A rule sets a running limit on this call, and {forgetful}", forgetful=FORGETFUL)
            )
        for charge in charges:
            taken = ledger.taken(
                transaction, charge.counter, charge.person, charge.since, besides=case.call.id
            )
            with localcontext(prec=MAX_PREC):
                if sum(taken, charge.amount) > charge.maximum:
                    return Deny(charge.refusal)
        return None


def outdated(card: Approval, case: Case, judgement: Judgement) -> Deny | None:
    """Refuses a call whose card no longer says what the guard would say now."""
    ask = judgement.verdict if isinstance(judgement.verdict, Ask) else Ask(())
    rehearsal_turned_real = _dry_run_note(case.tool) in card.reasons and not judgement.dry_run
    approved = all(quorum.met_by(card.approvers) for quorum in ask.quorums)
    new_reasons = [reason for reason in ask.reasons if reason not in card.reasons]
    if approved and not new_reasons and not rehearsal_turned_real:
        return None
    return Deny(joined(" ", [_CHANGED, *new_reasons]))


def _dry_run_note(tool: Tool) -> str:
    return phrase(
        "Dry run: {tool} on {server} will be recorded, and not sent.", tool=tool.name, server=tool.server.name
    )


def _asker(case: Case) -> Quorum:
    requester = case.scene.requester
    return quorum_of(None, requester.id if requester else None)


def _by_default(transaction: Transaction, case: Case) -> Verdict:
    if case.tool.read_only:
        return Allow()
    # A grant is for someone who is there to see what it does.
    person = None if case.scene.unattended else case.scene.requester
    if person and switches.is_granted(transaction, case.tool, person.id, case.request.conversation):
        return Allow()
    return Ask((_asker(case),), grantable=person is not None)


def _unknown_outcome(case: Case) -> str | None:
    call = case.call
    outcomes = [
        (other.at, other.result.outcome if other.result else Outcome.UNKNOWN)
        for other in case.earlier
        if other.sent and other.id != call.id and (other.server, other.tool) == (call.server, call.tool)
    ]
    # The calls of one round share their time, so one unknown among them is enough.
    last = max((at for at, outcome in outcomes if outcome is not Outcome.UNSENT), default=None)
    if (last, Outcome.UNKNOWN) in outcomes:
        return phrase(
            "The outcome of the last {tool} call is unknown. It may have run: check first.", tool=call.tool
        )
    return None
