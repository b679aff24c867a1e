"""Writes as values, so that PostgreSQL can take several of them in one statement.

A transaction costs a round trip for each statement and two more for itself, and holds its locks all that while.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa

from collmbo_bot.store.database import Transaction, close_if_bulky
from collmbo_bot.store.tables import Stored

# A write's SQL has this once. When the write is joined to others, its rows and its condition replace it.
WHERE_MARKER = "WHERE true"
_PARAMETER = re.compile(r":(\w+)")


@dataclass(frozen=True)
class Write:
    """A statement, in the same words for SQLite and PostgreSQL, and the rows to run it with."""

    # A parameter that is named like one of its columns has that column's type. Any other is text.
    table: sa.Table
    sql: str
    rows: Sequence[Mapping[str, Any]]

    def run(self, transaction: Transaction) -> bool:
        """Run it by itself. Returns whether it changed a row."""
        return bool(self.rows and transaction.execute(_alone(self.table, self.sql), self.rows).rowcount)


def insert_sql(table: sa.Table, columns: Iterable[str], rest: str = "") -> str:
    """Return the SQL of an insert, with a parameter for each column. `rest` follows its WHERE."""
    names = list(columns)
    return f"INSERT INTO {table.name} ({', '.join(names)}) SELECT :{', :'.join(names)} {WHERE_MARKER} {rest}"


def run_in_order(transaction: Transaction, writes: Sequence[Write]) -> None:
    """Run the first write and, if that changed a row, the others."""
    if writes[0].run(transaction):
        for each in writes[1:]:
            each.run(transaction)


def run_joined(
    connection: sa.Connection, check: sa.Update, values: Mapping[str, Any], writes: Sequence[Write]
) -> bool:
    """Run `check` and, if that changed a row, do what `run_in_order` does. Returns whether it changed one.

    This is one statement of PostgreSQL's. So no part sees what another has done, and no two may change one row.
    `values` are the check's parameters. A write that has one of them gets the same value, for all its rows.
    """
    # Each write's rows are one parameter, since the server keeps a large plan for every distinct statement.
    rows = {f"rows_{number}": _as_json(each) for number, each in enumerate(writes)}
    close_if_bulky(connection, sum(map(len, rows.values())))
    statements = tuple((each.table, each.sql) for each in writes)
    statement = _joined(check, statements, frozenset(values), connection.dialect)
    return bool(connection.scalar(statement, {**values, **rows}))


@cache
def _types(table: sa.Table, sql: str) -> dict[str, sa.types.TypeEngine[Any]]:
    return {name: table.c[name].type if name in table.c else sa.Text() for name in _PARAMETER.findall(sql)}


@cache
def _alone(table: sa.Table, sql: str) -> sa.TextClause:
    typed = (sa.bindparam(name, type_=kind) for name, kind in _types(table, sql).items())
    return sa.text(sql).bindparams(*typed)


@lru_cache(maxsize=16)
def _joined(
    check: sa.Update, writes: tuple[tuple[sa.Table, str], ...], shared: frozenset[str], dialect: sa.Dialect
) -> sa.Executable:
    """Return the statement of `run_joined`, which has this form.

    WITH checked AS (UPDATE ... RETURNING true),
    write_0 AS (INSERT ... SELECT given.a FROM json_to_recordset(:rows_0) AS given(a text)
                WHERE EXISTS (SELECT FROM checked) RETURNING true),
    write_1 AS (... WHERE EXISTS (SELECT FROM write_0) RETURNING true)
    SELECT (SELECT count(*) FROM checked), (SELECT count(*) FROM write_0), ...
    """
    parts = [check.returning(sa.true()).cte("checked")]
    for number, (table, sql) in enumerate(writes):
        types = {name: kind for name, kind in _types(table, sql).items() if name not in shared}
        columns = ", ".join(
            f"{name} {'text' if isinstance(kind, Stored) else kind.compile(dialect)}"
            for name, kind in types.items()
        )
        for name, kind in types.items():
            sql = re.sub(rf":{name}\b", f"CAST(given.{name} AS {kind.compile(dialect)})", sql)
        source = f"FROM json_to_recordset(:rows_{number}) AS given({columns})"
        condition = f"WHERE EXISTS (SELECT FROM {'write_0' if number else 'checked'})"
        text = sa.text(f"{sql.replace(WHERE_MARKER, f'{source} {condition}')} RETURNING true")
        parts.append(text.columns().cte(f"write_{number}"))
    # Counting the parts in order runs them in order, so they take their locks as a transaction would.
    return sa.select(*(sa.select(sa.func.count()).select_from(part).scalar_subquery() for part in parts))


def _as_json(write: Write) -> str:
    """Return the rows as JSON. A stored value's own JSON is a string in it, since PostgreSQL cannot unpack a NUL."""
    rows = [dict(row) for row in write.rows]
    for name, kind in _types(write.table, write.sql).items():
        if isinstance(kind, Stored):
            for row in rows:
                row[name] = None if row[name] is None else json.dumps(kind.plain(row[name]))
    return json.dumps(rows, ensure_ascii=False)
