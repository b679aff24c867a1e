"""The rows of the receipt chain. What they mean is guard.receipts' affair."""

import json
from collections.abc import Collection, Iterator, Mapping

import sqlalchemy as sa

from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import receipt_people, receipts, shared_values

_PAGE = 200

_is_end = shared_values.c.name == "receipts"
# As text, so that a damaged value can be read at all.
_END = sa.select(sa.cast(shared_values.c.value, sa.Text)).where(_is_end)
_LOCK_END = _END.with_for_update()
_MOVE_END = shared_values.update().where(_is_end)
_FIND = sa.select(receipts.c.line).where(receipts.c.id == sa.bindparam("id"))
_ADD, _ADD_PEOPLE = receipts.insert(), receipt_people.insert()
_LINES = sa.select(receipts.c.number, receipts.c.line)


class ReceiptRows:
    """Reads and writes the chain's rows.

    The end of the chain is kept apart from the receipts, so that deleting the last ones leaves a gap.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, transaction: Transaction, end: str) -> None:
        """Does nothing if the chain has begun, even if its end has gone missing."""
        if not transaction.scalar(sa.select(sa.exists().select_from(receipts))):
            self._database.insert_new(transaction, shared_values, {"name": "receipts", "value": end})

    def lock_end(self, transaction: Transaction) -> str:
        """Other writers of the chain, in every process, wait until this transaction is over."""
        return _line(transaction.scalar(_LOCK_END))

    def read_end(self, transaction: Transaction) -> str:
        return _line(transaction.scalar(_END))

    def find(self, transaction: Transaction, entry_id: str) -> str | None:
        line: str | None = transaction.scalar(_FIND, {"id": entry_id})
        return line

    def add(
        self, transaction: Transaction, number: int, entry_id: str, line: str, people: Collection[str]
    ) -> None:
        transaction.execute(_ADD, {"number": number, "id": entry_id, "line": line})
        if people:
            transaction.execute(_ADD_PEOPLE, [{"person": person, "number": number} for person in people])

    def move_end(self, transaction: Transaction, end: str) -> None:
        transaction.execute(_MOVE_END, {"value": end})

    def some_of(self, transaction: Transaction, person: str) -> dict[int, str]:
        """Few enough that no live turn waits long behind their rewriting."""
        return {row.number: row.line for row in transaction.execute(_latest(person).limit(_PAGE))}

    def rewrite_without(self, transaction: Transaction, person: str, lines: Mapping[int, str]) -> None:
        rows = [{"which": number, "line": line} for number, line in lines.items()]
        transaction.execute(receipts.update().where(receipts.c.number == sa.bindparam("which")), rows)
        theirs = (receipt_people.c.person == person) & receipt_people.c.number.in_(lines)
        transaction.execute(receipt_people.delete().where(theirs))

    def latest(self, count: int, person: str | None) -> list[str]:
        with self._database.read() as connection:
            return [line for _, line in connection.execute(_latest(person).limit(count))]

    def end(self) -> tuple[str, int]:
        """The end, and the highest number that was stored at that same instant."""
        highest = sa.select(sa.func.max(receipts.c.number)).scalar_subquery()
        with self._database.read() as connection:
            end, last = connection.execute(sa.select(_END.scalar_subquery(), highest)).one()
            return _line(end), last or 0

    def lines(self, last: int) -> Iterator[str]:
        """Oldest first, a page at a time: no transaction stays open while the reader dawdles."""
        after = 0
        while True:
            page = _LINES.where(receipts.c.number.between(after + 1, last)).order_by(receipts.c.number)
            with self._database.read() as connection:
                rows = connection.execute(page.limit(_PAGE)).all()
            if not rows:
                return
            yield from (line for _, line in rows)
            after = rows[-1].number


def _line(stored: str | None) -> str:
    """Empty if it is missing or no JSON."""
    try:
        return str(json.loads(stored or ""))
    except ValueError:
        return ""


def _latest(person: str | None) -> sa.Select[int, str]:
    if person is None:
        return _LINES.order_by(receipts.c.number.desc())
    theirs = _LINES.join(receipt_people, receipt_people.c.number == receipts.c.number)
    return theirs.where(receipt_people.c.person == person).order_by(receipt_people.c.number.desc())
