"""Named values that all processes share, with which one of them can be the first to notice a change."""

import sqlalchemy as sa

from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import shared_values


def swap_value(database: Database, transaction: Transaction, name: str, value: str) -> str | None:
    """Store the value, and return the one before it. Others who swap this one wait for the transaction."""
    database.lock(transaction, name)
    before: str | None = transaction.scalar(
        sa.select(shared_values.c.value).where(shared_values.c.name == name)
    )
    if before != value:
        transaction.execute(shared_values.delete().where(shared_values.c.name == name))
        transaction.execute(shared_values.insert(), {"name": name, "value": value})
    return before
