"""Stored notes, and the stored answers that a search looks through."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING

import sqlalchemy as sa

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Server
from collmbo_bot.features.memory.note import KEY_PREFIX, MAX_NOTES, Note, Scope
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.database import Database
from collmbo_bot.store.prompt_texts import remove_copies
from collmbo_bot.store.retention import Retention
from collmbo_bot.store.tables import metadata, rounds, turns

if TYPE_CHECKING:
    from alembic.operations import Operations

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("owner", sa.Text, nullable=False, index=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("saved_at", sa.Double, nullable=False),
    sa.Column("outside", sa.Boolean, nullable=False),
    sa.Column("editor", sa.Text),
)
RETENTION = [Retention(owner=notes.c.author), Retention(owner=notes.c.editor)]

_ALL = sa.select(*(notes.c[each.name] for each in fields(Note))).order_by(notes.c.saved_at, notes.c.id)
_OWNED = _ALL.where(notes.c.owner.in_(sa.bindparam("owners", expanding=True)))
_FULL: dict[Scope, str] = {
    "person": phrase("Your notes are full"),
    "channel": phrase("This channel's notes are full"),
    "workspace": phrase("The workspace's notes are full"),
}


def create_table(op: "Operations") -> None:
    op.create_table(
        "notes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("saved_at", sa.Double, nullable=False),
        sa.Column("outside", sa.Boolean, nullable=False),
        sa.Column("editor", sa.Text),
    )


MIGRATIONS = [create_table]


class NoteStore:
    def __init__(self, database: Callable[[], Database]) -> None:
        # A command that only lists the tools opens no database.
        self._database = database

    def owned_by(self, owners: Collection[str]) -> list[Note]:
        """Return their notes, oldest first."""
        with self._database().read() as connection:
            return [Note(*row) for row in connection.execute(_OWNED, {"owners": list(owners)})]

    def find(self, note_id: str) -> Note | None:
        with self._database().read() as connection:
            row = connection.execute(_ALL.where(notes.c.id == note_id)).first()
        return Note(*row) if row else None

    def has_channel_notes(self) -> bool:
        with self._database().read() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(notes.c.scope == "channel"))))

    def require_room(self, scope: Scope, owner: str) -> None:
        """Raise NotAllowed if the owner has as many notes as one may."""
        _require_room(scope, len(self.owned_by([owner])))

    def add(self, scope: Scope, owner: str, text: str, author: str, *, outside: bool) -> str:
        """Save a note, unless the owner has one with this text. Returns its id. Raises NotAllowed if full."""
        database = self._database()
        with database.write() as connection:
            database.lock(connection, f"notes {owner}")
            held = connection.execute(_OWNED, {"owners": [owner]}).all()
            if same := next((row for row in held if row.text == text), None):
                return str(same.id)
            _require_room(scope, len(held))
            note = Note(secrets.token_hex(5), scope, owner, text, author, database.clock.now(), outside)
            connection.execute(notes.insert(), asdict(note))
        return note.id

    def edit(self, note_id: str, text: str, editor: str) -> None:
        changed = (notes.c.id == note_id) & (notes.c.text != text)
        with self._database().write() as connection:
            edited = connection.execute(
                notes.update().where(changed).values(text=text, editor=editor)
            ).rowcount
        if edited:
            remove_copies(self._database(), [KEY_PREFIX + note_id])

    def delete(self, note_id: str) -> None:
        with self._database().write() as connection:
            connection.execute(notes.delete().where(notes.c.id == note_id))
        remove_copies(self._database(), [KEY_PREFIX + note_id])


def _require_room(scope: Scope, count: int) -> None:
    if count >= MAX_NOTES:
        raise NotAllowed(
            phrase(
                "{full}: the limit is {most}. Have me forget one first.", full=_FULL[scope], most=MAX_NOTES
            )
        )


@dataclass
class EarlierTurn:
    """A finished turn, with what the bot said in it. The store does not keep the person's message."""

    key: str
    at: float
    # Where the message was written, and where it was answered. They differ if the turn moved into a DM.
    asked_in: str
    conversation: str
    answer: str = ""
    # Whose private data the answer may quote.
    sources: set[Server] = field(default_factory=set)

    @property
    def channel(self) -> str:
        return self.conversation.partition(":")[0]


def earlier_turns(database: Database, person: str, most: int) -> list[EarlierTurn]:
    """Return the person's latest finished turns, newest first."""
    columns = turns.c.id, turns.c.key, turns.c.at, turns.c.moved_from, turns.c.conversation
    theirs = sa.select(*columns).where(turns.c.requester == person, turns.c.state == "done")
    latest = theirs.order_by(turns.c.at.desc()).limit(most).subquery()
    query = sa.select(latest, rounds.c.message).join_from(latest, rounds, latest.c.id == rounds.c.turn_id)
    found: dict[str, EarlierTurn] = {}
    with database.read() as connection:
        for row in connection.execute(query.order_by(latest.c.at.desc(), rounds.c.number)):
            new = EarlierTurn(row.key, row.at, row.moved_from or row.conversation, row.conversation)
            turn = found.setdefault(row.id, new)
            turn.answer = f"{turn.answer}\n{row.message.text}".strip()
            turn.sources.update(row.message.sources)
    return list(found.values())
