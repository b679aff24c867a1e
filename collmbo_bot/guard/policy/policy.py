"""All the rules together. Every matching rule applies, and the strictest wins."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from collmbo_bot.core.assessments import Assessment, Fact, RuleValue
from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Truth
from collmbo_bot.guard.policy.facts import NOT_READ, FactAnswer, FactRequest, FactSource, no_facts
from collmbo_bot.guard.policy.limits import period_starts
from collmbo_bot.guard.policy.matcher import any_glob
from collmbo_bot.guard.policy.rule_index import RuleIndex
from collmbo_bot.guard.policy.rules import Rule, mention, quorum_of
from collmbo_bot.guard.policy.rulings import CallSummary, Ruling
from collmbo_bot.guard.policy.spec import Mode, PolicySpec, RuleSpec
from collmbo_bot.guard.policy.values import Calculation
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict
from collmbo_bot.locales.phrases import phrase

# More would bury the arguments on a card.
MAX_REASONS = 10


class Policy:
    def __init__(self, spec: PolicySpec, version: str = "") -> None:
        # The SHA-256 of its text. Empty if there is no policy.
        self.version = version
        # By name, so that the order in the file changes nothing, not even which refusal is given. Those with
        # facts come last, so that a call which another rule refuses reveals none.
        self.rules = [
            Rule(rule) for rule in sorted(spec.rules, key=lambda rule: (bool(rule.facts), rule.name))
        ]
        self._no_rule = Ruling(assessment=Assessment(version))
        self._has_facts = any(rule.facts for rule in spec.rules)
        self.spared = spec.freeze.spare
        self._is_spared = any_glob(self.spared)
        self._is_spared_path = any_glob([glob for glob in self.spared if "/" in glob])
        self.examples = spec.tests
        self.budgets = spec.budgets
        self.modes = {name.lower(): mode for name, mode in spec.servers.items()}
        self.timezone: tzinfo = UTC if spec.timezone == "UTC" else ZoneInfo(spec.timezone)
        self.groups = frozenset(group for rule in spec.rules for group in _groups_in(rule))
        self._rules_for = lru_cache(maxsize=4096)(partial(RuleIndex, self.rules))

    def mode(self, server: str) -> Mode:
        return self.modes.get(server.lower(), "normal")

    def day_start(self, now: float) -> float:
        return period_starts(now, self.timezone)["day"]

    def spares(self, server: str, tool: str) -> bool:
        """Return whether the tool may still be called during a freeze."""
        return self._is_spared(tool.lower()) or self._is_spared_path(f"{server}/{tool}".lower())

    def facts_needed(self, call: CallSummary, now: float) -> list[FactRequest]:
        """Return what must be read before `rule_on`. A call that is refused whatever the facts needs none."""
        needed: list[FactRequest] = []

        def note(request: FactRequest) -> FactAnswer:
            needed.append(request)
            return NOT_READ

        if self._has_facts:
            for rule, finding, arguments, _ in self._considered(call, now, note):
                if not rule.spec.facts and finding is not False and rule.refusal(finding, arguments):
                    return []
        return needed

    def rule_on(self, call: CallSummary, now: float, source: FactSource = no_facts) -> Ruling:
        """Apply the rules. Where one may or may not apply, it restricts as if it did, and allows nothing."""
        if not self._rules_for(call.server, call.tool, call.read_only).candidates:
            return self._no_rule
        applying: list[tuple[Rule, Truth, Arguments]] = []
        facts: list[Fact] = []
        values: list[RuleValue] = []

        def assessment(rules: Sequence[Rule]) -> Assessment:
            names = tuple([rule.name for rule in rules])
            keep = tuple(dict.fromkeys([path for rule in rules for path in rule.keep]))
            return Assessment(self.version, names, tuple(dict.fromkeys(facts)), tuple(values), keep=keep)

        for rule, finding, arguments, calculation in self._considered(call, now, source):
            if calculation:
                facts += calculation.facts
                values += calculation.values
            if finding is False:
                continue
            # The model would carry a personal figure on without the guard knowing whose it is.
            public = calculation is not None and not any(fact.private for fact in calculation.facts)
            if refusal := rule.refusal(finding, arguments, with_values=public):
                return Ruling(Deny(refusal), (), assessment([rule]))
            applying.append((rule, finding, arguments))
        limited = [(rule, arguments) for rule, _, arguments in applying if rule.spec.limit]
        starts = period_starts(now, self.timezone) if limited else {}
        charges = tuple(each for rule, arguments in limited for each in rule.charges(call, arguments, starts))
        verdict = _verdict([(rule, finding) for rule, finding, _ in applying], call)
        return Ruling(verdict, charges, assessment([rule for rule, _, _ in applying]))

    def _considered(
        self, call: CallSummary, now: float, source: FactSource
    ) -> Iterator[tuple[Rule, Truth, Arguments, Calculation | None]]:
        """Yield each rule that the call alone does not rule out, whether it applies, and what it worked out."""
        index = self._rules_for(call.server, call.tool, call.read_only)
        arguments, moment = Arguments(call.arguments), datetime.fromtimestamp(now, self.timezone)
        for rule, exceptions in index.for_call(arguments):
            if (finding := rule.applies(call, arguments, exceptions, moment)) is False:
                continue
            if rule.calculates:
                calculation = Calculation(rule.spec, call.server, arguments, source)
                extended = arguments.with_values(calculation.computed)
                yield rule, rule.applies(call, extended, exceptions, moment), extended, calculation
            else:
                yield rule, finding, arguments, None


def _groups_in(rule: RuleSpec) -> Iterator[str]:
    for match in rule, *rule.except_:
        yield from match.group
    for approvers in rule.approvers, *(limit.approvers for limit in rule.limit):
        yield from approvers.group if approvers else ()


def _verdict(applying: Sequence[tuple[Rule, Truth]], call: CallSummary) -> Verdict | None:
    if asking := [(rule, finding) for rule, finding in applying if rule.then == "ask"]:
        named = dict.fromkeys([rule.spec.approvers for rule, _ in asking])
        quorums = dict.fromkeys(quorum_of(each, call.requester) for each in named)
        reasons = [rule.question(finding) for rule, finding in asking[:MAX_REASONS]]
        if len(asking) > MAX_REASONS:
            reasons.append(
                phrase("Other rules that need approval: {count}.", count=len(asking) - MAX_REASONS)
            )
        return Ask(tuple(quorums), tuple(reasons))
    allowing = [rule.spec for rule, finding in applying if rule.then == "allow" and finding is True]
    for spec in allowing:
        if spec.triggers or call.read_only or not call.triggered:
            return Allow(spec.name)
    if not allowing:
        return None
    why = phrase("{rule} allows this, but not when a trigger asks.", rule=mention(allowing[0].name))
    return Ask((quorum_of(None, call.requester),), (why,))
