"""Format 2."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("turns", sa.Column("claimable", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_column("feeds", "posted_at")
    op.add_column("turns", sa.Column("attended_at", sa.Double()))
    op.add_column("grants", sa.Column("fingerprint", sa.Text()))
    op.add_column("turns", sa.Column("cause", sa.JSON()))
    op.add_column("turns", sa.Column("resumed_leg", sa.Integer()))
    op.add_column("votes", sa.Column("reason", sa.JSON()))
    op.create_table(
        "announcements",
        sa.Column("approval_id", sa.Text(), primary_key=True),
        sa.Column("place", sa.JSON(), nullable=False),
        sa.Column("messages", sa.JSON(), nullable=False),
        sa.Column("shown", sa.Text(), nullable=False),
        sa.Column("remind_at", sa.Double()),
        sa.Column("claim", sa.Text(), nullable=False),
        sa.Column("claimed_until", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["approval_id"], ["approvals.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "summaries",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("turn_id", sa.Text(), nullable=False, index=True),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("people", sa.Text(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
    )
    _add_usage_tables()
    _move_flags_out_of_origins()


def _add_usage_tables() -> None:
    op.add_column("rounds", sa.Column("record", sa.JSON()))
    op.create_table(
        "prompt_texts",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("turn_id", sa.Text(), nullable=False, index=True),
        sa.Column("post", sa.Text(), index=True),
        sa.Column("person", sa.Text()),
        sa.Column("text", sa.JSON()),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "feedback",
        sa.Column("turn_id", sa.Text(), primary_key=True),
        sa.Column("person", sa.Text(), primary_key=True),
        sa.Column("good", sa.Boolean(), nullable=False),
        sa.Column("comment", sa.JSON()),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
    )
    keys = ("day", "person", "channel", "model", "tool")
    counts = (
        "turns",
        "input_tokens",
        "cached_tokens",
        "output_tokens",
        "calls",
        "failed_calls",
        "good",
        "bad",
    )
    op.create_table(
        "usage_totals",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in keys),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in counts),
        sa.Column("dollars", sa.Double(), nullable=False),
    )


_FLAGS = ("refused", "resumed", "run", "bulletin", "sharing")


def _move_flags_out_of_origins() -> None:
    """Format 1 kept a turn's cause, and a quick Retry, as keys of its origin."""
    connection = op.get_bind()
    json_columns = (sa.column("origin", sa.JSON), sa.column("cause", sa.JSON))
    turns = sa.table("turns", sa.column("id"), sa.column("state"), sa.column("resumed_leg"), *json_columns)
    unfinished = sa.select(turns.c.id, turns.c.origin).where(turns.c.state != "done")
    for turn_id, origin in connection.execute(unfinished).all():
        cause = _cause_in(origin)
        values = {
            "cause": cause,
            "origin": {} if cause["kind"] == "post" else _without_flags(origin),
            # A run has no Retry: its flag was copied from the turn that set it up.
            "resumed_leg": origin.get("resumed") if cause["kind"] == "message" else None,
        }
        connection.execute(turns.update().where(turns.c.id == turn_id).values(values))
    for name in ("schedules", "feeds"):
        table = sa.table(name, sa.column("id"), sa.column("place", sa.JSON))
        for row_id, place in connection.execute(table.select()).all():
            place["source"]["origin"] = _without_flags(place["source"]["origin"])
            connection.execute(table.update().where(table.c.id == row_id).values(place=place))


def _cause_in(origin: dict[str, Any]) -> dict[str, Any]:
    if run := origin.get("run"):
        same = {name: run[name] for name in ("title", "dm", "channel")}
        return {"kind": "scheduled", "feature": "schedule", "id": run["schedule"], **same}
    if post := origin.get("bulletin"):
        return {"kind": "post", "text": post["text"], "wording": post.get("wording")}
    if origin.get("sharing"):
        answer = origin["message"]
        return {"kind": "post", "text": answer["markup"], "thread": answer["thread"], "shared": True}
    return {"kind": "message", "refused": "refused" in origin}


def _without_flags(origin: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in origin.items() if name not in _FLAGS}
