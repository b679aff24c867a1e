"""What a rule asks of a call's arguments, and of its own values."""

from typing import NamedTuple

from collmbo_bot.guard.policy.arguments import Argument, Arguments, fold, sets_size
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.keywords import compile_keywords
from collmbo_bot.guard.policy.spec import Conditions, RuleSpec
from collmbo_bot.locales.phrases import phrase

# True, False, or why there is no telling. Compare with `is`: the reason is truthy.
Truth = bool | str


def named_arguments(rule: RuleSpec) -> set[str]:
    """Return the arguments that the rule's conditions, limits and expressions name."""
    of_facts = (each for fact in rule.facts.values() for each in fact.arguments.values())
    used = (name for expression in (*rule.values.values(), *of_facts) for name in expression.names)
    return {*rule.tested_paths(), *used} - {*rule.values, *rule.facts}


class Cap(NamedTuple):
    """A bound on some arguments means nothing if another can set the size instead."""

    bounded: frozenset[str]
    bounded_values: frozenset[str]
    named: frozenset[str]
    ignored: frozenset[str]

    def doubt(self, arguments: Arguments) -> str:
        uses = (each.uses for name, each in arguments.computed.items() if name in self.bounded_values)
        bounded = self.bounded.union(*uses)
        for path, evidence in arguments.conflicts.items():
            if path in bounded or path in self.ignored or (evidence == "number" and path in self.named):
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
        self._if_absent: Truth = (
            if_optional if path in rule.optional else phrase("{path} is missing", path=path)
        )
        self.is_value = path in rule.values
        self._cap = None
        if test.bounds_amount and (self.is_value or sets_size(path) is not False):
            bounded = frozenset(conditions)
            self._cap = Cap(
                bounded.difference(rule.values),
                bounded.intersection(rule.values),
                frozenset(named_arguments(rule)),
                frozenset(rule.ignore),
            )
        self._run, self.only_near = test.run, frozenset[str]() if self.is_value else test.only_near
        form = (
            phrase("a plain number, zero or more")
            if test.bounds_amount
            else phrase("in the exact form that the rule names")
        )
        self._unclear = phrase("{path} is not {form}", path=path, form=form)
        self.statement = phrase("{path} is {words}", path=path, words=test.words)
        self.demand = phrase("{path} must be {words}", path=path, words=test.words)

    def subject(self, arguments: Arguments) -> Argument | None:
        """Return the argument or the value that it tests."""
        if not self.is_value:
            return arguments.values.get(self.path)
        return computed.value if (computed := arguments.computed.get(self.path)) else None

    def check(self, arguments: Arguments) -> Truth:
        if self.is_value:
            return self._check_value(arguments)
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

    def _check_value(self, arguments: Arguments) -> Truth:
        # The values are still to come while the policy finds out which facts it needs.
        if (computed := arguments.computed.get(self.path)) is None:
            return self._unclear
        if doubt := computed.doubt or (
            self._cap.doubt(arguments) if self._cap and computed.sets_size else ""
        ):
            return doubt
        truth = self._run(computed.value) if computed.value else self._if_absent
        return self._unclear if truth is None else truth


def compile_conditions(conditions: Conditions, rule: RuleSpec, *, if_optional: bool) -> list[Condition]:
    """`if_optional` is what a condition finds when its argument is optional and absent."""
    return [Condition(path, conditions, rule, if_optional=if_optional) for path in conditions]
