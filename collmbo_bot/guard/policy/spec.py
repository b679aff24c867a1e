"""The policy file's format. Its JSON Schema is made from these classes."""

import keyword
import re
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator
from pydantic.json_schema import GenerateJsonSchema

from collmbo_bot.guard.policy.expressions import Expression
from collmbo_bot.guard.policy.hours import During, Moment, TimeZone
from collmbo_bot.guard.policy.sections import (
    Amount,
    ChannelIds,
    Globs,
    GroupNames,
    Misplaced,
    Names,
    Omissible,
    People,
    Scalar,
    Scalars,
    StrictModel,
    Tolerance,
    listed,
    one_or_many,
)
from collmbo_bot.locales.phrases import phrase

DEFAULT_TOLERANCE = Decimal("0.01")

Mode = Literal["normal", "read-only", "dry-run"]
Period = Literal["minute", "hour", "day", "week", "month"]
Count = Annotated[int, Field(ge=0)]


def _compilable(pattern: str) -> str:
    import regex

    try:
        regex.compile(pattern, regex.ASCII)
    except (regex.error, ValueError) as error:
        raise ValueError(phrase("is not a valid regular expression: {error}.", error=error)) from None
    return pattern


def _card_destination(given: str) -> str:
    if not re.fullmatch(r"dm|[CG][A-Z0-9]+", given):
        raise ValueError(phrase("must be a channel id, such as C012AB3CD, or dm."))
    return given


def _expression(given: Any) -> Expression:
    if not isinstance(given, str | int | Decimal):
        raise ValueError(
            phrase("must be an expression, such as qty * quote.last. Quote one that starts with [.")
        )
    return Expression(f"{given:f}" if isinstance(given, Decimal) else str(given))


Formula = Annotated[
    Expression, PlainValidator(_expression), WithJsonSchema({"type": ["string", "number", "boolean"]})
]


class Keywords(StrictModel):
    """JSON Schema keywords for one argument. All must hold."""

    minimum: Omissible[Amount] = None
    maximum: Omissible[Amount] = None
    exclusive_minimum: Omissible[Amount] = Field(None, alias="exclusiveMinimum")
    exclusive_maximum: Omissible[Amount] = Field(None, alias="exclusiveMaximum")
    multiple_of: Omissible[Amount] = Field(None, alias="multipleOf")
    const: Omissible[Scalar] = None
    enum: Omissible[Scalars] = None
    type: Omissible[Literal["string", "number", "integer", "boolean", "array", "object"]] = None
    pattern: Omissible[Annotated[str, AfterValidator(_compilable)]] = None
    min_length: Omissible[Count] = Field(None, alias="minLength")
    max_length: Omissible[Count] = Field(None, alias="maxLength")
    min_items: Omissible[Count] = Field(None, alias="minItems")
    max_items: Omissible[Count] = Field(None, alias="maxItems")
    items: "Omissible[Keywords]" = None
    contains: "Omissible[Keywords]" = None
    not_: "Omissible[Keywords]" = Field(None, alias="not")
    any_of: "list[Keywords]" = Field([], alias="anyOf", min_length=1)
    all_of: "list[Keywords]" = Field([], alias="allOf", min_length=1)

    @model_validator(mode="after")
    def _check_sense(self) -> Self:
        if self.multiple_of == 0:
            raise Misplaced(phrase("must be above zero."), "multipleOf")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise Misplaced(phrase("is above the maximum, so nothing could match."), "minimum")
        return self


def _keywords(value: Any) -> Any:
    if value is None:
        raise ValueError(phrase("has no value. Give a value, a list, or keywords such as {{maximum: 500}}."))
    if isinstance(value, dict):
        return value
    if any(isinstance(item, str) and re.search(r"^[<>=≤≥]|[*,、]", item) for item in listed(value)):
        raise ValueError(
            phrase(
                "would be compared as plain text. Write a list such as [BTC, ETH], or use maximum, "
                "minimum or pattern. For that very text, use const."
            )
        )
    return {"enum": listed(value)}


Conditions = dict[
    str,
    Annotated[Keywords, BeforeValidator(_keywords, json_schema_input_type=Keywords | Scalar | list[Scalar])],
]


class Match(StrictModel):
    """Which calls are meant. Every key that is given must match; `person` and `group` add up."""

    server: Globs = Field((), description="Server names. * is a wildcard.")
    tool: Globs = Field((), description="The server's own tool names, or server/tool. * is a wildcard.")
    read_only: Omissible[bool] = Field(None, description="false matches writes, true matches reads.")
    person: People = Field((), description="Slack member ids of who asks.")
    group: GroupNames = Field((), description="Slack user groups of who asks, by handle or id.")
    channel: ChannelIds = Field((), description="Slack channel ids.")
    when: Conditions = Field(
        {}, min_length=1, description="Conditions on arguments and values. a.b is nested."
    )
    during: Omissible[During] = None


class Approvers(StrictModel):
    """Who may approve, and how many of them must."""

    person: People = ()
    group: GroupNames = ()
    admins: bool = False
    count: int = Field(1, ge=1)
    asker: bool = Field(True, description="false: the approval of the person who asked does not count.")
    send_to: Omissible[Annotated[str, AfterValidator(_card_destination)]] = Field(
        None, description="Where they get a copy of the card: a Slack channel id, or dm."
    )

    @model_validator(mode="after")
    def _check_reachable(self) -> Self:
        if not (self.group or self.admins) and len(set(self.person)) < self.count:
            raise ValueError(
                phrase(
                    "names fewer than {count} who could approve. Add person, group or admins.",
                    count=self.count,
                )
            )
        return self


class Limit(StrictModel):
    """A running limit on the number of calls, or on the sum of an argument or a value."""

    sum: Omissible[str] = Field(None, description="What to add up. Without it, calls are counted.")
    max: Amount
    per: Period
    scope: Literal["person", "everyone"] = "person"
    by: Omissible[str] = Field(
        None, description="An argument, such as symbol. Each of its values has its own total."
    )
    then: Literal["deny", "ask"] = Field("deny", description="What happens to a call that would go over.")
    approvers: Omissible[Approvers] = None

    @model_validator(mode="after")
    def _check_sense(self) -> Self:
        if self.approvers and self.then != "ask":
            raise Misplaced(phrase("needs then: ask."), "approvers")
        return self


class FactSpec(StrictModel):
    """The JSON result of a read-only tool. The host reads it for the card, and again at sending."""

    tool: str = Field(description="The server's own name for the tool.")
    server: Omissible[str] = Field(None, description="Default: the call's server.")
    arguments: dict[str, Formula] = Field({}, description="Expressions over the call's arguments.")
    timeout: int = Field(5, ge=1, le=60, description="Seconds after which the fact counts as missing.")


class RuleSpec(Match):
    """All matching rules apply, and the strictest wins."""

    name: str = Field(min_length=1, max_length=100, description="Shown when the rule asks or refuses.")
    except_: Annotated[list[Match], one_or_many(Match)] = Field(
        [], alias="except", description="Calls that the rule leaves alone."
    )
    then: Omissible[Literal["allow", "ask", "deny"]] = None
    triggers: bool = Field(
        False, description="With then: allow. It also allows writes in a trigger's run, which would ask."
    )
    approvers: Omissible[Approvers] = None
    require: Conditions = Field({}, min_length=1, description="Refuses calls that do not meet these.")
    limit: Annotated[list[Limit], one_or_many(Limit)] = Field([])
    facts: dict[str, FactSpec] = Field({}, min_length=1)
    values: dict[str, Formula] = Field(
        {}, min_length=1, description="Expressions over the arguments, the facts and other values."
    )
    tolerance: Tolerance = Field(
        DEFAULT_TOLERANCE,
        description="How far a value may move after the card before it asks again, or that by value. Default: 1%.",
    )
    keep: Names = Field((), description="Fields of the result for the receipt. a.b is nested.")
    optional: Names = Field(
        (), description="Arguments and values whose absence is not held against the call."
    )
    ignore: Names = Field((), description="Arguments that do not set the size of the call.")
    reason: str = Field("", max_length=300, description="Your own words, added when it asks or refuses.")

    @model_validator(mode="after")
    def _check_sense(self) -> Self:
        if not (self.then or self.require or self.limit or self.values or self.keep):
            raise ValueError(
                phrase("has a rule that does nothing. Give it then, require, limit, values or keep.")
            )
        if self.approvers and self.then != "ask":
            raise Misplaced(phrase("needs then: ask."), "approvers")
        if self.triggers and self.then != "allow":
            raise Misplaced(phrase("needs then: allow."), "triggers")
        if self.then == "deny" and (self.require or self.limit):
            raise Misplaced(
                phrase("deny refuses every matching call. require and limit refuse without it."), "then"
            )
        if any(not match.model_fields_set for match in self.except_):
            raise Misplaced(phrase("is empty, so it would exempt every call."), "except")
        # One total may ask at several heights, and refuse at one.
        totals = {(e.sum, e.per, e.scope, e.by, e.then == "ask" and (e.max,)) for e in self.limit}
        if len(totals) < len(self.limit):
            raise Misplaced(phrase("limits the same thing twice. Keep one."), "limit")
        if any(limit.sum in self.optional for limit in self.limit):
            raise Misplaced(phrase("cannot hold the argument that a limit adds up."), "optional")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for key, names in ("facts", self.facts), ("values", self.values):
            for name in names:
                if not name.isidentifier() or keyword.iskeyword(name) or name in ("true", "false"):
                    raise Misplaced(
                        phrase("cannot be used in an expression. Write a name like order_value."), key, name
                    )
        if isinstance(self.tolerance, dict) and (unknown := self.tolerance.keys() - self.values.keys()):
            raise Misplaced(phrase("is not one of the rule's values."), "tolerance", min(unknown))
        return self

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        """Refuse a name that could not be resolved. It would be read as an argument, which the model supplies."""
        if both := self.values.keys() & self.facts.keys():
            raise Misplaced(phrase("is also the name of a fact. Choose another."), "values", min(both))
        try:
            self.values_in_order()
        except CycleError as error:
            raise Misplaced(
                phrase("depends on itself, by way of another value."), "values", error.args[1][0]
            ) from None
        for name, fact in self.facts.items():
            if any(each.names & {*self.facts, *self.values} for each in fact.arguments.values()):
                raise Misplaced(
                    phrase("can use only the call's arguments, not facts or values."), "facts", name
                )
        for path in self.tested_paths():
            if path not in self.values and path.partition(".")[0] in (*self.facts, *self.values):
                raise Misplaced(
                    phrase("must give {path} a name before a condition or a limit can use it.", path=path),
                    "values",
                )
        return self

    def tested_paths(self) -> list[str]:
        """Return the arguments and values that its conditions and limits name."""
        limited = (path for limit in self.limit for path in (limit.sum, limit.by) if path)
        return [*self.when, *self.require, *limited, *(path for match in self.except_ for path in match.when)]

    def values_in_order(self) -> list[str]:
        """Return the values' names, each after those that it uses. Its own name in it means the argument."""
        uses = {name: sorted(each.names & self.values.keys() - {name}) for name, each in self.values.items()}
        return list(TopologicalSorter(uses).static_order())

    def tolerance_of(self, value: str) -> Decimal:
        tolerance = self.tolerance
        return tolerance.get(value, DEFAULT_TOLERANCE) if isinstance(tolerance, dict) else tolerance


class FreezeSpec(StrictModel):
    spare: Globs = Field((), description="Tools, or server/tool, that a freeze does not stop.")


class Budget(StrictModel):
    """What the model may use in a day."""

    tokens: Omissible[Count] = None
    dollars: Omissible[Amount] = None


class BudgetsSpec(StrictModel):
    per_person: Budget = Budget.model_construct()
    total: Budget = Budget.model_construct()


class Example(StrictModel):
    """A call for `collmbo policy test`. They run in order, and use up limits."""

    name: str = ""
    server: str = ""
    tool: str
    read_only: bool = False
    arguments: dict[str, Any] = Field({})
    person: str = "U0"
    group: GroupNames = ()
    app: bool = Field(False, description="An app or a workflow asks, not a person.")
    trigger: bool = Field(False, description="A trigger's run makes the call.")
    channel: str = "C0"
    facts: dict[str, Any] = Field({}, description="What each fact's tool answers, by the fact's name.")
    at: Omissible[Moment] = Field(
        None, description="Such as 2027-01-06T09:30-05:00. Default: as the test before."
    )
    frozen: bool = Field(False, description="Writes are frozen.")
    expect: Literal["allow", "ask", "deny"]
    rule: str = Field("", description="The name of a rule that must be among those that decide.")


class PolicySpec(StrictModel):
    """A Collmbo policy."""

    rules: list[RuleSpec] = Field([])
    servers: dict[str, Mode] = Field({}, description="Modes by server name.")
    budgets: BudgetsSpec = BudgetsSpec.model_construct()
    freeze: FreezeSpec = FreezeSpec.model_construct()
    timezone: TimeZone = Field("UTC", description="Where a day begins.")
    tests: list[Example] = Field([])

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        seen = set()
        for index, rule in enumerate(self.rules):
            if rule.name in seen:
                raise Misplaced(
                    phrase("is taken by an earlier rule. Choose another."), "rules", index, "name"
                )
            seen.add(rule.name)
        for index, example in enumerate(self.tests):
            if example.rule and example.rule not in seen:
                raise Misplaced(phrase("is not the name of a rule."), "tests", index, "rule")
            for name in example.facts:
                if not any(name in rule.facts for rule in self.rules):
                    raise Misplaced(phrase("is not the name of a fact."), "tests", index, "facts", name)
        for name, mode in self.servers.items():
            if "*" in name or any(o.lower() == name.lower() and m != mode for o, m in self.servers.items()):
                raise Misplaced(phrase("must name one server, once, with no wildcard."), "servers", name)
        return self


class _EditorSchema(GenerateJsonSchema):
    """Without titles, and without defaults that an editor would fill in and the loader refuse."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def json_schema() -> dict[str, Any]:
    return {"$schema": _EditorSchema.schema_dialect} | PolicySpec.model_json_schema(
        schema_generator=_EditorSchema
    )
