"""One rule, ready to be applied."""

from collections.abc import Sequence

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Finding, compile_conditions
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.limits import Meter
from collmbo_bot.guard.policy.matcher import Matcher
from collmbo_bot.guard.policy.rulings import Facts
from collmbo_bot.guard.policy.spec import Approvers, RuleSpec


def mention(name: str) -> str:
    """How every reason begins."""
    return f"The rule {quoted(name)}"


class Rule:
    def __init__(self, spec: RuleSpec) -> None:
        self.spec = spec
        self.then = spec.then
        self.approvers = spec.approvers
        allows = spec.then == "allow"
        self.matcher = Matcher(spec, spec, if_optional=allows)
        self.exceptions = [Matcher(match, spec, if_optional=not allows) for match in spec.except_]
        self._requirements = compile_conditions(spec.require, spec, if_optional=True)
        self._mention = mention(spec.name)
        self._note = f" {spec.reason}" if spec.reason else ""
        self._grounds = " and ".join(c.statement for c in self.matcher.conditions) or _grounds(spec)
        meters = [Meter(limit, spec) for limit in spec.limit]
        self.meters = [(meter, self._refusal(meter.passed)) for meter in meters]

    def applies(self, facts: Facts, arguments: Arguments, exceptions: Sequence[Matcher]) -> Finding:
        """`exceptions` are those of its own that cover the tool."""
        if (finding := self.matcher.check(facts, arguments)) is False:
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
                return self._refusal(f"{requirement.demand}, but {met}" if met else requirement.demand)
        for meter, _ in self.meters:
            if objection := meter.objection(arguments):
                return self._refusal(objection)
        return None

    def question(self, finding: Finding) -> str:
        return f"{self._mention} needs approval: {self._why(finding)}.{self._note}"

    def _why(self, finding: Finding) -> str:
        return self._grounds if finding is True else f"it may apply, since {finding}"

    def _refusal(self, why: str) -> str:
        return f"{self._mention} refuses this call: {why}.{self._note}"


def quorum_of(approvers: Approvers | None, requester: Person | None) -> Quorum:
    """Unless the rule says who, the person who asked. An app cannot click, so an admin decides for it."""
    asker = frozenset({requester.id} if requester else ())
    if approvers is None:
        return Quorum(people=asker, admins=not asker)
    return Quorum(
        people=frozenset(approvers.person),
        groups=frozenset(approvers.group),
        admins=approvers.admins,
        count=approvers.count,
        excluded=frozenset() if approvers.asker else asker,
    )


def _grounds(spec: RuleSpec) -> str:
    grounds = "it covers this tool"
    if spec.person or spec.group:
        grounds += " for the person who asked"
    if spec.channel:
        grounds += " in this channel"
    exempt = [
        " and ".join(filter(None, [" or ".join(who), " or ".join(f"in {c}" for c in match.channel)]))
        for match in spec.except_
        if not (match.when or match.tool or match.server or match.read_only is not None)
        for who in [[*(f"for @{group}" for group in match.group), *(f"for {id_}" for id_ in match.person)]]
    ]
    return f"{grounds}, except {' or '.join(exempt)}" if exempt else grounds
