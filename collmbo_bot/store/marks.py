"""Named values that all processes share, with which one of them can be the first to notice a change."""

import sqlalchemy as sa

from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import marks


def swap_mark(database: Database, transaction: Transaction, name: str, value: str) -> str | None:
    """Store the value, and return the one before it. Others who swap this mark wait for the transaction."""
    database.lock(transaction, name)
    before: str | None = transaction.scalar(sa.select(marks.c.value).where(marks.c.name == name))
    if before != value:
        transaction.execute(marks.delete().where(marks.c.name == name))
        transaction.execute(marks.insert(), {"name": name, "value": value})
    return before
