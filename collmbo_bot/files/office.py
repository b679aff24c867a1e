"""Opens an Office or OpenDocument file, and hands it to the reader of its kind."""

import re
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import anydoc

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits

# The stream in which Office keeps a document that has a password.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_MANIFEST = "META-INF/manifest.xml"
_ENCRYPTED_ENTRY = re.compile(rb"<\w+:encryption-data\s+\w+:")
# A chart keeps its data as an embedded workbook, and the chart itself is read.
_EMBEDDED = re.compile(r"\w+/embeddings/(?!Microsoft_Excel_\w*[Ss]heet)(.+)")


def read(content: bytes) -> FileContent:
    """Return the file's content, and name the files inside it that were not opened. Raises Unreadable."""
    package = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
    if package and sum(part.file_size for part in package.infolist()) > limits.UNPACKED_BYTES:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    if _is_locked(content, package):
        raise Unreadable(limits.ENCRYPTED)
    try:
        converted = _converted(content, package)
    except anydoc.EncryptedError:
        raise Unreadable(limits.ENCRYPTED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(limits.TOO_LARGE_UNPACKED) from None
    if embedded := [
        found[1] for found in map(_EMBEDDED.match, package.namelist() if package else []) if found
    ]:
        return replace(converted, omissions=(*converted.omissions, limits.unread_files(embedded)))
    return converted


def _converted(content: bytes, package: ZipFile | None) -> FileContent:
    if (kind := anydoc.format_from_bytes(content)) not in (None, "xlsx", "ods"):
        from collmbo_bot.files import document

        return document.read(content, package)
    from collmbo_bot.files import workbook

    if cells := workbook.read(content, package):
        return cells
    if not kind:
        raise Unreadable(limits.UNKNOWN_KIND)
    # The workbook's parser gives one error for every cause. This one tells a password or a limit from damage.
    anydoc.to_document(content)
    raise Unreadable(limits.DAMAGED)


def _is_locked(content: bytes, package: ZipFile | None) -> bool:
    if not package:
        return _ENCRYPTED_STREAM in content
    return _MANIFEST in package.namelist() and bool(_ENCRYPTED_ENTRY.search(package.read(_MANIFEST)))
