"""Running totals: what calls have taken from limits, and what the model has cost each day."""

from collections.abc import Collection
from decimal import Decimal

import sqlalchemy as sa

from collmbo_bot.core.controls import Spending
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.tables import charges, spending
from collmbo_bot.store.writes import Write, insert_sql

_TAKEN = sa.select(charges.c.amount).where(
    charges.c.counter == sa.bindparam("counter"),
    charges.c.person == sa.bindparam("person"),
    charges.c.at >= sa.bindparam("since"),
    charges.c.call_id.not_in(sa.bindparam("calls", expanding=True)),
)
_SPEND = insert_sql(
    spending,
    spending.c.keys(),
    "ON CONFLICT (day, person) DO UPDATE "
    "SET tokens = spending.tokens + excluded.tokens, dollars = spending.dollars + excluded.dollars",
)


def taken(
    transaction: Transaction, counter: str, person: str | None, since: float, *, besides: Collection[str]
) -> list[Decimal]:
    """The amounts that calls other than `besides` have taken."""
    where = {"counter": counter, "person": person or "", "since": since, "calls": list(besides)}
    return [Decimal(amount) for amount in transaction.scalars(_TAKEN, where)]


def charge(
    transaction: Transaction, call_id: str, counter: str, person: str | None, amount: Decimal, at: float
) -> None:
    transaction.execute(charges.delete().filter_by(call_id=call_id, counter=counter))
    row = {"call_id": call_id, "counter": counter, "person": person or "", "at": at, "amount": str(amount)}
    transaction.execute(charges.insert(), row)


def refund(transaction: Transaction, call_id: str) -> None:
    transaction.execute(charges.delete().where(charges.c.call_id == call_id))


def spend(day: float, person: str | None, amount: Spending) -> Write:
    return Write(spending, _SPEND, [{"day": day, "person": person or ""} | vars(amount)])


def spent(transaction: Transaction, day: float, person: str | None = None) -> Spending:
    """By one person, or by everyone."""
    query = sa.select(sa.func.sum(spending.c.tokens), sa.func.sum(spending.c.dollars)).where(
        spending.c.day == day
    )
    tokens, dollars = transaction.execute(
        query if person is None else query.where(spending.c.person == person)
    ).one()
    return Spending(int(tokens or 0), dollars or 0.0)
