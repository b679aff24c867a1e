"""What schedules and feeds share: they add turns in the transaction that moves them on."""

from dataclasses import fields
from typing import Any, TypeVar

import sqlalchemy as sa

from collmbo_bot.core.schedules import Feed, Schedule
from collmbo_bot.core.turns import Request
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.turns import TurnQueue

T = TypeVar("T", Schedule, Feed)


class UnattendedQueue(TurnQueue):
    def enqueue(self, transaction: Transaction, request: Request) -> bool:
        """Returns whether its key was new."""
        return self._insert(transaction, request, "queued") is not None


def value_of(kind: type[T], row: sa.Row[Any]) -> T:
    return kind(**{field.name: getattr(row, field.name) for field in fields(kind)})
