"""All the rules together. Every matching rule applies, and the strictest wins."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from collmbo_bot.core.tools import Tool
from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Finding
from collmbo_bot.guard.policy.idle import idle_parts
from collmbo_bot.guard.policy.limits import period_starts
from collmbo_bot.guard.policy.rule_index import RuleIndex
from collmbo_bot.guard.policy.rules import Rule, quorum_of
from collmbo_bot.guard.policy.rulings import CallSummary, Ruling
from collmbo_bot.guard.policy.spec import Mode, PolicySpec
from collmbo_bot.guard.verdicts import Allow, Ask, Deny, Verdict
from collmbo_bot.locales.phrases import phrase

# More would bury the arguments on a card.
MAX_REASONS = 10


class Policy:
    def __init__(self, spec: PolicySpec) -> None:
        # By name, so that the order in the file changes nothing, not even which refusal is given.
        self.rules = [Rule(rule) for rule in sorted(spec.rules, key=lambda rule: rule.name)]
        self.examples = spec.tests
        self.budgets = spec.budgets
        self.modes = {name.lower(): mode for name, mode in spec.servers.items()}
        self.timezone: tzinfo = UTC if spec.timezone == "UTC" else ZoneInfo(spec.timezone)
        parts = (part for rule in spec.rules for part in (rule, rule.approvers, *rule.except_) if part)
        self.groups = frozenset(group for part in parts for group in part.group)
        self._rules_for = lru_cache(maxsize=4096)(self._select)

    def mode(self, server: str) -> Mode:
        return self.modes.get(server.lower(), "normal")

    def day_start(self, now: float) -> float:
        return period_starts(now, self.timezone)["day"]

    def rule_on(self, facts: CallSummary, now: float) -> Ruling:
        """Where a rule may or may not apply, it restricts as if it did, and allows nothing."""
        shortlist = self._rules_for(facts.server, facts.tool, facts.read_only)
        if not shortlist.candidates:
            return Ruling()
        arguments = Arguments(facts.arguments)
        applying: list[tuple[Rule, Finding]] = []
        for rule, exceptions in shortlist.for_call(arguments):
            if (finding := rule.applies(facts, arguments, exceptions)) is not False:
                if refusal := rule.refusal(finding, arguments):
                    return Ruling(Deny(refusal))
                applying.append((rule, finding))
        starts = period_starts(now, self.timezone)
        charges = [
            m.charge(facts, arguments, starts, text) for rule, _ in applying for m, text in rule.meters
        ]
        return Ruling(_verdict(applying, facts), tuple(charges))

    def idle_rules(self, tools: Sequence[Tool], personal: Sequence[str] = ()) -> list[str]:
        """A sentence for each part of the policy that these tools give nothing to work on."""
        return list(idle_parts(self.rules, self.modes, tools, personal))

    def _select(self, server: str, tool: str, read_only: bool) -> RuleIndex:
        candidates = [
            (rule, [exception for exception in rule.exceptions if exception.covers(server, tool, read_only)])
            for rule in self.rules
            if rule.matcher.covers(server, tool, read_only)
        ]
        return RuleIndex(candidates)


def _verdict(applying: Sequence[tuple[Rule, Finding]], facts: CallSummary) -> Verdict | None:
    if asking := [(rule, finding) for rule, finding in applying if rule.then == "ask"]:
        asker = facts.requester.id if facts.requester else None
        quorums = [quorum_of(panel, asker) for panel in dict.fromkeys([rule.panel for rule, _ in asking])]
        reasons = [rule.question(finding) for rule, finding in asking[:MAX_REASONS]]
        if len(asking) > MAX_REASONS:
            reasons.append(
                phrase("Other rules that need approval: {count}.", count=len(asking) - MAX_REASONS)
            )
        return Ask(tuple(quorums), tuple(reasons))
    allowing = (rule for rule, finding in applying if rule.then == "allow" and finding is True)
    return next((Allow(rule.spec.name) for rule in allowing), None)
