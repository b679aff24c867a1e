"""Finds the code that a reply ran."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from collmbo_bot.core.turns import Call
from collmbo_bot.store.database import Database
from collmbo_bot.store.tables import calls, turns


def code_calls(database: Database, ids: Sequence[str], person: str, channel: str) -> list[Call]:
    """Return those of the calls that this person asked for, or that ran for all to see in this channel."""
    in_the_open = (turns.c.channel == channel) & turns.c.moved_from.is_(None)
    query = (
        sa.select(calls.c.call, calls.c.result)
        .join_from(calls, turns)
        .where(calls.c.id.in_(ids), (turns.c.requester == person) | in_the_open)
        .order_by(calls.c.round, calls.c.position)
    )
    with database.read() as connection:
        return [replace(row.call, result=row.result) for row in connection.execute(query)]
