"""Opens an Office or OpenDocument file, and hands it to the reader of its kind."""

import re
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import anydoc

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.files.parts import listed

# The stream in which Office keeps a document that has a password.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_MANIFEST = "META-INF/manifest.xml"
_ENCRYPTED_ENTRY = re.compile(rb"<\w+:encryption-data\s+\w+:")
# A chart keeps its data as an embedded workbook, and the chart itself is read.
_EMBEDDED = re.compile(r"\w+/embeddings/(?!Microsoft_Excel_\w*[Ss]heet)(.+)")


def read(content: bytes) -> FileContent:
    package = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
    if package and sum(part.file_size for part in package.infolist()) > limits.UNPACKED_BYTES:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    if _is_locked(content, package):
        raise Unreadable(limits.ENCRYPTED)
    if (kind := anydoc.format_from_bytes(content)) in (None, "xlsx", "ods"):
        from collmbo_bot.files import workbook

        converted = workbook.read(content, package, recognised=bool(kind))
    else:
        from collmbo_bot.files import document

        converted = document.read(content, package)
    if embedded := [
        found[1] for found in map(_EMBEDDED.match, package.namelist() if package else []) if found
    ]:
        return replace(converted, omissions=(*converted.omissions, limits.unread_files(listed(embedded))))
    return converted


def _is_locked(content: bytes, package: ZipFile | None) -> bool:
    if not package:
        return _ENCRYPTED_STREAM in content
    return _MANIFEST in package.namelist() and bool(_ENCRYPTED_ENTRY.search(package.read(_MANIFEST)))
