"""Who has an account where. The secrets themselves are in `sealed`, under each row's `name`."""

import sqlalchemy as sa

from collmbo_bot.store.tables import metadata

credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("identity", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    # New at each sign-in, and empty once the server no longer honours it.
    sa.Column("session", sa.Text, nullable=False),
    # New at each change, so that a writer can tell that it is late.
    sa.Column("revision", sa.Text, nullable=False),
    # Until then, one process has the sole right to use the refresh token.
    sa.Column("claimed_until", sa.Double, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False),
)

# Sign-ins that have begun.
attempts = sa.Table(
    "attempts",
    metadata,
    # Made from a hash of OAuth's `state`.
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("answered", sa.Boolean, nullable=False),
    sa.Column("guesses", sa.Integer, nullable=False),
    sa.Index("ix_attempts_person", "person"),
)
