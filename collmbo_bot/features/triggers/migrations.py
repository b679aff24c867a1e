"""The steps that make the table of triggers."""

from typing import TYPE_CHECKING

import sqlalchemy as sa

if TYPE_CHECKING:
    from alembic.operations import Operations


def create_table(op: "Operations") -> None:
    op.create_table(
        "triggers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("place", sa.JSON, nullable=False),
        sa.Column("task", sa.JSON, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("source", sa.JSON, nullable=False),
        sa.Column("private_to", sa.JSON),
        sa.Column("paused", sa.Text, nullable=False),
        sa.Column("idle_since", sa.Double),
        sa.Column("topic", sa.Text, nullable=False, index=True),
        sa.Column("firings", sa.JSON, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("last_ended", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("last_event_id", sa.Text, nullable=False),
        sa.Column("was_true", sa.Boolean, nullable=False),
        sa.Column("misses", sa.Integer, nullable=False),
    )
