"""What a rule asks of a call's arguments."""

from typing import NamedTuple

from collmbo_bot.guard.policy.arguments import Arguments, fold, sets_size
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.keywords import compile_keywords
from collmbo_bot.guard.policy.spec import Conditions, RuleSpec
from collmbo_bot.locales.phrases import phrase

# True, False, or why there is no telling. Compare with `is`: the reason is truthy.
Finding = bool | str


def named_arguments(rule: RuleSpec) -> set[str]:
    exempting = (path for match in rule.except_ for path in match.when)
    return {*rule.when, *rule.require, *exempting, *(limit.sum for limit in rule.limit if limit.sum)}


class Cap(NamedTuple):
    """A bound on some arguments means nothing if another can set the size instead."""

    bounded: frozenset[str]
    named: frozenset[str]
    ignored: frozenset[str]

    def doubt(self, arguments: Arguments) -> str:
        for rival in arguments.rivals:
            path = rival.path
            if path in self.bounded or path in self.ignored or (not rival.by_name and path in self.named):
                continue
            if path.partition(".")[0] not in self.ignored:
                return phrase(
                    "{name} may also set the size, and the rule neither bounds nor ignores it",
                    name=quoted(path),
                )
        return ""


class Condition:
    def __init__(self, path: str, conditions: Conditions, rule: RuleSpec, *, if_optional: bool) -> None:
        self.path, self._folded = path, fold(path)
        self._parents = [path[:at] for at, character in enumerate(path) if character == "."]
        test = compile_keywords(conditions[path])
        self._if_absent: Finding = (
            if_optional if path in rule.optional else phrase("{path} is missing", path=path)
        )
        self._cap = None
        if test.bounds_amount and sets_size(path) is not False:
            self._cap = Cap(frozenset(conditions), frozenset(named_arguments(rule)), frozenset(rule.ignore))
        self._run, self.only_near = test.run, test.only_near
        form = (
            phrase("a plain number, zero or more")
            if test.bounds_amount
            else phrase("in the exact form that the rule names")
        )
        self._unclear = phrase("{path} is not {form}", path=path, form=form)
        self.statement = phrase("{path} is {words}", path=path, words=test.words)
        self.demand = phrase("{path} must be {words}", path=path, words=test.words)

    def check(self, arguments: Arguments) -> Finding:
        value = arguments.values.get(self.path)
        if arguments.spellings.get(self._folded, 0) > (value is not None):
            return phrase("{path} is given under another spelling", path=self.path)
        if cap := self._cap:
            if (doubt := arguments.doubts.get(cap)) is None:
                doubt = arguments.doubts[cap] = cap.doubt(arguments)
            if doubt:
                return doubt
        if value is None:
            # It may be inside a list or a string that stands where an object should.
            parents = (arguments.values.get(path) for path in self._parents)
            hidden = any(parent and not isinstance(parent.raw, dict) for parent in parents)
            return self._unclear if hidden else self._if_absent
        truth = self._run(value)
        return self._unclear if truth is None else truth


def compile_conditions(conditions: Conditions, rule: RuleSpec, *, if_optional: bool) -> list[Condition]:
    """`if_optional` is what a condition finds when its argument is optional and absent."""
    return [Condition(path, conditions, rule, if_optional=if_optional) for path in conditions]
