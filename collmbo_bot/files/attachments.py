"""Loads the files of a conversation. Each is fetched and converted once, and then read from the store."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from collmbo_bot.core.attachments import Attachment, FileContent, FileUnavailable, Unreadable
from collmbo_bot.core.events import Notice
from collmbo_bot.core.ram_budget import LARGE_BYTES, LARGEST_BYTES, PROCESSING, MemoryBudget, Reservation
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.turns import Post, TurnContext
from collmbo_bot.core.visible import visible
from collmbo_bot.files import limits
from collmbo_bot.files.conversion import convert
from collmbo_bot.files.descriptions import describe
from collmbo_bot.files.held_pictures import NO_ROOM, HeldPictures
from collmbo_bot.files.kinds import ReadOptions
from collmbo_bot.files.plain_text import encoding_label, encodings_named
from collmbo_bot.locales.phrases import edited, joined, phrase
from collmbo_bot.store.files import Fetched, keep, large_reading, readings, stored_text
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
    """Return the attachments by id, oldest first. A file whose message was deleted is no longer among them."""
    return {file_id(each): each for post in turn_context.posts if not post.mine for each in post.attachments}


@dataclass(frozen=True)
class AttachmentLoader:
    """Fetches, converts and stores attachments, and withholds what the settings keep from the model."""

    # Redaction can mask nothing else.
    text_only: bool = False
    images: bool = True
    pdfs: bool = True
    secrets: Secrets = field(default_factory=Secrets)

    def open(
        self, lease: Lease, turn_context: TurnContext, own: Mapping[str | None, Secrets], memory: Reservation
    ) -> ConversationFiles:
        """Return the conversation's files, with notices about those that this turn read.

        `own` has people's own secrets, and `memory` takes the room that the pictures need.
        """
        if not (everything := attached(turn_context)):
            return ConversationFiles()
        turn, newest = lease.turn, list(everything)[-limits.FILES :]
        stored = readings(lease, newest)
        held = HeldPictures(memory)
        before = {
            id: held.fit(id, reading, earlier=stored[id][1] != turn.id)
            for id in reversed(newest)
            if id in stored and (reading := _loaded(lease, id, stored[id][0]))
        }
        earlier = {id: reading for id, reading in before.items() if stored[id][1] != turn.id}
        named, corrected = _encodings_asked_for(turn_context.posts, turn.request.key, earlier)

        def fetch(id: str) -> FileContent:
            attachment, options = everything[id], ReadOptions(corrected.get(id, named), self.pdfs)
            loader = self._with(own.get(attachment.owner))
            with Reservation(_DOWNLOADS) as download, Reservation(PROCESSING) as processing:
                if attachment.size <= limits.FILE_BYTES:
                    _reserve(download, attachment.size, lease)
                return held.fit(id, loader._fetch(lease, attachment, before.get(id), processing, options))

        fetching = [id for id in newest if id not in before or id in corrected or self._outdated(before[id])]
        # The turn's own threads, so that its large files keep no other turn's small one waiting.
        with ThreadPoolExecutor(_SIDE_BY_SIDE, "file") as threads:
            now = before | dict(zip(fetching, threads.map(fetch, fetching), strict=True))
        files = {
            id: File(id, _name(each), self._permitted(now.get(id, FileContent(problem=_TOO_MANY))))
            for id, each in everything.items()
        }
        news = {id for id in fetching if now[id] != before.get(id) or (id in corrected and not turn.leg)}
        if turn.interrupted and not turn.leg:
            # The leg is shown afresh from its start.
            news |= {id for id, (_, turn_id) in stored.items() if turn_id == turn.id}
        notices = [Notice(text) for id, file in files.items() if id in news for text in _notices(file)]
        if news and len(everything) > limits.FILES:
            notices.append(Notice(_TOO_MANY))
        if unseen := [file.name for id, file in files.items() if id in held.dropped - news]:
            notices.append(
                Notice(phrase("I could not read all of {file}. {why}", file=", ".join(unseen), why=NO_ROOM))
            )
        return ConversationFiles(files, tuple(notices))

    def _with(self, own: Secrets | None) -> "AttachmentLoader":
        return replace(self, secrets=Secrets([*self.secrets.values, *own.values])) if own else self

    def _fetch(
        self,
        lease: Lease,
        attachment: Attachment,
        before: FileContent | None,
        memory: Reservation,
        options: ReadOptions,
    ) -> FileContent:
        content = None
        try:
            content = _download(attachment, lease)
            whole = convert(content, lambda size: _reserve(memory, min(size, LARGEST_BYTES), lease), options)
            if refusal := self._turned_off(whole):
                content = None
                raise Unreadable(refusal)
            if (masked := self.secrets.mask(whole.text)) != whole.text:
                content = None
                whole = replace(
                    whole, text=masked, characters=len(masked), media=None, pictures=(), has_secret=True
                )
            elif whole.has_source and may_hold_secret(content, self.secrets):
                content, whole = None, replace(whole, has_secret=True)
            # These quote the file's own names for its parts.
            note, *omissions = (edited(each, self._cleaned) for each in (whole.note, *whole.omissions))
            # Before the description, whose memory is not given back at once.
            text = stored_text(whole.text, content)
            shown = replace(
                whole,
                text=whole.text[: limits.SHOWN_CHARACTERS],
                note=note,
                omissions=tuple(omissions),
                description="" if whole.pages else describe(whole.text),
            )
            fetched = Fetched(shown, content, text)
            # The driver is about to make two more copies.
            del whole, masked
        except Unreadable as error:
            logger.info("A file could not be read. %s", error)
            # A tool can still be handed the bytes of what the model cannot read, such as a zip.
            has_secret = may_hold_secret(content or b"", self.secrets)
            reading = FileContent(
                problem=str(error), passing=isinstance(error, FileUnavailable), has_secret=has_secret
            )
            fetched = Fetched(reading, None if has_secret or reading.problem == limits.NO_PDFS else content)
        if fetched.reading != before:
            keep(lease, file_id(attachment), attachment.owner, fetched)
        return fetched.reading

    def _cleaned(self, text: str) -> str:
        return visible(self.secrets.mask(text))

    def _outdated(self, stored: FileContent) -> bool:
        """Whether to fetch a file again. That also drops the bytes of a kind turned off, which tools could reach."""
        turned_on = {limits.NO_PDFS: self.pdfs, _NO_IMAGES: self.images}.get(stored.problem)
        return bool(stored.passing or turned_on or self._turned_off(stored))

    def _turned_off(self, reading: FileContent) -> str:
        if reading.pages:
            return "" if self.pdfs else limits.NO_PDFS
        return "" if self.images or reading.text or not (reading.media or reading.pictures) else _NO_IMAGES

    def _permitted(self, reading: FileContent) -> FileContent:
        """Return the content without the pictures that the model may not see, and say so."""
        if self.text_only and (reading.media or reading.pictures):
            why = _UNMASKABLE
        elif not self.images and reading.pictures and not reading.pages:
            why = _NO_IMAGES
        else:
            return reading
        if not reading.text:
            return FileContent(problem=why)
        lost = reading.pictures or limits.SCAN_LABEL in reading.text
        return replace(reading, media=None, pictures=(), omissions=reading.omissions + (why,) * bool(lost))


def _encodings_asked_for(
    posts: Sequence[Post], key: str, earlier: Mapping[str, FileContent]
) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Return the encodings that the message being answered names, and the earlier files to read again in them.

    Those are the files that it names, or else the newest whose encoding was not Unicode.
    """
    message = next((post for post in posts if post.key == key), None)
    if not message or not (named := tuple(encodings_named(message.text))):
        return (), {}
    guessed = {id: reading.encoding for id, reading in earlier.items() if reading.encoding}
    by_post = [[each for each in post.attachments if file_id(each) in guessed] for post in posts]
    chosen = [each for files in by_post for each in files if each.name in message.text]
    if not (chosen or message.attachments):
        chosen = next(filter(None, reversed(by_post)), [])
    # In "not Shift_JIS but GBK", the correction is the one that is not in use.
    others = {
        id: tuple(each for each in named if encoding_label(each) != encoding_label(guessed[id]))
        for id in map(file_id, chosen)
    }
    # If none fits, as in "save it as UTF-8", an earlier correction stands.
    return named, {id: (*encodings, guessed[id]) for id, encodings in others.items() if encodings}


def _loaded(lease: Lease, id: str, stored: FileContent | int) -> FileContent | None:
    if isinstance(stored, FileContent):
        return stored
    with Reservation(PROCESSING) as memory:
        _reserve(memory, min(stored, LARGEST_BYTES), lease)
        return large_reading(lease, id)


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


def _notices(file: File) -> Iterator[str]:
    """Yield what the person should know about how a file was read."""
    reading = file.reading
    if reading.problem:
        yield phrase("I could not read {file}. {why}", file=file.name, why=reading.problem)
    if reading.omissions:
        why = joined(" ", reading.omissions)
        yield phrase("I could not read all of {file}. {why}", file=file.name, why=why)
    if reading.encoding:
        yield phrase(
            "I read {file} as {encoding}. If its text looks wrong, reply with the name of its encoding.",
            file=file.name,
            encoding=encoding_label(reading.encoding),
        )
