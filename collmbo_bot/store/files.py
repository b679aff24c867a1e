"""A conversation's attached files: as they came, and as a model can read them."""

import gzip
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from collmbo_bot.core.attachments import FileContent
from collmbo_bot.core.ram_budget import LARGE_BYTES
from collmbo_bot.store.database import Database, Transaction, close_if_bulky
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.tables import files

# A longer text is compressed, because the driver copies a row twice, and its content is in that row too.
_PLAIN_BYTES = 8_000_000
# No UTF-8 starts so.
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Fetched:
    """A downloaded file, ready to be stored."""

    reading: FileContent
    # None if it never arrived.
    content: bytes | None = None
    # From `stored_text`.
    text: bytes | None = b""


def stored_text(text: str, content: bytes | None) -> bytes | None:
    """Return a file's text as it is stored: nothing, if its content is just that in UTF-8."""
    if (encoded := text.encode(errors="replace")) == content:
        return None
    return gzip.compress(encoded, compresslevel=1) if len(encoded) > _PLAIN_BYTES else encoded


def readings(lease: Lease, ids: Collection[str]) -> dict[str, tuple[FileContent | int, str]]:
    """By id, each with the id of the turn that fetched it. Of a large one only its size: see `large_reading`."""
    size = sa.func.length(sa.cast(files.c.reading, sa.Text))
    small = sa.case((size <= LARGE_BYTES, files.c.reading))
    query = sa.select(files.c.id, small, size, files.c.turn_id).where(
        files.c.conversation == lease.turn.request.conversation, files.c.id.in_(ids)
    )
    return lease.read(
        lambda store: {id: (reading or length, turn) for id, reading, length, turn in store.execute(query)}
    )


def large_reading(lease: Lease, id: str) -> FileContent | None:
    query = sa.select(files.c.reading).where(_is(lease.turn.request.conversation, id))
    found: FileContent | None = lease.read(lambda store: store.scalar(query))
    return found


def keep(lease: Lease, id: str, owner: str | None, fetched: Fetched) -> None:
    turn = lease.turn
    row = {"conversation": turn.request.conversation, "id": id, "turn_id": turn.id, "owner": owner}
    bulk = {"text": fetched.text, "content": fetched.content}

    def work(transaction: Transaction) -> None:
        close_if_bulky(transaction, sum(len(each or b"") for each in bulk.values()))
        transaction.execute(files.delete().where(_is(turn.request.conversation, id)))
        lease.database.insert_new(transaction, files, {**row, "reading": fetched.reading, **bulk})

    lease.write(work)


def file_text(database: Database, conversation: str, id: str) -> bytes | None:
    """All of its text, in UTF-8."""
    text = _bulk(database, sa.func.coalesce(files.c.text, files.c.content), _is(conversation, id))
    return gzip.decompress(text) if text and text.startswith(_GZIP) else text


def file_content(database: Database, conversation: str, id: str) -> bytes | None:
    return _bulk(database, files.c.content, _is(conversation, id))


def _bulk(database: Database, column: sa.ColumnElement[bytes], which: sa.ColumnElement[bool]) -> bytes | None:
    with database.read() as connection:
        found = connection.scalar(sa.select(column).where(which))
        close_if_bulky(connection, len(found or b""))
        return found


def _is(conversation: str, id: str) -> sa.ColumnElement[bool]:
    return (files.c.conversation == conversation) & (files.c.id == id)
