"""The guard's tables."""

import sqlalchemy as sa

from collmbo_bot.store.tables import metadata

grants = sa.Table(
    "grants",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("server", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("person", sa.Text, nullable=False),
    # Empty for a grant that holds everywhere.
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double),
    sa.Column("fingerprint", sa.Text),
    sa.Index("ix_grants_tool", "identity", "tool", "conversation", "person", unique=True),
)

# What calls have taken from running limits.
charges = sa.Table(
    "charges",
    metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("counter", sa.Text, primary_key=True),
    # Empty for a counter that everyone shares.
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    # Decimal text, since SQLite would add up numbers as floats.
    sa.Column("amount", sa.Text, nullable=False),
    sa.Index("ix_charges_counter", "counter", "person", "at"),
)

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("day", sa.Double, primary_key=True),
    # Empty for apps, and for people who have been erased.
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Double, nullable=False),
)
