"""The files of a conversation as it stands now. Each is fetched and converted once."""

import hashlib
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from collmbo_bot.core.attachments import Attachment, FileContent, Unavailable, Unreadable
from collmbo_bot.core.events import Notice
from collmbo_bot.core.memory import LARGE_BYTES, LARGEST_BYTES, PROCESSING, MemoryBudget, Reservation
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.core.visible import visible
from collmbo_bot.files import limits
from collmbo_bot.files.conversion import Converter
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.files import Fetched, keep, readings, stored_text
from collmbo_bot.store.lease import Lease
from collmbo_bot.tools.result_secrets import may_hold_secret

logger = logging.getLogger(__name__)

# No call's id starts so, since those are hexadecimal.
ID_PREFIX = "file"
_SIDE_BY_SIDE = 10
# For files from the start of their download until they are stored.
_DOWNLOADS = MemoryBudget(limits.FILE_BYTES + 20_000_000)
_TOO_MANY = phrase("I read only the newest {files} files of a conversation.", files=limits.FILES)
_NO_IMAGES = phrase("Reading images is turned off here.")
_NO_PDFS = phrase("Reading PDFs is turned off here.")
_UNMASKABLE = phrase("Redaction is on, and personal data in a picture cannot be masked. Send it as text.")


@dataclass(frozen=True)
class File:
    id: str
    # One line, with nothing invisible in it.
    name: str
    reading: FileContent


@dataclass(frozen=True)
class ConversationFiles:
    by_id: Mapping[str, File] = field(default_factory=dict)
    # What the person has yet to be told.
    notices: tuple[Notice, ...] = ()


def file_id(attachment: Attachment) -> str:
    return ID_PREFIX + hashlib.sha256(attachment.id.encode()).hexdigest()[:12]


def attached(turn_context: TurnContext) -> dict[str, Attachment]:
    """By id, oldest first. A file whose message was deleted is no longer among them."""
    return {file_id(each): each for post in turn_context.posts if not post.mine for each in post.attachments}


@dataclass(frozen=True)
class AttachmentLoader:
    # Redaction can mask nothing else.
    text_only: bool = False
    images: bool = True
    pdfs: bool = True
    secrets: Secrets = field(default_factory=Secrets)
    _converter: Converter = field(default_factory=Converter)

    def open(self, lease: Lease, turn_context: TurnContext) -> ConversationFiles:
        if not (everything := attached(turn_context)):
            return ConversationFiles()
        turn, newest = lease.turn, list(everything)[-limits.FILES :]
        stored = readings(lease, newest)
        before = {id: reading for id, (reading, _) in stored.items()}
        # The turn's own threads, so that its large files keep no other turn's small one waiting.
        with ThreadPoolExecutor(_SIDE_BY_SIDE, "file") as threads:
            fetching = {
                id: threads.submit(self._fetch_in_turn, lease, id, everything[id], before.get(id))
                for id in newest
                if id not in before or self._outdated(before[id])
            }
        now = before | {id: future.result() for id, future in fetching.items()}
        files = {
            id: File(id, _name(each), self._permitted(now.get(id, FileContent(problem=_TOO_MANY))))
            for id, each in everything.items()
        }
        news = {id for id in fetching if now[id] != before.get(id)}
        if turn.interrupted and not turn.leg:
            # The leg is shown afresh from its start.
            news |= {id for id, (_, turn_id) in stored.items() if turn_id == turn.id}
        notices = [_notice(file) for id, file in files.items() if id in news and file.reading.problem]
        if news and len(everything) > limits.FILES:
            notices.append(Notice(_TOO_MANY))
        return ConversationFiles(files, tuple(notices))

    def _fetch_in_turn(
        self, lease: Lease, id: str, attachment: Attachment, before: FileContent | None
    ) -> FileContent:
        with Reservation(_DOWNLOADS) as download, Reservation(PROCESSING) as processing:
            if attachment.size <= limits.FILE_BYTES:
                _reserve(download, attachment.size, lease)
            return self._fetch(lease, id, attachment, before, processing)

    def _fetch(
        self, lease: Lease, id: str, attachment: Attachment, before: FileContent | None, memory: Reservation
    ) -> FileContent:
        content = None
        try:
            content = _download(attachment, lease)
            whole = self._converter.read(
                content, lambda size: _reserve(memory, min(size, LARGEST_BYTES), lease)
            )
            if refusal := self._turned_off(whole):
                content = None
                raise Unreadable(refusal)
            if (masked := self.secrets.mask(whole.text)) != whole.text:
                content = None
                whole = replace(whole, text=masked, characters=len(masked), media=None, has_secret=True)
            shown = replace(whole, text=whole.text[: limits.SHOWN_CHARACTERS])
            fetched = Fetched(shown, content, stored_text(whole.text, content))
            # The driver is about to make two more copies.
            del whole
        except Unreadable as error:
            logger.info("A file could not be read. %s", error)
            # A tool can still be handed the bytes of what the model cannot read, such as a zip.
            has_secret = may_hold_secret(content or b"", self.secrets)
            reading = FileContent(
                problem=str(error), passing=isinstance(error, Unavailable), has_secret=has_secret
            )
            fetched = Fetched(reading, None if has_secret else content)
        if fetched.reading != before:
            keep(lease, id, attachment.owner, fetched)
        return fetched.reading

    def _outdated(self, stored: FileContent) -> bool:
        """Fetching a kind that has since been turned off also drops its content, which tools could reach by id."""
        turned_on = {_NO_PDFS: self.pdfs, _NO_IMAGES: self.images}.get(stored.problem)
        return bool(stored.passing or turned_on or self._turned_off(stored))

    def _turned_off(self, reading: FileContent) -> str:
        if reading.pages:
            return "" if self.pdfs else _NO_PDFS
        return "" if self.images or not reading.media else _NO_IMAGES

    def _permitted(self, reading: FileContent) -> FileContent:
        if not (self.text_only and reading.media):
            return reading
        return (
            replace(reading, media=None)
            if reading.pages and reading.text
            else FileContent(problem=_UNMASKABLE)
        )


def _reserve(memory: Reservation, size: int, lease: Lease) -> None:
    if size > LARGE_BYTES and not memory.resize(size, lease.lost):
        raise LeaseLost


def _download(attachment: Attachment, lease: Lease) -> bytes:
    if lease.lost.is_set():
        raise LeaseLost
    if (
        attachment.size > limits.FILE_BYTES
        or len(content := attachment.fetch(limits.FILE_BYTES, lease.lost)) > limits.FILE_BYTES
    ):
        raise Unreadable(limits.TOO_LARGE)
    return content


def _name(attachment: Attachment) -> str:
    return visible(" ".join(attachment.name.split())[:200])


def _notice(file: File) -> Notice:
    return Notice(phrase("I could not read {file}. {why}", file=file.name, why=file.reading.problem))
