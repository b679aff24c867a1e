"""What the stores of all kinds of standing instruction share: listing, pausing, resuming and deleting."""

import json
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from collmbo_bot.features.standing.instruction import Instruction, PostTarget
from collmbo_bot.locales.phrases import from_json, packed, phrase
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import Stored, metadata, value_of
from collmbo_bot.store.turns import TurnQueue

T = TypeVar("T", bound=Instruction)

# So many failed runs in a row pause an instruction.
FAILURES_TO_PAUSE = 3


class PauseReason(sa.TypeDecorator[str]):
    """Why something is paused, with its wording, as JSON. Empty if it is not. Format 1 stored plain English."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and json.dumps([value, packed(value)])

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return from_json(json.loads(value)) if value and value.startswith('["') else value


def instruction_table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    """Declare a table with the columns that every kind has, and these."""
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("place", Stored(PostTarget), nullable=False),
        sa.Column("paused", PauseReason, nullable=False),
        # Since when it has been paused or over.
        sa.Column("idle_since", sa.Double),
        *columns,
    )


class InstructionStore(ABC, Generic[T]):
    """Keeps the instructions of one kind, in an `instruction_table`."""

    kind: type[T]
    table: sa.Table

    def __init__(self, database: Database, surface: str) -> None:
        self._database, self._surface, self.clock = database, surface, database.clock
        self._queue = TurnQueue(database, surface)

    def get(self, id: str) -> T | None:
        return next(iter(self._where(self.table.c.id == id)), None)

    def of(self, owner: str | None) -> list[T]:
        """Return one person's that are not over, or everyone's, given None."""
        return self._where(self._standing(owner))

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            connection.execute(self.table.delete().where(self.table.c.id == id))

    def resume(self, instruction: T) -> None:
        """Let it go on, if it is paused."""
        paused = self._change(instruction.id).where(self.table.c.paused != "")
        with self._database.write() as connection:
            connection.execute(paused.values(paused="", idle_since=None, **self._fresh_start(instruction)))

    def tell_owner(self, instruction: T, text: str) -> None:
        with self._database.write() as connection:
            self._queue.enqueue(connection, instruction.to_owner(text))

    @abstractmethod
    def _fresh_start(self, instruction: T) -> dict[str, object]:
        """Return the values of the kind's own columns with which it goes on after a pause."""

    def _insert(self, connection: Transaction, instruction: T, most: int, **others: object) -> bool:
        """Return False, and store nothing, if its owner has `most` already. The caller holds the kind's lock."""
        theirs = sa.select(sa.func.count()).where(self._standing(instruction.owner))
        if room := connection.execute(theirs).scalar_one() < most:
            self._database.insert_new(connection, self.table, vars(instruction) | others)
        return room

    def _pause(self, connection: Transaction, row: sa.Row[Any], why: str, **others: object) -> None:
        """Pause it, and queue the word to its owner."""
        paused = value_of(self.kind, row)
        connection.execute(self._change(row.id).values(paused=why, idle_since=self.clock.now(), **others))
        text = phrase(
            "I have paused {subject}. {why} You can resume or cancel it on my Home tab.",
            subject=paused.subject,
            why=why,
        )
        self._queue.enqueue(connection, paused.to_owner(text))

    def _locked(self, connection: Transaction, id: str) -> sa.Row[Any] | None:
        """Return its row, locked, unless it is paused or gone."""
        query = self.table.select().where(self.table.c.id == id, self.table.c.paused == "")
        return connection.execute(query.with_for_update()).first()

    def _standing(self, owner: str | None) -> sa.ColumnElement[bool]:
        not_over = self.table.c.idle_since.is_(None) | (self.table.c.paused != "")
        return not_over if owner is None else not_over & (self.table.c.owner == owner)

    def _where(self, condition: sa.ColumnElement[bool]) -> list[T]:
        with self._database.read() as connection:
            rows = connection.execute(self.table.select().where(condition).order_by(self.table.c.id))
            return [value_of(self.kind, row) for row in rows]

    def _change(self, id: str) -> sa.Update:
        return self.table.update().where(self.table.c.id == id)
