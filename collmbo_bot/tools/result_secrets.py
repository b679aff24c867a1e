"""Takes the known secrets out of a tool's result: out of its text, and out of the files that come with it."""

import gzip
import re
import zipfile
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Media, Result

_UNPACKED_BYTES = 200_000_000
_PIECE = 1 << 20
# Longer than a secret, so that none is missed between two pieces.
_OVERLAP = 1 << 14
_PDF_STREAM = re.compile(rb"stream\r?\n(x.*?)endstream", re.DOTALL)
_HOLDS_A_SECRET = "it holds a secret"
_TOO_LARGE = f"it unpacks to over {_UNPACKED_BYTES // 1_000_000} MB, too much to search for secrets"


def without_secrets(result: Result, secrets: Secrets) -> Result:
    """A file of UTF-8 text is masked. Any other that holds a secret is withheld, since a mask would break it."""
    text, files = result.text, []
    for media in result.media:
        cleared = _cleared(replace(media, name=secrets.mask(media.name)), secrets)
        if isinstance(cleared, Media):
            files.append(cleared)
        else:
            text += f"\n\n[The file {media.name or media.mime_type} is withheld: {cleared}.]"
    return replace(result, text=secrets.mask(text), media=tuple(files))


def may_hold_secret(data: bytes, secrets: Secrets) -> bool:
    return bool(_objection(data, secrets))


def _cleared(media: Media, secrets: Secrets) -> Media | str:
    """The file as it may be shown, or why it may not."""
    data = b64decode(media.base64)
    if not (objection := _objection(data, secrets)):
        return media
    with suppress(UnicodeDecodeError):
        masked = secrets.mask(data.decode()).encode()
        if b"\0" not in masked and not masked.startswith(b"%PDF") and not _objection(masked, secrets):
            return replace(media, base64=b64encode(masked).decode())
    return objection


def _objection(data: bytes, secrets: Secrets) -> str:
    total, last = 0, b""
    for piece in _contents(data):
        if (total := total + len(piece)) > _UNPACKED_BYTES:
            return _TOO_LARGE
        last = last[-_OVERLAP:] + piece
        # Without its zero bytes, UTF-16 reads as ASCII.
        text = last.replace(b"\0", b"").decode(errors="replace")
        if secrets.mask(text) != text:
            return _HOLDS_A_SECRET
    return ""


def _contents(data: bytes) -> Iterator[bytes]:
    """The file in pieces, then what it holds if it is gzip, a PDF or a zip, as Office documents are."""
    yield from (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
    # What is damaged or encrypted shows no more to whoever gets it.
    with suppress(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(BytesIO(data)) as unpacked:
                while piece := unpacked.read(_PIECE):
                    yield piece
        elif data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(BytesIO(data)) as archive:
                for member in archive.infolist():
                    with archive.open(member) as file:
                        while piece := file.read(_PIECE):
                            yield piece
        elif data.startswith(b"%PDF"):
            for stream in _PDF_STREAM.finditer(data, 0, data.rfind(b"endstream") + len(b"endstream")):
                with suppress(zlib.error):
                    yield zlib.decompressobj().decompress(stream[1], _PIECE)
