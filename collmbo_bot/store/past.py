"""The calls that are still stored, for trying a policy on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sqlalchemy as sa

from collmbo_bot.core.turns import Call, Person
from collmbo_bot.store.database import Database
from collmbo_bot.store.tables import calls, turns

_BATCH = 500


@dataclass(frozen=True)
class PastCall:
    at: float
    channel: str
    requester: Person | None
    call: Call


def past_calls(database: Database) -> Iterator[PastCall]:
    """Oldest first. Calls that never reached the guard, for want of a tool or of valid arguments, are left out."""
    query = sa.select(calls.c.call, calls.c.sent, calls.c.result, calls.c.requester, turns.c.channel).join(
        turns
    )
    query = query.where(calls.c.valid).order_by(calls.c.id).limit(_BATCH)
    after = ""
    while True:
        with database.read() as connection:
            rows = connection.execute(query.where(calls.c.id > after)).all()
        for call, sent, result, requester, channel in rows:
            yield PastCall(call.at, channel, requester, replace(call, sent=sent, result=result))
        if len(rows) < _BATCH:
            return
        after = rows[-1].call.id
