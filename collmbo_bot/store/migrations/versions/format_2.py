"""Format 2."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("turns", sa.Column("claimable", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_column("feeds", "posted_at")
    op.add_column("turns", sa.Column("attended_at", sa.Double()))
    op.add_column("grants", sa.Column("fingerprint", sa.Text()))
