"""Look-ups across one person's private conversations."""

import sqlalchemy as sa

from collmbo_bot.core.turns import Request
from collmbo_bot.store.database import Database
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.tables import rounds, turns


def moved_answer(database: Database, turn_id: str, person: str) -> tuple[str, str] | None:
    """The last words of this person's turn in a private thread, and the conversation that the thread left."""
    first = turns.alias("first")
    same_thread = (first.c.surface == turns.c.surface) & (first.c.conversation == turns.c.conversation)
    query = (
        sa.select(rounds.c.message, first.c.moved_from)
        .join_from(rounds, turns, turns.c.id == rounds.c.turn_id)
        .join(first, same_thread)
        .where(turns.c.id == turn_id, turns.c.requester == person, first.c.moved_from.is_not(None))
        .order_by(rounds.c.number.desc())
        .limit(1)
    )
    with database.read() as connection:
        row = connection.execute(query).first()
    return (row.message.text, row.moved_from) if row and not row.message.requests else None


def waiting_nearby(lease: Lease, surface: str, request: Request) -> list[tuple[str, float]]:
    """The conversation and time of the person's earlier turns that wait one level above or below this one.

    The threads of a conversation are named after it: "NAME:thread".
    """
    parent, in_thread, _ = request.conversation.partition(":")
    below = turns.c.conversation.startswith(f"{parent}:", autoescape=True)
    query = sa.select(turns.c.conversation, turns.c.at).where(
        turns.c.surface == surface,
        # Redundant, but it has an index, and few turns are due at any time.
        turns.c.due_at > 0,
        # A card is on show a moment before its turn has parked.
        turns.c.state.in_(("parked", "running")),
        turns.c.requester == request.requester,
        turns.c.at < request.at,
        turns.c.conversation == parent if in_thread else below,
    )
    return lease.read(lambda connection: [(name, at) for name, at in connection.execute(query)])


def has_written_outside(lease: Lease) -> bool:
    """Whether the asker of a turn in a private thread has since written above it, or in the thread that it left."""
    request, own = lease.turn.request, turns.alias("own")
    parent, in_thread, _ = request.conversation.partition(":")
    newer = sa.exists().where(
        own.c.id == lease.turn.id,
        turns.c.surface == own.c.surface,
        turns.c.conversation.in_([sa.literal(parent), own.c.moved_from]),
        turns.c.requester == request.requester,
        # A click on its card or on Retry is newer word than what came before it.
        turns.c.at > (request.attended_at or request.at),
    )
    return bool(in_thread and lease.read(lambda connection: connection.scalar(sa.select(newer))))
