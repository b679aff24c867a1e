"""Judges a call when it is proposed, and again as it is sent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import MAX_PREC, localcontext
from typing import NamedTuple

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
_STALE = phrase("This request waited for a long time, so it may be out of date. Check that it has not run.")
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


class Judged(NamedTuple):
    case: Case
    judgement: Judgement


@dataclass(frozen=True)
class Gate:
    policy: Policy
    database: Database
    receipts: Receipts
    # The database is lost at each deploy, and running totals with it.
    forgetful: bool = False

    def judge_round(self, transaction: Transaction, cases: Sequence[Case]) -> list[Judged]:
        """Judge calls that go together: each finds the limits as those before it would leave them."""
        judged: list[Judged] = []
        for case in cases:
            ahead = [e for e in judged if not (isinstance(e.judgement.verdict, Deny) or e.judgement.dry_run)]
            judged.append(Judged(case, self.judge(transaction, case, ahead)))
        return judged

    def judge(self, transaction: Transaction, case: Case, ahead: Sequence[Judged] = ()) -> Judgement:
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
            obstacle = self._obstacle(transaction, case, ruling.charges, ahead)
            verdict = obstacle or self._with_doubts(verdict, case)
        verdict = verdict or _by_default(transaction, case)
        if isinstance(verdict, Ask) and requester and case.scene.private:
            alone = all(quorum.met_by([requester]) for quorum in verdict.quorums)
            # Naming the asker alone keeps the card off the other approvers' Home tabs.
            verdict = replace(verdict, quorums=(_asker(case),)) if alone else _UNSEEN
        if mode == "dry-run" and isinstance(verdict, Ask):
            verdict = replace(verdict, reasons=(_dry_run_note(tool), *verdict.reasons), grantable=False)
        return Judgement(verdict, ruling.charges, dry_run=mode == "dry-run")

    def admit(self, transaction: Transaction, group: Sequence[Judged]) -> dict[str, Deny]:
        """Give the last word, in the transaction that records the intents. Returns the refusals, by call.

        Unless there is one, the calls take their share of each limit.
        """
        self.receipts.check(transaction)
        self.database.lock(transaction, "gate")
        refusals = {
            case.call.id: obstacle
            for number, (case, judgement) in enumerate(group)
            if (obstacle := self._obstacle(transaction, case, judgement.charges, group[:number]))
        }
        for case, judgement in () if refusals else group:
            for charge in judgement.charges:
                ledger.charge(transaction, case.call.id, charge.counter, charge.person, charge.amount)
            if (
                isinstance(judgement.verdict, Allow)
                and (grant := judgement.verdict.grant)
                and not grant.fingerprint
            ):
                switches.pin_grant(transaction, grant.id, case.tool.fingerprint)
        return refusals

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
        stale = _STALE if case.stale and not case.tool.read_only else None
        doubts = tuple(
            filter(None, [terms, _may_have_run(case), overtaken, stale, exposure(case), forgetful])
        )
        if not doubts:
            return verdict
        ask = verdict if isinstance(verdict, Ask) else Ask((_asker(case),))
        return replace(ask, reasons=(*ask.reasons, *doubts))

    def _obstacle(
        self, transaction: Transaction, case: Case, charges: Sequence[Charge], ahead: Sequence[Judged]
    ) -> Deny | None:
        if not case.tool.read_only and self.is_frozen(transaction):
            return _FROZEN
        if charges and self.forgetful:
            return Deny(
                phrase("A rule sets a running limit on this call, and {forgetful}", forgetful=FORGETFUL)
            )
        # After a lost commit their charges are in the ledger already, and must not count twice.
        own = [case.call.id, *(each.case.call.id for each in ahead)]
        for charge in charges:
            taken = ledger.taken(transaction, charge.counter, charge.person, charge.since, besides=own)
            taken += [
                other.amount
                for each in ahead
                for other in each.judgement.charges
                if (other.counter, other.person) == (charge.counter, charge.person)
            ]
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
    described = next((call.fingerprint for call in card.calls if call.id == case.call.id), None)
    if described and described != case.tool.fingerprint:
        new_reasons = [phrase("Its server now describes {tool} differently.", tool=case.tool.name)]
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
    grants = (
        switches.grants_for(transaction, case.tool, person.id, case.request.conversation) if person else []
    )
    if standing := next((grant for grant in grants if not grant.lapse(case.tool)), None):
        return Allow(grant=standing)
    reasons = tuple(grant.lapse(case.tool) for grant in grants[:1])
    return Ask((_asker(case),), reasons, grantable=person is not None)


def calls_in_doubt(call: Call, earlier: Sequence[Call]) -> list[Call]:
    """Return the tool's earlier calls that may have run, and that nobody has approved a call in spite of."""
    if call.sent:
        # It goes again only under its idempotency key, which cannot make a second one.
        return []
    same = [other for other in earlier if (other.server, other.tool) == (call.server, call.tool)]
    left = [other for other in same if not (other.result and other.result.outcome is Outcome.UNSENT)]
    checked = {id for other in left for id in other.despite}
    return [other for other in same if other.in_doubt and other.id not in checked]


def _may_have_run(case: Case) -> str | None:
    doubts, tool = calls_in_doubt(case.call, case.earlier), case.call.tool
    if any(other.result and other.result.outcome is Outcome.FAILED for other in doubts):
        return phrase("An earlier {tool} call reported an error, but may have run: check first.", tool=tool)
    if doubts:
        return phrase(
            "The outcome of the last {tool} call is unknown. It may have run: check first.", tool=tool
        )
    return None
