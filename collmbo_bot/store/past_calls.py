"""The calls that are still stored, outside the turns that made them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.turns import Call, Person, Request
from collmbo_bot.store.approvals import cards_of
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import calls, turns
from collmbo_bot.store.turns import lock_turns

_BATCH = 500
_CALLS = sa.select(
    *calls.c["id", "call", "sent", "result", "turn_id"],
    calls.c.requester.label("person"),
    *turns.c["key", "conversation", "channel", "requester", "at"],
).join_from(calls, turns)


@dataclass(frozen=True)
class PastCall:
    """A stored call, with the request that led to it and the person who asked."""

    call: Call
    request: Request
    requester: Person | None


def past_calls(database: Database) -> Iterator[PastCall]:
    """Oldest first. Calls that never reached the guard, for want of a tool or of valid arguments, are left out."""
    query = _CALLS.where(calls.c.valid).order_by(calls.c.id).limit(_BATCH)
    after = ""
    while True:
        with database.read() as connection:
            rows = connection.execute(query.where(calls.c.id > after)).all()
        yield from map(_past, rows)
        if len(rows) < _BATCH:
            return
        after = rows[-1].id


def open_calls(
    transaction: Transaction, turn_ids: Collection[str]
) -> Iterator[tuple[PastCall, Approval | None]]:
    """Those without a result, each with its card. The turns can do nothing more during this transaction."""
    lock_turns(transaction, turns.c.id.in_(turn_ids))
    for row in transaction.execute(_CALLS.where(turns.c.id.in_(turn_ids), calls.c.result.is_(None))).all():
        cards = cards_of(transaction, row.turn_id)
        yield _past(row), next((card for card in cards if card.holds(row.call)), None)


def _past(row: sa.Row[*tuple[Any, ...]]) -> PastCall:
    request = Request(row.key, row.conversation, row.channel, row.requester, row.at)
    return PastCall(replace(row.call, sent=row.sent, result=row.result), request, row.person)
