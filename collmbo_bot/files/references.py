"""Passes an attached file to a tool by reference, so that the model need not retype it.

What is stored, shown and signed is the reference, sealed with the name, size and hash of what will be sent.
"""

import hashlib
import mimetypes
import re
import threading
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from collmbo_bot.core.ram_budget import LARGE_BYTES, LARGEST_BYTES, PROCESSING, MemoryBudget, Reservation
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Json
from collmbo_bot.files import limits
from collmbo_bot.files.attachments import ConversationFiles
from collmbo_bot.files.writing import XLSX
from collmbo_bot.store.database import Database
from collmbo_bot.store.files import file_content, file_text
from collmbo_bot.text import decode, with_plain_line_ends

HOW = (
    'To give a tool an attached file, do not retype it: write "attached-file:ID" as the whole value of the '
    'argument, and the host puts in all of its text. "attached-file-base64:ID" gives its bytes, "attached-file-uri:ID" '
    "a data: URI."
)

_REFERENCE = re.compile(r"attached-file(-base64|-uri)?:\s*(\w{0,40})")
_SEALED_SIZE = re.compile(r"([\d,]+) bytes, sha256 \w+\Z")
_SEALED_SUFFIX = re.compile(r"(\.\w+), [\d,]+ bytes, sha256 \w+\Z")
# Python knows these only where the system lists them.
_TYPES = mimetypes.types_map | {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": XLSX,
    ".odt": "application/vnd.oasis.opendocument.text",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".epub": "application/epub+zip",
    ".md": "text/markdown",
    ".webp": "image/webp",
}
# For files on their way to a server, until it has answered.
_UPLOADS = MemoryBudget(limits.FILE_BYTES + 20_000_000)


class BadFileReference(Exception):
    """The text is for the model."""


@dataclass(frozen=True)
class FileReferences:
    """Seals the references in a call's arguments, and fills them in when it is sent."""

    database: Database
    conversation: str
    conversation_files: ConversationFiles = field(default_factory=ConversationFiles)
    # The round's calls ask for more than may be sent at once.
    overloaded: bool = False

    @contextmanager
    def checking(self, arguments: Iterable[str], given_up: threading.Event) -> Iterator[None]:
        """Wait for room to load, one at a time, the files that the model's own arguments may name."""
        with Reservation(PROCESSING) as memory:
            if any(map(_REFERENCE.search, arguments)) and not memory.resize(LARGEST_BYTES, given_up):
                raise LeaseLost
            yield

    @contextmanager
    def sending(self, sealed: Iterable[Json], given_up: threading.Event) -> Iterator["FileReferences"]:
        """Wait for room for the files of these calls, and yield the object that fills them in."""
        labels: list[str] = []
        _replaced(list(sealed), lambda reference: labels.append(reference.string))
        size = sum(int(found[1].replace(",", "")) for found in map(_SEALED_SIZE.search, labels) if found)
        with Reservation(_UPLOADS) as memory:
            if LARGE_BYTES < size <= 2 * limits.FILE_BYTES and not memory.resize(size, given_up):
                raise LeaseLost
            yield replace(self, overloaded=size > 2 * limits.FILE_BYTES)

    def sealed(self, arguments: Json) -> Json:
        """Return the arguments to store and to show. Raises BadFileReference."""
        total = 0

        def seal(reference: re.Match[str]) -> str:
            nonlocal total
            label, content = self._resolve(reference)
            if (total := total + len(content)) > 2 * limits.FILE_BYTES:
                raise BadFileReference("These files are too large for one call.")
            return label

        return dict(_replaced(arguments, seal))

    def filled(self, sealed: Json) -> Json:
        """Return the arguments to check and to send. Raises BadFileReference."""
        return dict(_replaced(sealed, self._fill))

    def _fill(self, reference: re.Match[str]) -> str:
        if self.overloaded:
            raise BadFileReference("These calls' files are too large together. Make fewer of them at a time.")
        label, content = self._resolve(reference)
        if label != reference.string:
            raise BadFileReference("The file has changed since this call was proposed.")
        return _as_sent(reference, content)

    def _resolve(self, reference: re.Match[str]) -> tuple[str, bytes]:
        as_bytes, id = reference.groups()
        if not (file := self.conversation_files.by_id.get(id)):
            raise BadFileReference(
                f"This conversation has no file with the id {id!r}, or it was deleted or edited."
            )
        reading = file.reading
        if reading.has_secret:
            raise BadFileReference(f"{file.name} holds one of the bot's secrets, so no tool may have it.")
        if not as_bytes and (reading.problem or (reading.media and not (reading.pages and reading.text))):
            raise BadFileReference(f"{file.name} has no text. {reading.problem}")
        if reading.has_source and not as_bytes:
            content = _source(self.database, self.conversation, id, reading.encoding)
        else:
            content = (file_content if as_bytes else file_text)(self.database, self.conversation, id)
        if content is None:
            raise BadFileReference(f"{file.name} is not at hand. {reading.problem}")
        digest = hashlib.sha256(content).hexdigest()
        return (
            f"attached-file{as_bytes or ''}:{id} {file.name}, {len(content):,} bytes, sha256 {digest}",
            content,
        )


def refilled(database: Database, conversation: str, sealed: Json) -> Json:
    """Return the arguments that a past call sent. Raises BadFileReference."""

    def fill(reference: re.Match[str]) -> str:
        for load in (file_content,) if reference[1] else (file_text, _source):
            content = load(database, conversation, reference[2])
            if content is not None and reference.string.endswith(hashlib.sha256(content).hexdigest()):
                return _as_sent(reference, content)
        raise BadFileReference("Its file is no longer stored.")

    return dict(_replaced(sealed, fill))


def _source(database: Database, conversation: str, id: str, encoding: str = "") -> bytes | None:
    """Return the source of a web page or an e-mail, in UTF-8."""
    content = file_content(database, conversation, id)
    found = decode(content, [encoding or "utf-8"]) if content else None
    return with_plain_line_ends(found[0]).encode() if found else None


def _as_sent(reference: re.Match[str], content: bytes) -> str:
    text = (b64encode(content) if reference[1] else content).decode()
    if reference[1] != "-uri":
        return text
    suffix = _SEALED_SUFFIX.search(reference.string)
    return f"data:{_TYPES.get(suffix[1].lower() if suffix else '', 'application/octet-stream')};base64,{text}"


def _replaced(value: Any, by: Callable[[re.Match[str]], object]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(each, by) for name, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, by) for each in value]
    return by(found) if isinstance(value, str) and (found := _REFERENCE.match(value)) else value
