"""The texts that prompts have quoted."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from collmbo_bot.core.records import QuotedText, digest_of
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import prompt_texts, summaries, turns

# The same words in SQLite and PostgreSQL.
_KEEP = sa.text(
    "INSERT INTO prompt_texts (digest, turn_id, post, person, text) SELECT :digest, :turn, :post, :person, :text "
    "WHERE NOT EXISTS (SELECT 1 FROM prompt_texts WHERE post = :post AND turn_id = :turn AND text IS NULL) "
    "ON CONFLICT (digest) DO NOTHING"
).bindparams(sa.bindparam("text", type_=prompt_texts.c.text.type), sa.bindparam("post", type_=sa.Text))
_AT_ONCE = 500


def keep(transaction: Transaction, turn_id: str, texts: Sequence[QuotedText]) -> None:
    if texts:
        # Turns that run side by side share some. In one order, they cannot deadlock.
        in_order = sorted(texts, key=lambda each: each.digest)
        transaction.execute(_KEEP, [vars(each) | {"turn": turn_id} for each in in_order])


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
    """Remove the copies and summaries of a post or a quote that was edited or deleted.

    `keys` are all that it goes by. `place` is a surface and a channel, if no turn elsewhere can have read it.
    """
    copies = prompt_texts.c.post.in_(keys) & prompt_texts.c.text.is_not(None)
    stored = sa.cast(summaries.c.summary, sa.Text)
    covering = sa.or_(*(stored.contains(f'"{key}"', autoescape=True) for key in keys))
    # They may have read it, and have yet to store it. The test of `due_at` is for its index.
    at_work = sa.select(turns.c.id).where(turns.c.due_at > 0, turns.c.state == "running")
    if place:
        at_work = at_work.where(turns.c.surface == place[0], turns.c.channel == place[1])
    with database.read() as connection:
        known = sa.exists().where(copies) | at_work.exists() | sa.exists().where(covering)
        if not connection.scalar(sa.select(known)):
            return
    with database.write() as transaction:
        for turn_id in transaction.scalars(at_work.order_by(turns.c.id).with_for_update()).all():
            for key in keys:
                tombstone = {"digest": digest_of(turn_id, key), "turn_id": turn_id, "post": key}
                database.insert_new(transaction, prompt_texts, tombstone)
        transaction.execute(prompt_texts.delete().where(copies))
        transaction.execute(summaries.delete().where(covering))
