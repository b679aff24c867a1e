"""Plays calls against a policy with nothing sent or stored, keeping the running limits in memory."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import MAX_PREC, Decimal, localcontext
from functools import partial
from typing import Literal

from collmbo_bot.core.assessments import Assessment, Fact
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.policy.facts import FactAnswer, FactRequest, FactSource, no_facts
from collmbo_bot.guard.policy.hours import timestamp
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.rules import mention
from collmbo_bot.guard.policy.rulings import CallSummary, Charge
from collmbo_bot.guard.policy.spec import Example
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict

Word = Literal["allow", "ask", "deny"]


@dataclass(frozen=True)
class SimulatedVerdict:
    word: Word
    why: str
    assessment: Assessment = field(default_factory=Assessment)


@dataclass
class _Counter:
    entries: deque[tuple[float, Decimal]] = field(default_factory=deque)
    total: Decimal = Decimal(0)

    def total_since(self, since: float) -> Decimal:
        while self.entries and self.entries[0][0] < since:
            with localcontext(prec=MAX_PREC):
                self.total -= self.entries.popleft()[1]
        return self.total

    def add(self, amount: Decimal, now: float) -> None:
        self.entries.append((now, amount))
        with localcontext(prec=MAX_PREC):
            self.total += amount


class PolicySimulator:
    """Takes calls oldest first."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._counters: defaultdict[tuple[str, str | None], _Counter] = defaultdict(_Counter)

    def play(
        self, call: CallSummary, now: float, facts: FactSource = no_facts, *, approved: bool = True
    ) -> SimulatedVerdict:
        """Judge a call. `approved` is whether one that asks goes on to use up its limits."""
        if not call.read_only and self._policy.mode(call.server) == "read-only":
            return SimulatedVerdict("deny", "The server is set to read-only.")
        ruling = self._policy.rule_on(call, now, facts).with_totals(self._taken)
        word, why = _explained(ruling.verdict, call)
        if approved or word == "allow":
            # Limits that ask and refuse at different heights share a counter.
            for key, amount in {(c.counter, c.person): c.amount for c in ruling.charges}.items():
                self._counters[key].add(amount, now)
        return SimulatedVerdict(word, why, ruling.assessment)

    def _taken(self, charge: Charge) -> list[Decimal]:
        return [self._counters[charge.counter, charge.person].total_since(charge.since)]


def _explained(verdict: Verdict | None, call: CallSummary) -> tuple[Word, str]:
    match verdict:
        case Deny(reason=reason):
            return "deny", reason
        case Ask(reasons=reasons):
            return "ask", " ".join(reasons)
        case Allow(rule=rule):
            return "allow", f"{mention(rule)} allows it."
    if call.read_only:
        return "allow", "No rule decides, and the tool is read-only."
    return "ask", "No rule decides, and the tool is not read-only."


def recorded_answer(facts: Sequence[Fact], request: FactRequest) -> FactAnswer:
    """Answer from what was read for a past call. Today's prices would say nothing of it."""
    for fact in facts:
        same = FactRequest(fact.name, fact.server, fact.tool, fact.arguments) == request
        if same and (fact.text or fact.problem):
            return FactAnswer(fact.text, fact.problem, fact.private)
    return FactAnswer(problem="was not recorded with this call")


@dataclass(frozen=True)
class ExampleResult:
    example: Example
    verdict: SimulatedVerdict

    @property
    def passed(self) -> bool:
        by_that_rule = not self.example.rule or mention(self.example.rule) in self.verdict.why
        return by_that_rule and self.verdict.word == self.example.expect


def try_examples(policy: Policy, now: float) -> Iterator[ExampleResult]:
    simulator = PolicySimulator(policy)
    for example in policy.examples:
        at = timestamp(example.at, policy.timezone) if example.at else now
        if at < now:
            # What later calls took has not been taken yet.
            simulator = PolicySimulator(policy)
        now = at
        person = (
            None if example.app else Person(example.person, example.person, groups=frozenset(example.group))
        )
        call = CallSummary(
            example.server,
            example.tool,
            example.read_only,
            example.arguments,
            person,
            example.channel,
            example.trigger,
        )
        if example.frozen and not (call.read_only or policy.spares(call.server, call.tool)):
            yield ExampleResult(example, SimulatedVerdict("deny", "Writes are frozen."))
        else:
            yield ExampleResult(example, simulator.play(call, now, partial(_given_answer, example)))


def _given_answer(example: Example, request: FactRequest) -> FactAnswer:
    if (data := example.facts.get(request.name)) is None:
        return FactAnswer(problem="is not given in the test")
    return FactAnswer(json.dumps(data, default=str))
