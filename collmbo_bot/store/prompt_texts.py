"""The texts that prompts have quoted, and the links from posts to the results that quote them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import sqlalchemy as sa

from collmbo_bot.core.records import QuotedText, digest_of
from collmbo_bot.core.tools import Outcome
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import calls, prompt_texts, summaries, turns

READ_AGAIN = "Left out, since messages may have changed. Read it again if you need it."

# The same words in SQLite and PostgreSQL.
_KEEP = sa.text(
    "INSERT INTO prompt_texts (digest, turn_id, post, person, text) SELECT :digest, :turn, :post, :person, :text "
    "WHERE NOT EXISTS (SELECT 1 FROM prompt_texts WHERE post = :post AND turn_id = :turn AND text IS NULL) "
    "ON CONFLICT (digest) DO NOTHING"
).bindparams(sa.bindparam("text", type_=prompt_texts.c.text.type), sa.bindparam("post", type_=sa.Text))
_AT_ONCE = 500
# Begins the digest of a link, whose text is the id of the call that quoted its post.
_LINK = "result:"


def keep(transaction: Transaction, turn_id: str, texts: Sequence[QuotedText]) -> None:
    if texts:
        # Turns that run side by side share some. In one order, they cannot deadlock.
        in_order = sorted(texts, key=lambda each: each.digest)
        transaction.execute(_KEEP, [vars(each) | {"turn": turn_id} for each in in_order])


def link_result(
    transaction: Transaction, turn_id: str, call_id: str, posts: Collection[tuple[str, str | None]]
) -> None:
    """Link a result that has just been stored to the posts that it quotes, or remove it if one has changed."""
    if posts and {key for key, _ in posts}.intersection(changed_posts(transaction, turn_id)):
        _remove_result(transaction, turn_id, call_id)
    else:
        links = [QuotedText(_LINK + digest_of(call_id, key), call_id, key, person) for key, person in posts]
        keep(transaction, turn_id, links)


def find(connection: sa.Connection, digests: Collection[str]) -> dict[str, str]:
    wanted, query = list(digests), sa.select(prompt_texts.c.digest, prompt_texts.c.text)
    batches = (wanted[start : start + _AT_ONCE] for start in range(0, len(wanted), _AT_ONCE))
    rows = (
        row for batch in batches for row in connection.execute(query.where(prompt_texts.c.digest.in_(batch)))
    )
    return {row.digest: row.text for row in rows}


def changed_posts(connection: sa.Connection, turn_id: str) -> Sequence[str]:
    """Return the keys of the posts and quotes that were edited or deleted while the turn was at work."""
    tombstones = (prompt_texts.c.turn_id == turn_id) & prompt_texts.c.text.is_(None)
    return connection.scalars(sa.select(prompt_texts.c.post).where(tombstones)).all()


def remove_copies(database: Database, keys: Sequence[str], place: tuple[str, str] | None = None) -> None:
    """Remove the copies, results and summaries that hold a post or a quote that was edited or deleted.

    `keys` are all that it goes by. `place` is a surface and a channel, if a turn elsewhere needs a call to read it.
    """
    copies = prompt_texts.c.post.in_(keys) & prompt_texts.c.text.is_not(None)
    stored = sa.cast(summaries.c.summary, sa.Text)
    covering = sa.or_(*(stored.contains(f'"{key}"', autoescape=True) for key in keys))
    # They may have read it, and have yet to store it. The test of `due_at` is for its index.
    at_work = sa.select(turns.c.id).where(turns.c.due_at > 0, turns.c.state == "running")
    if place:
        calling = sa.exists().where(calls.c.turn_id == turns.c.id, calls.c.result.is_(None))
        at_work = at_work.where(turns.c.surface == place[0], (turns.c.channel == place[1]) | calling)
    with database.read() as connection:
        known = sa.exists().where(copies) | at_work.exists() | sa.exists().where(covering)
        if not connection.scalar(sa.select(known)):
            return
    with database.write() as transaction:
        for turn_id in transaction.scalars(at_work.order_by(turns.c.id).with_for_update()).all():
            for key in keys:
                tombstone = {"digest": digest_of(turn_id, key), "turn_id": turn_id, "post": key}
                database.insert_new(transaction, prompt_texts, tombstone)
        remove_results(transaction, copies)
        transaction.execute(prompt_texts.delete().where(copies))
        transaction.execute(summaries.delete().where(covering))


def remove_results(transaction: Transaction, posts: sa.ColumnElement[bool]) -> None:
    """Remove the texts of the results that quote the posts which this condition on `prompt_texts` selects."""
    links = sa.select(prompt_texts.c.turn_id, prompt_texts.c.text).where(
        posts, prompt_texts.c.digest.startswith(_LINK)
    )
    for turn_id, call_id in sorted({tuple(row) for row in transaction.execute(links)}):
        _remove_result(transaction, turn_id, call_id)


def _remove_result(transaction: Transaction, turn_id: str, call_id: str) -> None:
    """With it go the results of the reads that took its id, such as its pages, and the conversation's summaries."""
    own = turns.alias("own")
    nearby = sa.select(turns.c.id).where(
        own.c.id == turn_id, turns.c.surface == own.c.surface, turns.c.conversation == own.c.conversation
    )
    reads = sa.select(calls.c.id, calls.c.call, calls.c.result).where(
        calls.c.turn_id.in_(nearby), ~calls.c.sent, calls.c.result.is_not(None)
    )
    holding = {call_id}
    for id, call, result in transaction.execute(reads.order_by(calls.c.turn_id, calls.c.round)).all():
        if id == call_id or (result.is_answer and any(each in str(call.arguments) for each in holding)):
            holding.add(id)
            if result.text != READ_AGAIN:
                # The new outcome also voids a summary that a turn is making just now.
                left = replace(result, outcome=Outcome.FAILED, text=READ_AGAIN)
                transaction.execute(
                    calls.update().where(calls.c.id == id), {"result": left, "whole_text": None}
                )
                transaction.execute(summaries.delete().where(summaries.c.turn_id.in_(nearby)))
