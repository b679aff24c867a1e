"""Tells a file's kind from its first bytes, never from its name."""

import re
from dataclasses import dataclass

_HEADER = rb"[!-9;-~]+:.*\r?\n(?:[ \t].*\r?\n)*+"
_STARTS = {
    "image": rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II[*+]\0|MM\0[*+]|....ftypavi",
    "pdf": rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-\d",
    "office": rb"PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf",
    "webpage": rb"(?is)(\xef\xbb\xbf)?(?:\s|<\?xml.*?>|<!--.*?-->)*+<(!doctype\s+html|html|head|body|table)[\s>]",
    # Headers that include a sender, and one that a YAML file or a pasted message would not have.
    "mail": rb"(?i)(\xef\xbb\xbf)?(From .*\n)?(?=(?:%b)*?From:)(?:%b)*?(?:%b):"
    % (_HEADER, _HEADER, rb"MIME-Version|Message-ID|Received|Content-Type|Return-Path"),
}
_FIRST_BYTES = 100_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, and the files within it."""

    # Those that the person named, to be tried before any guess.
    encodings: tuple[str, ...] = ()
    pdfs: bool = True


def kind_of(content: bytes) -> str | None:
    """Return the kind of a file that needs a parser, or None for anything else."""
    first = content[:_FIRST_BYTES]
    return next((kind for kind, start in _STARTS.items() if re.match(start, first)), None)
