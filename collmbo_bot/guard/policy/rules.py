"""One rule, ready to be applied."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Finding, compile_conditions
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.limits import RunningLimit
from collmbo_bot.guard.policy.matcher import Matcher
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.policy.spec import Approvers, Match, RuleSpec
from collmbo_bot.locales.phrases import joined, phrase


def mention(name: str) -> str:
    """How every reason begins."""
    return phrase("The rule {name}", name=quoted(name))


class Rule:
    def __init__(self, spec: RuleSpec) -> None:
        self.spec = spec
        self.then = spec.then
        self.panel = _panel(spec.approvers) if spec.approvers else None
        allows = spec.then == "allow"
        self.matcher = Matcher(spec, spec, if_optional=allows)
        self.exceptions = [Matcher(match, spec, if_optional=not allows) for match in spec.except_]
        self._requirements = compile_conditions(spec.require, spec, if_optional=True)
        self._mention = mention(spec.name)
        self._note = [spec.reason] if spec.reason else []
        statements = [condition.statement for condition in self.matcher.conditions]
        self._grounds = joined(phrase(" and "), statements) or _grounds(spec)
        meters = [RunningLimit(limit, spec) for limit in spec.limit]
        self.meters = [(meter, self._refusal(meter.passed)) for meter in meters]

    def applies(self, facts: CallSummary, arguments: Arguments, exceptions: Sequence[Matcher]) -> Finding:
        """`exceptions` are those of its own that cover the tool."""
        if (finding := self.matcher.unconditional or self.matcher.check(facts, arguments)) is False:
            return False
        for exception in exceptions:
            if (exempt := exception.check(facts, arguments)) is True:
                return False
            if exempt is not False and finding is True:
                finding = exempt
        return finding

    def refusal(self, finding: Finding, arguments: Arguments) -> str | None:
        """Why it refuses a call to which it applies, or may apply."""
        if self.then == "deny":
            return self._refusal(self._why(finding))
        for requirement in self._requirements:
            if (met := requirement.check(arguments)) is not True:
                demand = requirement.demand
                return self._refusal(phrase("{demand}, but {met}", demand=demand, met=met) if met else demand)
        for meter, _ in self.meters:
            if objection := meter.objection(arguments):
                return self._refusal(objection)
        return None

    def question(self, finding: Finding) -> str:
        question = phrase("{rule} needs approval: {why}.", rule=self._mention, why=self._why(finding))
        return joined(" ", [question, *self._note])

    def _why(self, finding: Finding) -> str:
        return self._grounds if finding is True else phrase("it may apply, since {finding}", finding=finding)

    def _refusal(self, why: str) -> str:
        refusal = phrase("{rule} refuses this call: {why}.", rule=self._mention, why=why)
        return joined(" ", [refusal, *self._note])


class ApproverGroup(NamedTuple):
    """A rule's approvers, in a form that is quick to compare."""

    people: frozenset[str]
    groups: frozenset[str]
    admins: bool
    needed: int
    asker_counts: bool


def quorum_of(panel: ApproverGroup | None, requester: str | None) -> Quorum:
    """Unless the rule says who, the person who asked. An app cannot click, so an admin decides for it."""
    asker = frozenset({requester} if requester else ())
    if panel is None:
        return Quorum(people=asker, admins=not asker)
    excluded = frozenset[str]() if panel.asker_counts else asker
    return Quorum(panel.people, panel.groups, panel.admins, panel.needed, excluded)


def _panel(named: Approvers) -> ApproverGroup:
    return ApproverGroup(
        frozenset(named.person), frozenset(named.group), named.admins, named.count, named.asker
    )


def _grounds(spec: RuleSpec) -> str:
    grounds = phrase("it covers this tool")
    if spec.person or spec.group:
        grounds = phrase("{grounds} for the person who asked", grounds=grounds)
    if spec.channel:
        grounds = phrase("{grounds} in this channel", grounds=grounds)
    if cases := _either(filter(None, map(_exempted, spec.except_))):
        grounds = phrase("{grounds}, except {cases}", grounds=grounds, cases=cases)
    return grounds


def _exempted(match: Match) -> str:
    """Whom to turn to, or where to ask instead."""
    if not match.model_fields_set <= {"person", "group", "channel"}:
        return ""
    groups = [phrase("for members of {group}", group=group) for group in match.group]
    people = [phrase("for {person}", person=person) for person in match.person]
    channels = [phrase("in {channel}", channel=channel) for channel in match.channel]
    return joined(" ", filter(None, [_either(groups + people), _either(channels)]))


def _either(cases: Iterable[str]) -> str:
    return joined(phrase(" or "), cases)
