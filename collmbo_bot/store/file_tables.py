"""The table of attached files."""

import sqlalchemy as sa

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.store.tables import Stored, metadata

files = sa.Table(
    "files",
    metadata,
    sa.Column("conversation", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    # The turn that fetched it. The file is forgotten with that turn.
    sa.Column("turn_id", sa.Text, sa.ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("owner", sa.Text),
    sa.Column("reading", Stored(FileContent), nullable=False),
    # The bulk comes last, so that SQLite reads the columns above without walking through it.
    # `text` is UTF-8, and null where that would only repeat `content`.
    sa.Column("text", sa.LargeBinary),
    sa.Column("content", sa.LargeBinary),
)
