"""One rule, ready to be applied."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.assessments import shown_number
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.policy.arguments import Arguments
from collmbo_bot.guard.policy.conditions import Truth, compile_conditions
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.limits import RunningLimit
from collmbo_bot.guard.policy.matcher import Matcher
from collmbo_bot.guard.policy.rulings import CallSummary, Charge
from collmbo_bot.guard.policy.spec import Approvers, Match, Period, RuleSpec
from collmbo_bot.guard.verdicts import Ask, Deny
from collmbo_bot.locales.phrases import joined, phrase


def mention(name: str) -> str:
    """How every reason begins."""
    return phrase("The rule {name}", name=quoted(name))


class Rule:
    def __init__(self, spec: RuleSpec) -> None:
        self.spec = spec
        # Read for every call, and quicker to reach here.
        self.name, self.then, self.keep = spec.name, spec.then, spec.keep
        self.calculates = bool(spec.values or spec.facts)
        allows = spec.then == "allow"
        self.matcher = Matcher(spec, spec, if_optional=allows)
        self.exceptions = [Matcher(match, spec, if_optional=not allows) for match in spec.except_]
        self._requirements = compile_conditions(spec.require, spec, if_optional=True)
        self._mention = mention(spec.name)
        self._note = [spec.reason] if spec.reason else []
        statements = [condition.statement for condition in self.matcher.conditions]
        self._grounds = _grounds(spec, joined(phrase(" and "), statements))
        self._limits = [RunningLimit(limit, spec) for limit in spec.limit]
        self._refusals = [Deny(self._refusal(limit.passed)) for limit in self._limits]

    def applies(
        self, call: CallSummary, arguments: Arguments, exceptions: Sequence[Matcher], now: datetime
    ) -> Truth:
        """`exceptions` are those of its own that cover the tool."""
        if (finding := self.matcher.unconditional or self.matcher.check(call, arguments, now)) is False:
            return False
        for exception in exceptions:
            if (exempt := exception.check(call, arguments, now)) is True:
                return False
            if exempt is not False and finding is True:
                finding = exempt
        if finding is True and arguments.computed:
            return next((each.doubt for each in arguments.computed.values() if each.doubt), True)
        return finding

    def refusal(self, finding: Truth, arguments: Arguments, *, with_values: bool = False) -> str | None:
        """Return why it refuses a call to which it applies, or may apply. `with_values` lets it quote a value."""
        if self.then == "deny":
            return self._refusal(self._why(finding))
        for requirement in self._requirements:
            if (met := requirement.check(arguments)) is True:
                continue
            value = requirement.subject(arguments) if with_values and requirement.is_value else None
            if not met and value and value.amount is not None:
                met = phrase("it is {amount}", amount=shown_number(value.amount))
            demand = requirement.demand
            return self._refusal(phrase("{demand}, but {met}", demand=demand, met=met) if met else demand)
        for limit in self._limits:
            if objection := limit.objection(arguments):
                return self._refusal(objection)
        return None

    def charges(
        self, call: CallSummary, arguments: Arguments, starts: Mapping[Period, float]
    ) -> Iterator[Charge]:
        for limit, refusal in zip(self._limits, self._refusals, strict=True):
            if limit.spec.then == "ask":
                quorum = quorum_of(limit.spec.approvers, call.requester)
                yield limit.charge(call, arguments, starts, Ask((quorum,), (self._question(limit.passed),)))
            else:
                yield limit.charge(call, arguments, starts, refusal)

    def question(self, finding: Truth) -> str:
        return self._question(self._why(finding))

    def _question(self, why: str) -> str:
        question = phrase("{rule} needs approval: {why}.", rule=self._mention, why=why)
        return joined(" ", [question, *self._note])

    def _why(self, finding: Truth) -> str:
        return self._grounds if finding is True else phrase("it may apply, since {finding}", finding=finding)

    def _refusal(self, why: str) -> str:
        refusal = phrase("{rule} refuses this call: {why}.", rule=self._mention, why=why)
        return joined(" ", [refusal, *self._note])


def quorum_of(named: Approvers | None, requester: Person | None) -> Quorum:
    """Unless the rule says who, the person who asked. An app cannot click, so an admin decides for it."""
    asker = frozenset({requester.id} if requester else ())
    if named is None:
        return Quorum(people=asker, admins=not asker)
    people, groups = frozenset(named.person), frozenset(named.group)
    excluded = frozenset[str]() if named.asker else asker
    return Quorum(people, groups, named.admins, named.count, excluded, named.send_to or "")


def _grounds(spec: RuleSpec, conditions: str) -> str:
    """Say which calls the rule means: by its conditions if it has any, and else by who asks and where."""
    grounds = conditions or phrase("it covers this tool")
    if (spec.person or spec.group) and not conditions:
        grounds = phrase("{grounds} for the person who asked", grounds=grounds)
    if spec.channel and not conditions:
        grounds = phrase("{grounds} in this channel", grounds=grounds)
    if spec.during:
        grounds = phrase("{grounds}, {times}", grounds=grounds, times=spec.during.words)
    if not conditions and (cases := _either(filter(None, map(_exempted, spec.except_)))):
        grounds = phrase("{grounds}, except {cases}", grounds=grounds, cases=cases)
    return grounds


def _exempted(match: Match) -> str:
    """Whom to turn to, or where or when to ask instead."""
    if not match.model_fields_set <= {"person", "group", "channel", "during"}:
        return ""
    groups = [phrase("for members of {group}", group=group) for group in match.group]
    people = [phrase("for {person}", person=person) for person in match.person]
    channels = [phrase("in {channel}", channel=channel) for channel in match.channel]
    times = match.during.words if match.during else ""
    return joined(" ", filter(None, [_either(groups + people), _either(channels), times]))


def _either(cases: Iterable[str]) -> str:
    return joined(phrase(" or "), cases)
