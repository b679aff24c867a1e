"""Stored summaries of conversations."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from collmbo_bot.core.summaries import Summary
from collmbo_bot.store.database import Transaction
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.prompt_texts import has_changed
from collmbo_bot.store.tables import new_id, summaries

_OF_TURNS = sa.select(summaries.c.id, summaries.c.summary).where(
    summaries.c.turn_id.in_(sa.bindparam("turns", expanding=True, type_=sa.Text)),
    # A turn that has moved into private leaves nothing of that to the channel.
    summaries.c.conversation == sa.bindparam("conversation"),
)


@dataclass(frozen=True)
class SummaryStore:
    """The summaries that one turn may use, and those that it makes."""

    lease: Lease
    # The ids of the conversation's other turns.
    other_turns: Collection[str]
    # Who has spoken in the conversation. Erasing any of them deletes the summary.
    people: Collection[str]

    def load(self) -> dict[str, Summary]:
        """Return them by id."""
        turn = self.lease.turn
        if turn.lease == 1 and not self.other_turns:
            return {}
        where = {"turns": [turn.id, *self.other_turns], "conversation": turn.request.conversation}
        rows = self.lease.read(lambda connection: connection.execute(_OF_TURNS, where).all())
        return {row.id: row.summary for row in rows}

    def add(self, summary: Summary) -> None:
        """Store it, unless a post that it may repeat has changed while the turn was at work."""
        turn = self.lease.turn
        row = {"id": new_id(), "turn_id": turn.id, "conversation": turn.request.conversation}
        about = {"summary": summary, "people": f" {' '.join(self.people)} "}

        def work(transaction: Transaction) -> None:
            if not has_changed(transaction, turn.id, summary.posts):
                self.lease.database.insert_new(transaction, summaries, row | about)

        self.lease.write(work, repeatable=True)

    def discard(self, ids: Collection[str]) -> None:
        deletion = summaries.delete().where(summaries.c.id.in_(ids))
        self.lease.write(lambda transaction: transaction.execute(deletion), repeatable=True)
