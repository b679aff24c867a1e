"""Turns bytes into text, and text into a plain form. Encodings are guessed by chardetng, Firefox's detector."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from rs_chardet import detect_rs_enc_name  # type: ignore[import-untyped]

UNICODE = ("utf-8", "utf-16")

# The codec for each of chardetng's answers, where Python has none of that name or a narrower one.
_CODECS = {
    "Shift_JIS": "cp932",
    "ISO-2022-JP": "iso2022_jp_ext",
    "GBK": "gb18030",
    "Big5": "cp950",
    "EUC-KR": "cp949",
    "windows-874": "cp874",
    # Its usual answers for a bank's half-width kana, for a column of 買 and 売, and for prices in £.
    "ISO-8859-5": "cp932",
    "IBM866": "cp932",
    "windows-1250": "cp1252",
}
# The call has no limit of its own, and stops every thread for 0.1 s a megabyte once it is past plain ASCII.
# The end is at a space, so that no character is cut in two.
_START = re.compile(rb"[\0-\x1a\x1c-\x7f]*+.{0,200000}[!-\xff]*+", re.DOTALL)


def decode(data: bytes, named: Sequence[str] = ()) -> tuple[str, str] | None:
    """Return the text and its encoding: Unicode, the first of `named` that fits, or else the guess.

    What the guess cannot decode becomes U+FFFD. None if the bytes are not text.
    """
    encoding = _guess(data)
    if encoding not in UNICODE:
        encoding = next((each for each in named if _nearly_fits(data, each)), encoding)
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    return None if "\0" in text else (text, encoding)


def decode_settings(data: bytes) -> str | None:
    """Return the text of a settings file, or None if it is neither Unicode nor Shift_JIS."""
    found = decode(data, ["cp932"])
    return found[0] if found and found[1] in (*UNICODE, "cp932") and _fits(data, found[1]) else None


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def normalized(text: str) -> str:
    """Return it trimmed and in NFKC, since Japanese keyboards type full-width digits, letters and signs."""
    return unicodedata.normalize("NFKC", text).strip()


def folded(text: str) -> str:
    """Return the form in which to compare it, whatever its width or case."""
    return normalized(text).casefold()


def _guess(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8"
    # This encoding marks itself too. With a rare kanji or a cut, chardetng says UTF-8, of which nobody is told.
    if data.isascii() and b"\x1b$" in data:
        return "iso2022_jp_ext"
    name: str = detect_rs_enc_name(_START.match(data)[0])  # type: ignore[index]
    return codecs.lookup(_CODECS.get(name, name)).name


def _fits(data: bytes, encoding: str) -> bool:
    with suppress(UnicodeError):
        data.decode(encoding)
        return True
    return False


def _nearly_fits(data: bytes, encoding: str) -> bool:
    """Whether it fits but for a cut at the end. UTF-8 is never met by chance, so it may have more damage."""
    if encoding == "utf-8":
        undamaged = len(data.decode(errors="ignore").encode())
        return 10 * (len(data) - undamaged) <= undamaged - len(data.decode("ascii", "ignore"))
    return _fits(data, encoding) or _fits(data[:-1], encoding)
