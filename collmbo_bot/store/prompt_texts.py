"""The texts that prompts have quoted, and the links from posts to the results that quote them.

A result that was made from another, such as its page, is linked to that one's id as if to a post.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import sqlalchemy as sa

from collmbo_bot.core.records import QuotedText, digest_of
from collmbo_bot.core.tools import BUILT_IN, REMOVED
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import ID_PATTERN, calls, prompt_texts, summaries, turns
from collmbo_bot.store.turns import lock_turns
from collmbo_bot.store.writes import Write, insert_sql

_KEEP = insert_sql(
    prompt_texts,
    prompt_texts.c.keys(),
    # NOT EXISTS would let PostgreSQL change the order of the rows.
    "AND (SELECT count(*) FROM prompt_texts WHERE post = :post AND turn_id = :turn_id AND text IS NULL) = 0 "
    "ON CONFLICT (digest) DO NOTHING",
)
_AT_ONCE = 500
# Begins the digest of a link, whose text is the id of the call that quoted its post.
_LINK = "result:"
_IS_CALLING_BUILT_IN = sa.exists().where(
    calls.c.turn_id == turns.c.id,
    calls.c.result.is_(None),
    sa.cast(calls.c.call, sa.Text).contains(f'"identity": "{BUILT_IN.identity}"'),
)


def keep(turn_id: str, texts: Sequence[QuotedText]) -> Write:
    # Turns that run side by side share some. In one order, they cannot deadlock.
    in_order = sorted(texts, key=lambda each: each.digest)
    return Write(prompt_texts, _KEEP, [vars(each) | {"turn_id": turn_id} for each in in_order])


def link_result(
    transaction: Transaction, turn_id: str, call_id: str, posts: Collection[tuple[str, str | None]]
) -> None:
    """Link a result that has just been stored to the posts that it quotes, or remove it if one has changed."""
    if posts and has_changed(transaction, turn_id, {key for key, _ in posts}):
        _blank(transaction, [call_id])
    else:
        links = [QuotedText(_LINK + digest_of(call_id, key), call_id, key, person) for key, person in posts]
        keep(turn_id, links).run(transaction)


def find(connection: sa.Connection, digests: Collection[str]) -> dict[str, str]:
    query = sa.select(prompt_texts.c.digest, prompt_texts.c.text)
    found = (query.where(prompt_texts.c.digest.in_(batch)) for batch in _batches(digests))
    return {row.digest: row.text for each in found for row in connection.execute(each)}


def has_changed(transaction: Transaction, turn_id: str, keys: Collection[str]) -> bool:
    """Whether one of these posts, quotes or results was edited or removed while the turn was at work."""
    tombstones = (prompt_texts.c.turn_id == turn_id) & prompt_texts.c.text.is_(None)
    if any(
        key in keys for key in transaction.scalars(sa.select(prompt_texts.c.post).where(tombstones)).all()
    ):
        return True
    # With this lock, a removal either shows here, or comes later and finds what this transaction stores.
    results = sa.select(calls.c.result).order_by(calls.c.id).with_for_update(read=True)
    return any(
        result and result.text == REMOVED
        for batch in _batches([key for key in keys if ID_PATTERN.fullmatch(key)])
        for result in transaction.scalars(results.where(calls.c.id.in_(batch))).all()
    )


def remove_copies(database: Database, keys: Sequence[str], place: tuple[str, str] | None = None) -> None:
    """Remove the copies, results and summaries that hold a post or a quote that was edited or deleted.

    `keys` are all that it goes by. `place` is a surface and a channel, if a turn elsewhere needs a call to read it.
    """
    copies = prompt_texts.c.post.in_(keys) & prompt_texts.c.text.is_not(None)
    # They may have read it, and have yet to store it. The test of `due_at` is for its index.
    at_work = (turns.c.due_at > 0) & (turns.c.state == "running")
    if place:
        at_work &= (turns.c.surface == place[0]) & ((turns.c.channel == place[1]) | _IS_CALLING_BUILT_IN)
    with database.read() as connection:
        known = sa.exists().where(copies) | sa.exists().where(at_work) | sa.exists().where(_covering(keys))
        if not connection.scalar(sa.select(known)):
            return
    with database.write() as transaction:
        lock_removals(database, transaction)
        for turn_id in lock_turns(transaction, at_work):
            # A lock is not enough: `Lease.write_all` sees the tombstones only if the row has been updated.
            transaction.execute(turns.update().where(turns.c.id == turn_id).values(lease=turns.c.lease))
            for key in keys:
                tombstone = {"digest": digest_of(turn_id, key), "turn_id": turn_id, "post": key}
                database.insert_new(transaction, prompt_texts, tombstone)
        remove_results(transaction, copies)
        transaction.execute(prompt_texts.delete().where(copies))
        transaction.execute(summaries.delete().where(_covering(keys)))


def lock_removals(database: Database, transaction: Transaction) -> None:
    """Take this before any other lock. Two removals that share results and a summary would deadlock."""
    database.lock(transaction, "removals")


def remove_results(transaction: Transaction, posts: sa.ColumnElement[bool]) -> None:
    """Remove the texts of the results that quote the posts which this condition on `prompt_texts` selects.

    With them go the results that were made from them, and the summaries that cover any of these.
    """
    linked = sa.select(prompt_texts.c.text).where(prompt_texts.c.digest.startswith(_LINK))
    removed: set[str] = set()
    conditions = [posts]
    while found := {id for each in conditions for id in transaction.scalars(linked.where(each))} - removed:
        _blank(transaction, found)
        removed |= found
        conditions = [prompt_texts.c.post.in_(batch) for batch in _batches(found)]
    for batch in _batches(removed):
        transaction.execute(summaries.delete().where(_covering(batch)))


def _blank(transaction: Transaction, call_ids: Collection[str]) -> None:
    """Take the texts and files out of these results. Each keeps its outcome, since the call went as it did."""
    for id in sorted(call_ids):
        if result := transaction.scalar(sa.select(calls.c.result).where(calls.c.id == id)):
            left = {"result": replace(result, text=REMOVED), "whole_text": None, "media": None}
            transaction.execute(calls.update().where(calls.c.id == id), left)


def _covering(keys: Sequence[str]) -> sa.ColumnElement[bool]:
    stored = sa.cast(summaries.c.summary, sa.Text)
    return sa.or_(*(stored.contains(f'"{key}"', autoescape=True) for key in keys))


def _batches(keys: Collection[str]) -> list[list[str]]:
    in_order = sorted(keys)
    return [in_order[start : start + _AT_ONCE] for start in range(0, len(in_order), _AT_ONCE)]
