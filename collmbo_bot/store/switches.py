"""The freeze and the grants."""

from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.controls import Freeze, Grant
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.tables import grants, shared_values

_IS_FREEZE = shared_values.c.name == "freeze"
_FREEZE = sa.select(shared_values.c.value).where(_IS_FREEZE)
_STANDS = grants.c.expires_at.is_(None) | (grants.c.expires_at > sa.bindparam("now"))
_EVERYWHERE = grants.c.conversation == ""
_THEIRS = grants.c.person == sa.bindparam("who")
_GRANTED = grants.select().where(
    grants.c.identity == sa.bindparam("identity"),
    grants.c.tool == sa.bindparam("tool"),
    _EVERYWHERE | ((grants.c.conversation == sa.bindparam("here")) & _THEIRS),
    _STANDS,
)


def freeze(transaction: Transaction) -> Freeze | None:
    found = transaction.scalar(_FREEZE)
    return Freeze(**found) if found else None


def set_freeze(transaction: Transaction, new: Freeze | None) -> None:
    transaction.execute(shared_values.delete().where(_IS_FREEZE))
    if new:
        transaction.execute(shared_values.insert(), {"name": "freeze", "value": vars(new)})


def grants_for(
    transaction: Transaction, tool: Tool, person: str, conversation: str, now: float
) -> list[Grant]:
    """Return the grants that cover this use of the tool, those that have lapsed included."""
    wanted = {"identity": tool.server.identity, "tool": tool.name, "who": person, "here": conversation}
    # What an admin allows on their own account must not take the card away from a colleague's.
    query = _GRANTED.where(_THEIRS) if tool.private else _GRANTED
    return [_grant(row) for row in transaction.execute(query, wanted | {"now": now})]


def pin_grant(transaction: Transaction, grant_id: str, fingerprint: str) -> None:
    """Give a grant its fingerprint, unless it has one."""
    unpinned = grants.update().where(grants.c.id == grant_id, grants.c.fingerprint.is_(None))
    transaction.execute(unpinned.values(fingerprint=fingerprint))


def all_grants(transaction: Transaction, now: float) -> list[Grant]:
    query = grants.select().where(_STANDS).order_by(grants.c.server, grants.c.tool)
    return [_grant(row) for row in transaction.execute(query, {"now": now})]


def put_grant(transaction: Transaction, grant: Grant) -> None:
    """It replaces the same person's like grant."""
    same = {"identity": grant.server.identity, "tool": grant.tool, "person": grant.by}
    same["conversation"] = grant.conversation or ""
    transaction.execute(grants.delete().filter_by(**same))
    row = {
        "id": grant.id,
        "server": grant.server.name,
        "expires_at": grant.expires_at,
        "fingerprint": grant.fingerprint,
    }
    transaction.execute(grants.insert(), same | row)


def delete_grant(transaction: Transaction, grant_id: str) -> None:
    transaction.execute(grants.delete().where(grants.c.id == grant_id))


def _grant(row: sa.Row[Any]) -> Grant:
    server = Server(row.server, row.identity)
    return Grant(
        row.id, server, row.tool, row.person, row.conversation or None, row.expires_at, row.fingerprint
    )
