"""Large databases, made in seconds by copying the rows that a real turn has left."""

import json
import os
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC
from random import Random

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.guard.receipts.chain import ChainEnd, as_line
from collmbo_bot.settings import parse_settings
from collmbo_bot.store import tables, usage
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.vault import open_vault
from tests.benchmarks.testbed import SECRET_KEY


def multiply_steps(url, steps):
    """Copy the first turn, each copy in a conversation of its own, until rounds and calls add up to `steps`."""
    turns, rounds, calls = tables.turns, tables.rounds, tables.calls
    with _writing(url) as transaction:
        first = transaction.scalar(sa.select(sa.func.min(turns.c.id)).where(turns.c.state == "done"))
        each = sum(
            transaction.scalar(sa.select(sa.func.count()).where(table.c.turn_id == first))
            for table in (rounds, calls)
        )
        number = _numbers(1, steps // each + 1)
        for table, which, unique in (
            (turns, turns.c.id, ("id", "key", "conversation")),
            (rounds, rounds.c.turn_id, ("turn_id",)),
            (calls, calls.c.turn_id, ("id", "turn_id")),
        ):
            changed = {name: _numbered(table.c[name], number) for name in unique}
            _copy(transaction, table, which == first, number, changed)


def spread_turns(url, count, people=1000, days=30):
    """Copy the first turn as a workspace would leave it: over so many people and days, with their totals.

    Whoever asked it gets a hundredth of the copies. The rest go to U1, U2 and so on.
    """
    turns, rounds, calls = tables.turns, tables.rounds, tables.calls
    with _writing(url) as transaction:
        first = transaction.execute(
            turns.select().where(turns.c.state == "done").order_by(turns.c.id)
        ).first()
        number = _numbers(1, count)
        someone = "U" + sa.cast(number % (people - 3) + 1, sa.Text)
        spread = {
            "requester": sa.case((number % 100 == 0, first.requester), else_=someone),
            "at": first.at - sa.cast(count - number + 1, sa.Double) * (days * 86400 / count),
        }
        for table, which, unique, more in (
            (turns, turns.c.id, ("id", "key"), spread),
            (rounds, rounds.c.turn_id, ("turn_id",), {}),
            (calls, calls.c.turn_id, ("id", "turn_id"), {}),
        ):
            changed = {name: _numbered(table.c[name], number) for name in unique}
            _copy(transaction, table, which == first.id, number, changed | more)
        pick, totals = Random(0).randrange, usage.Totals(1, 9000, 8000, 300, 0.01, 2)
        for start in range(0, count, 10_000):
            buckets = [
                usage.Bucket.of(
                    first.at - n * days * 86400 / count, UTC, f"U{pick(people)}", f"C{pick(200)}", "m"
                )
                for n in range(start, min(count, start + 10_000))
            ]
            tools = [replace(bucket, tool=f"server/tool{pick(50)}") for bucket in buckets]
            usage.add([(bucket, totals) for bucket in (*buckets, *tools)]).run(transaction)


def multiply_receipts(url, count):
    """The copies give the tables their size. They are not signed anew, so this chain does not verify."""
    receipts, people, shared = tables.receipts, tables.receipt_people, tables.shared_values
    # With SQLite the bot makes its own key.
    settings = parse_settings(
        {"DATABASE_URL": url, "SECRET_KEY": "" if url.startswith("sqlite") else SECRET_KEY}
    )
    with closing(open_database(url)) as database:
        vault = open_vault(database, settings, Secrets())
    with _writing(url) as transaction:
        is_end = shared.c.name == "receipts"
        end = json.loads(transaction.scalar(sa.select(shared.c.value).where(is_end)))
        assert end["receipts"], "There is no receipt to copy."
        number = _numbers(end["receipts"] + 1, count)
        changed = {"number": number, "id": _numbered(receipts.c.id, number)}
        _copy(transaction, receipts, receipts.c.number == 1, number, changed)
        _copy(transaction, people, people.c.number == 1, number, {"number": number})
        # The bot appends only to an end that it has signed.
        key = Ed25519PrivateKey.from_private_bytes(vault.get(transaction, "receipts"))
        transaction.execute(
            shared.update().where(is_end), {"value": as_line(ChainEnd.signed(count, end["link"], key))}
        )


@contextmanager
def _writing(url):
    with closing(open_database(url)) as database, database.write() as transaction:
        if not database.is_sqlite:
            transaction.exec_driver_sql("SET LOCAL statement_timeout = 0")
        yield transaction
        if not database.is_sqlite:
            # What autovacuum would have done while the rows came in.
            transaction.exec_driver_sql("ANALYZE")
    # A database that grew over months has no gigabytes still on their way to the disk.
    os.sync()


def _numbers(first, last):
    series = sa.select(sa.cast(first, sa.Integer).label("n")).cte("series", recursive=True)
    return series.union_all(sa.select(series.c.n + 1).where(series.c.n < last)).c.n


def _numbered(column, number):
    return column + "-" + sa.cast(number, sa.Text)


def _copy(transaction, table, which, number, changed):
    columns = [changed.get(column.name, column) for column in table.c]
    copies = sa.select(*columns).select_from(table.join(number.table, sa.true())).where(which)
    transaction.execute(table.insert().from_select(list(table.c), copies))
