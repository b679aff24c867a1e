"""Totals of use and cost, by day, person, channel, model and tool. They outlast the turns."""

import operator
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import date, datetime, tzinfo
from typing import Literal, get_args

import sqlalchemy as sa

from collmbo_bot.core.messages import Usage
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Call
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import usage_totals
from collmbo_bot.store.writes import Write, insert_sql

Grouping = Literal["person", "channel", "model", "tool", "day"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)

# In place of a person, a channel or a tool.
APPS, ERASED, DIRECT, NO_TOOL, UNKNOWN_TOOL = "(apps)", "(erased)", "(direct)", "(no tool)", "(unknown tool)"
# Of a round that was stored before there were totals.
UNKNOWN_MODEL = "(unknown model)"
FAILURES = (Outcome.FAILED, Outcome.UNKNOWN, Outcome.UNSENT)


@dataclass(frozen=True)
class Totals:
    """The use, cost and ratings of some turns, added up."""

    turns: int = 0
    input_tokens: int = 0
    # Of the input tokens.
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    calls: int = 0
    failed_calls: int = 0
    # Ratings of answers.
    good: int = 0
    bad: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(operator.add, vars(self).values(), vars(other).values()))

    @classmethod
    def of(cls, usage: Usage) -> "Totals":
        return cls(0, usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.dollars)


@dataclass(frozen=True, order=True)
class Bucket:
    """Names one row of the totals."""

    day: str
    person: str
    channel: str
    model: str
    tool: str = NO_TOOL

    @classmethod
    def of(cls, at: float, zone: tzinfo, person: str | None, channel: str, model: str) -> "Bucket":
        # A DM's id would tell whose it is, even after they have been erased.
        place = DIRECT if channel.startswith(("D", "U", "W")) else channel
        return cls(
            datetime.fromtimestamp(at, zone).date().isoformat(), person or APPS, place, model or UNKNOWN_MODEL
        )


_KEYS, _SUMS = [each.name for each in fields(Bucket)], [each.name for each in fields(Totals)]
_OR_ADD = f"ON CONFLICT ({', '.join(_KEYS)}) DO UPDATE SET " + ", ".join(
    f"{name} = usage_totals.{name} + excluded.{name}" for name in _SUMS
)
_IS_OPEN = "EXISTS (SELECT 1 FROM calls WHERE id = :call AND result IS NULL)"
_ADD = insert_sql(usage_totals, _KEYS + _SUMS, _OR_ADD)
_ADD_IF_OPEN = insert_sql(usage_totals, _KEYS + _SUMS, f"AND {_IS_OPEN} {_OR_ADD}")


def add(amounts: Sequence[tuple[Bucket, Totals]]) -> Write:
    sums: dict[Bucket, Totals] = {}
    for bucket, totals in amounts:
        sums[bucket] = sums[bucket] + totals if bucket in sums else totals
    # Rows are always locked in one order, so that two turns cannot deadlock.
    return Write(usage_totals, _ADD, [vars(bucket) | vars(sums[bucket]) for bucket in sorted(sums)])


def add_failure(transaction: Transaction, bucket: Bucket, ended: Call) -> None:
    """Count a failed call whose result is about to be stored. If that is done twice, it still counts once."""
    if has_failed(ended):
        row = vars(bucket) | vars(Totals(failed_calls=1)) | {"tool": tool_name(ended), "call": ended.id}
        Write(usage_totals, _ADD_IF_OPEN, [row]).run(transaction)


def of_request(bucket: Bucket, usage: Usage, calls: Sequence[Call] = ()) -> list[tuple[Bucket, Totals]]:
    """Count the calls that a model request made, and share out what it cost among them."""
    if not calls:
        return [(bucket, Totals.of(usage))]
    count, tokens = len(calls), (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    shares = (((each + number) // count for each in tokens) for number in range(count))
    return [
        (
            replace(bucket, tool=tool_name(call)),
            Totals(0, read, cached, written, usage.dollars / count, 1, int(has_failed(call))),
        )
        for call, (read, cached, written) in zip(calls, shares, strict=True)
    ]


def has_failed(call: Call) -> bool:
    """A refusal is no failure, and nor is a call that waited for a sign-in."""
    return bool(call.result and call.result.outcome in FAILURES and not call.result.sign_in)


def tool_name(call: Call) -> str:
    # A name that the model made up could hold anything that it has read.
    return f"{call.server.name}/{call.tool}" if call.server else UNKNOWN_TOOL


def grouped(database: Database, by: Grouping, since: date | None, until: date | None) -> dict[str, Totals]:
    """Return the totals of those days, both included: days in order, and anything else the costliest first."""
    key, day = usage_totals.c[by], usage_totals.c.day
    query = sa.select(key, *(sa.func.sum(usage_totals.c[name]) for name in _SUMS)).group_by(key)
    query = query.where(day >= since.isoformat()) if since else query
    query = query.where(day <= until.isoformat()) if until else query
    with database.read() as connection:
        found = {
            # PostgreSQL adds integers up as decimals.
            name: Totals(*(type(zero)(each) for zero, each in zip(astuple(Totals()), sums, strict=True)))
            for name, *sums in connection.execute(query.order_by(key))
        }
    if by == "day":
        return found
    return dict(sorted(found.items(), key=lambda each: (-each[1].dollars, -each[1].input_tokens)))


def anonymize(transaction: Transaction, person: str) -> None:
    """Move a person's totals to those of everyone who has been erased."""
    theirs = usage_totals.delete().where(usage_totals.c.person == person).returning(usage_totals)
    rows = transaction.execute(theirs).all()
    moved = [(replace(Bucket(*row[: len(_KEYS)]), person=ERASED), Totals(*row[len(_KEYS) :])) for row in rows]
    add(moved).run(transaction)
