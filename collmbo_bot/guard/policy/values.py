"""Works out a rule's `values` for one call, from its arguments and the rule's `facts`."""

import json
from decimal import Decimal
from fractions import Fraction
from typing import Any

from collmbo_bot.core.assessments import Fact, RuleValue
from collmbo_bot.guard.policy.arguments import Argument, Arguments, Computed, sets_size
from collmbo_bot.guard.policy.expressions import Expression, as_decimal
from collmbo_bot.guard.policy.facts import FactRequest, FactSource
from collmbo_bot.guard.policy.operands import ArgumentData, MissingArgument, Unknown, as_number, fact_operand
from collmbo_bot.guard.policy.spec import FactSpec, RuleSpec
from collmbo_bot.locales.phrases import phrase


class Calculation:
    """Reads one rule's facts and works out its values, for one call."""

    def __init__(self, rule: RuleSpec, server: str, arguments: Arguments, source: FactSource) -> None:
        self._rule, self._server, self._arguments = rule, server, arguments
        # By name: each fact and value, or why it is not known, and the arguments that went into it.
        self._known: dict[str, Any] = {}
        self._read: dict[str, set[str]] = {name: set() for name in (*rule.facts, *rule.values)}
        self.facts: list[Fact] = []
        self.values: list[RuleValue] = []
        for name, fact in rule.facts.items():
            try:
                self._known[name] = self._read_fact(name, fact, source)
            except Unknown as unknown:
                # Not a MissingArgument, which `optional` would excuse: a fact that cannot be read never is.
                self._known[name] = Unknown(*unknown.args)
        self.computed = {name: self._compute(name, rule.values[name]) for name in rule.values_in_order()}

    def _read_fact(self, name: str, fact: FactSpec, source: FactSource) -> Any:
        given = ArgumentData(self._arguments, self._read[name])
        arguments = {key: each.evaluate(given.__getitem__) for key, each in fact.arguments.items()}
        text = json.dumps(arguments, sort_keys=True, ensure_ascii=False, default=_json_number)
        request = FactRequest(name, (fact.server or self._server).lower(), fact.tool, text, fact.timeout)
        answer = source(request)
        self.facts.append(answer.recorded(request))
        if answer.data is None:
            problem = answer.problem or phrase("is not JSON, or is too long")
            raise Unknown(phrase("the fact {name} {problem}", name=name, problem=problem))
        return fact_operand(answer.data, name)

    def _compute(self, name: str, expression: Expression) -> Computed:
        read = self._read[name]
        given = ArgumentData(self._arguments, read)

        def look_up(other: str) -> Any:
            if other not in self._known:
                return given[other]
            read.update(self._read[other])
            if isinstance(known := self._known[other], Unknown):
                raise known
            return known

        try:
            result = self._known[name] = expression.evaluate(look_up)
        except Unknown as unknown:
            self._known[name] = unknown
            if isinstance(unknown, MissingArgument) and name in self._rule.optional:
                # It stopped at the missing one, so it has not read all that it would have.
                read.update(
                    expression.names - self._known.keys(), *(self._read.get(n, ()) for n in expression.names)
                )
                return Computed(None, sets_size=self._sets_size(read))
            self.values.append(RuleValue(self._rule.name, name, None))
            return Computed(None, phrase("{name} is not known, because {why}", name=name, why=str(unknown)))
        raw = result if (exact := as_number(result)) is None else as_decimal(exact)
        text = f"{raw:f}" if isinstance(raw, Decimal) else raw if isinstance(raw, str) else json.dumps(raw)
        self.values.append(
            RuleValue(self._rule.name, name, text, exact is not None, self._rule.tolerance_of(name))
        )
        return Computed(Argument(raw), uses=self._wholly_used(read), sets_size=self._sets_size(read))

    def _sets_size(self, read: set[str]) -> bool:
        """Whether the value is a size, going by what went into it: a stop's distance from the price is not."""
        numeric, values = self._arguments.conflicts, self._arguments.values
        return any(
            sets_size(path) or path in numeric or (sets_size(path) is None and path not in values)
            for path in read
        )

    def _wholly_used(self, read: set[str]) -> frozenset[str]:
        """Leave out a list whose items hold an amount that the expression did not read."""

        def has_unread(path: str) -> bool:
            value = self._arguments.values.get(path)
            listed = value.raw if value and isinstance(value.raw, list) else ()
            inner = (each for item in listed if isinstance(item, dict) for each in Arguments(item).conflicts)
            return any(f"{path}.{each}" not in read for each in inner)

        return frozenset(path for path in read if not has_unread(path))


def _json_number(fraction: Fraction) -> int | float:
    return int(fraction) if fraction.denominator == 1 else float(fraction)
