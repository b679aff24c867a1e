"""Forgetting: what has grown old, and all that concerns one person."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.approvals import BEFORE_REASON
from collmbo_bot.core.controls import Spending
from collmbo_bot.core.turns import Call
from collmbo_bot.store import totals, usage
from collmbo_bot.store.accounts import discard
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.prompt_texts import lock_removals, remove_results
from collmbo_bot.store.tables import (
    approvals,
    attempts,
    calls,
    charges,
    credentials,
    feedback,
    files,
    grants,
    prompt_texts,
    receipt_people,
    spending,
    summaries,
    turns,
    usage_totals,
    votes,
)
from collmbo_bot.store.turns import lock_turns

# Small enough that no live turn waits long behind one transaction.
_BATCH = 200
# No running limit looks further back than a month.
_LONGEST_PERIOD = 32 * 86400
# A short retention must not sign people out over a holiday.
_UNUSED_CREDENTIAL = 90 * 86400
_SIMPLY_DELETED = (
    files.c.owner,
    votes.c.person_id,
    feedback.c.person,
    prompt_texts.c.person,
    grants.c.person,
    charges.c.person,
)
# Every column that says whose a row is, but for those of features. All other rows about people go with their turn.
OWNERS = (
    *_SIMPLY_DELETED,
    credentials.c.person,
    attempts.c.person,
    spending.c.person,
    receipt_people.c.person,
    turns.c.requester,
    usage_totals.c.person,
)

# Given the ids of turns, in the transaction that deletes them.
BeforeDelete = Callable[[Transaction, Collection[str]], None]


@dataclass(frozen=True)
class Retention:
    """How the rows of one of a feature's tables are erased and expire."""

    # Whose a row is.
    owner: sa.Column[Any]
    # A row is deleted RETENTION_DAYS after this time. It stays while this is NULL, or if there is no such column.
    idle_since: sa.Column[Any] | None = None
    # A column that may name other people, and what its value becomes without one of them.
    others: tuple[sa.Column[Any], Callable[[Any, str], Any]] | None = None


def expire(
    database: Database,
    days: float,
    before_delete: BeforeDelete | None = None,
    features: Sequence[Retention] = (),
) -> int:
    """Delete all that has had its time. Returns how many turns."""
    now = database.clock.now()
    cutoff = now - days * 86400
    with database.write() as connection:
        # Later than `SignInFlow.sweep`, which can also revoke their tokens.
        discard(connection, attempts, attempts.c.expires_at < now - 86400)
        discard(connection, credentials, credentials.c.used_at < min(cutoff, now - _UNUSED_CREDENTIAL))
        connection.execute(grants.delete().where(grants.c.expires_at < now))
        connection.execute(charges.delete().where(charges.c.at < now - _LONGEST_PERIOD))
        connection.execute(spending.delete().where(spending.c.day < now - _LONGEST_PERIOD))
        for each in features:
            if each.idle_since is not None:
                connection.execute(each.idle_since.table.delete().where(each.idle_since < cutoff))
    return expire_turns(database, days, before_delete)


def expire_turns(
    database: Database, days: float, before_delete: BeforeDelete | None, surfaces: str = ""
) -> int:
    """Those older than `days`, unless still at work, of the surfaces whose names begin so."""
    cutoff = database.clock.now() - days * 86400
    # A turn that has been due all that while belongs to a terminal that was closed.
    idle = turns.c.due_at.is_(None) | (turns.c.due_at < cutoff)
    old = (turns.c.at < cutoff) & idle & turns.c.surface.startswith(surfaces)
    return _delete_turns(database, old, before_delete)


def knows(database: Database, person: str, features: Sequence[Retention] = ()) -> bool:
    owners = (*OWNERS, *(each.owner for each in features))
    theirs = [*(owner == person for owner in owners), _in_summary(person)]
    with database.read() as connection:
        stored = any(connection.scalar(sa.select(sa.exists().where(each))) for each in theirs)
        return stored or bool(_removals_from_others(connection, person, features))


def is_writing(database: Database, person: str) -> bool:
    """Whether a live process awaits the result of a write of theirs."""
    live = (
        (turns.c.requester == person) & (turns.c.state == "running") & (turns.c.due_at > database.clock.now())
    )
    in_flight = sa.exists().where(live, calls.c.turn_id == turns.c.id, calls.c.sent, calls.c.result.is_(None))
    with database.read() as connection:
        return bool(connection.scalar(sa.select(in_flight)))


def erase(
    database: Database,
    person: str,
    before_delete: BeforeDelete | None = None,
    features: Sequence[Retention] = (),
) -> int:
    """Delete all that is stored about a person, but for receipts. Returns how many turns."""
    owned = [each.owner.table.delete().where(each.owner == person) for each in features]
    # Before the turns, since a feature may start turns; and after them, since a turn may have added a row.
    with database.write() as connection:
        for deletion in owned:
            connection.execute(deletion)
    count = _delete_turns(database, turns.c.requester == person, before_delete)
    with database.write() as connection:
        lock_removals(database, connection)
        for deletion in owned:
            connection.execute(deletion)
        discard(connection, attempts, attempts.c.person == person)
        discard(connection, credentials, credentials.c.person == person)
        connection.execute(summaries.delete().where(_in_summary(person)))
        for removal in _removals_from_others(connection, person, features):
            connection.execute(removal)
        remove_results(connection, prompt_texts.c.person == person)
        for owner in _SIMPLY_DELETED:
            connection.execute(owner.table.delete().where(owner == person))
        # The team's budget still counts what they spent.
        for row in connection.execute(
            spending.delete().where(spending.c.person == person).returning(spending)
        ).all():
            totals.spend(row.day, None, Spending(row.tokens, row.dollars)).run(connection)
        usage.anonymize(connection, person)
    return count


def _removals_from_others(
    connection: sa.Connection, person: str, features: Sequence[Retention]
) -> list[sa.Update]:
    """Return the updates that take a person out of other people's rows.

    Their id comes off their edits of others' calls, and their reasons out of the calls that they denied.
    """
    updates = []

    def rewrite(column: sa.Column[Any], where: sa.ColumnElement[bool], change: Callable[[Any], Any]) -> None:
        (key,) = column.table.primary_key
        for id, old in connection.execute(sa.select(key, column).where(where)):
            if (new := change(old)) != old:
                updates.append(column.table.update().where(key == id).values({column: new}))

    def unsigned(call: Call) -> Call:
        edits = (replace(edit, editor="") if edit.editor == person else edit for edit in call.edits)
        return replace(call, edits=tuple(edits))

    editor = f'"editor": "{person}"'
    rewrite(calls.c.call, _holds(calls.c.call, editor), unsigned)
    rewrite(approvals.c.calls, _holds(approvals.c.calls, editor), lambda held: tuple(map(unsigned, held)))
    with_reason = (votes.c.person_id == person) & votes.c.reason.is_not(None)
    cards = connection.scalars(sa.select(approvals.c.calls).join(votes).where(with_reason))
    denied = calls.c.id.in_([call.id for held in cards for call in held]) & calls.c.result.is_not(None)
    rewrite(calls.c.result, denied, lambda end: replace(end, text=end.text.partition(BEFORE_REASON)[0]))
    for column, without in (each.others for each in features if each.others):
        rewrite(column, _holds(column, f'"{person}"'), lambda value: without(value, person))  # noqa: B023
    return updates


def _holds(column: sa.Column[Any], text: str) -> sa.ColumnElement[bool]:
    return sa.cast(column, sa.Text).contains(text, autoescape=True)


def _in_summary(person: str) -> sa.ColumnElement[bool]:
    return summaries.c.people.contains(f" {person} ", autoescape=True)


def _delete_turns(
    database: Database, condition: sa.ColumnElement[bool], before_delete: BeforeDelete | None
) -> int:
    total = 0
    while True:
        with database.read() as connection:
            batch = connection.scalars(sa.select(turns.c.id).where(condition).limit(_BATCH)).all()
        if not batch:
            return total
        with database.write() as connection:
            lock_turns(connection, turns.c.id.in_(batch))
            if before_delete:
                before_delete(connection, batch)
            total += connection.execute(turns.delete().where(turns.c.id.in_(batch))).rowcount
