"""The tables that say what happened and what it cost."""

import sqlalchemy as sa

from collmbo_bot.store.tables import Stored, metadata


def _turn_id(*, key: bool) -> sa.Column[str]:
    link = sa.ForeignKey("turns.id", ondelete="CASCADE")
    return sa.Column("turn_id", sa.Text, link, nullable=False, primary_key=key, index=not key)


# Each text goes with the first turn that quoted it. The next one that quotes it then stores it again.
prompt_texts = sa.Table(
    "prompt_texts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    _turn_id(key=False),
    sa.Column("post", sa.Text, index=True),
    sa.Column("person", sa.Text),
    # NULL marks a post that changed while this turn was at work, and which it must therefore not store.
    sa.Column("text", Stored(str)),
)

feedback = sa.Table(
    "feedback",
    metadata,
    _turn_id(key=True),
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("good", sa.Boolean, nullable=False),
    sa.Column("comment", Stored(str)),
)

# It holds no words, and never expires.
usage_totals = sa.Table(
    "usage_totals",
    metadata,
    # As 2027-01-06, in the policy's time zone.
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("turns", sa.BigInteger, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Double, nullable=False),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("failed_calls", sa.BigInteger, nullable=False),
    sa.Column("good", sa.BigInteger, nullable=False),
    sa.Column("bad", sa.BigInteger, nullable=False),
)
