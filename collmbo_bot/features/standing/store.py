"""The column type in which a standing instruction keeps why it is paused."""

import json

import sqlalchemy as sa

from collmbo_bot.locales.phrases import from_json, packed


class PauseReason(sa.TypeDecorator[str]):
    """Why something is paused, with its wording, as JSON. Empty if it is not. Format 1 stored plain English."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and json.dumps([value, packed(value)])

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return from_json(json.loads(value)) if value and value.startswith('["') else value
