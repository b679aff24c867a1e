"""The tables of schedules and feeds."""

import json
from dataclasses import fields
from typing import Any, TypeVar

import sqlalchemy as sa

from collmbo_bot.core.schedules import Feed, PostTarget, Schedule
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import from_json, packed
from collmbo_bot.store.tables import Stored, metadata

T = TypeVar("T", Schedule, Feed)


class _Reason(sa.TypeDecorator[str]):
    """Why something is paused, with its wording, as JSON. Empty if it is not. Format 1 stored plain English."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and json.dumps([value, packed(value)])

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return from_json(json.loads(value)) if value and value.startswith('["') else value


schedules = sa.Table(
    "schedules",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("place", Stored(PostTarget), nullable=False),
    sa.Column("task", Stored(str), nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("cron", sa.Text),
    sa.Column("next_at", sa.Double, index=True),
    sa.Column("paused", _Reason, nullable=False),
    sa.Column("runs", Stored(tuple[float, ...]), nullable=False),
    # The key of the last run's turn, and whether its outcome is still to come.
    sa.Column("run_key", sa.Text),
    sa.Column("running", sa.Boolean, nullable=False, index=True),
    sa.Column("failures", sa.Integer, nullable=False),
    # How often a one-off has booked itself again.
    sa.Column("looks", sa.Integer, nullable=False),
    # Since when it has been paused or over.
    sa.Column("idle_since", sa.Double),
)

feeds = sa.Table(
    "feeds",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("place", Stored(PostTarget), nullable=False),
    sa.Column("server", Stored(Server), nullable=False),
    sa.Column("types", Stored(tuple[str, ...]), nullable=False),
    sa.Column("last_event_id", sa.Text, nullable=False),
    sa.Column("paused", _Reason, nullable=False),
    sa.Column("idle_since", sa.Double),
    # The claim that reads it, and when another may take over.
    sa.Column("holder", sa.Text),
    sa.Column("held_until", sa.Double, nullable=False),
    # How many posts it has made since `hour_began`.
    sa.Column("hour_began", sa.Double, nullable=False),
    sa.Column("posts", sa.Integer, nullable=False),
)


def value_of(kind: type[T], row: sa.Row[Any]) -> T:
    return kind(**{field.name: getattr(row, field.name) for field in fields(kind)})
