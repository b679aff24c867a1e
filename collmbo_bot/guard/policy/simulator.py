"""Plays calls against a policy with nothing sent or stored, keeping the running limits in memory."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from collmbo_bot.core.turns import Person
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.rules import mention
from collmbo_bot.guard.policy.rulings import CallSummary, Charge
from collmbo_bot.guard.policy.spec import Example
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict


@dataclass(frozen=True)
class SimulatedVerdict:
    word: Literal["allow", "ask", "deny"]
    why: str


@dataclass
class _Counter:
    entries: deque[tuple[float, Fraction]] = field(default_factory=deque)
    total: Fraction = Fraction()

    def has_room(self, charge: Charge) -> bool:
        while self.entries and self.entries[0][0] < charge.since:
            self.total -= self.entries.popleft()[1]
        return self.total + Fraction(charge.amount) <= Fraction(charge.maximum)

    def add(self, charge: Charge, now: float) -> None:
        self.entries.append((now, Fraction(charge.amount)))
        self.total += Fraction(charge.amount)


class PolicySimulator:
    """Takes calls oldest first."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._counters: defaultdict[tuple[str, str | None], _Counter] = defaultdict(_Counter)

    def play(self, facts: CallSummary, now: float, *, approved: bool = True) -> SimulatedVerdict:
        """`approved` is whether a call that asks goes on to use up its limits."""
        if not facts.read_only and self._policy.mode(facts.server) == "read-only":
            return SimulatedVerdict("deny", "The server is set to read-only.")
        ruling = self._policy.rule_on(facts, now)
        counted = [(self._counters[charge.counter, charge.person], charge) for charge in ruling.charges]
        for counter, charge in counted:
            if not counter.has_room(charge):
                return SimulatedVerdict("deny", charge.refusal)
        forecast = _forecast(ruling.verdict, facts)
        if approved or forecast.word == "allow":
            for counter, charge in counted:
                counter.add(charge, now)
        return forecast


def _forecast(verdict: Verdict | None, facts: CallSummary) -> SimulatedVerdict:
    match verdict:
        case Deny(reason=reason):
            return SimulatedVerdict("deny", reason)
        case Ask(reasons=reasons):
            return SimulatedVerdict("ask", " ".join(reasons))
        case Allow(rule=rule):
            return SimulatedVerdict("allow", f"{mention(rule)} allows it.")
    if facts.read_only:
        return SimulatedVerdict("allow", "No rule decides, and the tool is read-only.")
    return SimulatedVerdict("ask", "No rule decides, and the tool is not read-only.")


@dataclass(frozen=True)
class ExampleResult:
    example: Example
    forecast: SimulatedVerdict

    @property
    def passed(self) -> bool:
        by_that_rule = not self.example.rule or mention(self.example.rule) in self.forecast.why
        return by_that_rule and self.forecast.word == self.example.expect


def try_examples(policy: Policy, now: float) -> Iterator[ExampleResult]:
    rehearsal = PolicySimulator(policy)
    for example in policy.examples:
        person = (
            None if example.app else Person(example.person, example.person, groups=frozenset(example.group))
        )
        facts = CallSummary(
            example.server, example.tool, example.read_only, example.arguments, person, example.channel
        )
        yield ExampleResult(example, rehearsal.play(facts, now))
