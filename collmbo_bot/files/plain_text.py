"""Reads a text file, and finds the encodings that a person names in a message."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.text import UNICODE, decode

_SPELLINGS = {
    "utf-8": r"utf[-_ ]?8",
    "cp932": r"shift[-_ ]?jis|s-?jis|シフト ?jis|(cp|ms|windows)[-_ ]?(932|31j)",
    "euc_jp": r"euc[-_ ]?jp",
    "iso2022_jp_ext": r"iso[-_ ]?2022[-_ ]?jp",
    "gb18030": r"gbk|gb[-_ ]?(2312|18030)|cp936",
    "cp950": r"big-?5|cp950",
    "cp949": r"euc[-_ ]?kr|cp949",
    "koi8_r": r"koi8([-_ ]?r)?",
    "koi8_u": r"koi8[-_ ]?u",
    "cp1252": r"(cp|windows)[-_ ]?1252|latin-?1|iso[-_ ]?8859[-_ ]1",
    **{f"cp{n}": rf"(cp|windows)[-_ ]?{n}" for n in (437, 850, 866, 874, 1250, 1251, *range(1253, 1259))},
    **{f"iso8859_{n}": rf"iso[-_ ]?8859[-_ ]{n}" for n in (2, 5, 7, 9, 15)},
}
# Where people know an encoding by another name than Python's.
_LABELS = {
    "cp932": "Shift_JIS",
    "iso2022_jp_ext": "ISO-2022-JP",
    "gb18030": "GBK",
    "cp950": "Big5",
    "cp949": "EUC-KR",
    **{f"cp{n}": f"Windows-{n}" for n in range(1250, 1259)},
}
_RECORDING = re.compile(rb"....ftyp|\x1a\x45\xdf\xa3|OggS|ID3|fLaC|RIFF....(WAVE|AVI )", re.DOTALL)
_HEIC = re.compile(rb"....ftyp(hei|hev|mif1)", re.DOTALL)
_HEIC_PHOTO = phrase("I cannot open HEIC photos. Attach it as a JPEG, or take a screenshot of it.")
_NO_PLAYER = phrase(
    "I cannot play sound or video. For a clip recorded in Slack, choose Generate transcript and ask again. "
    "Otherwise, send its words as text."
)


def read(content: bytes, encodings: Sequence[str] = ()) -> FileContent:
    """Decode a file, in one of `encodings` if any fits. Raises Unreadable if it is not text."""
    if found := decode(content, encodings):
        text, encoding = found
        return FileContent(
            text, encoding="" if encoding in UNICODE else encoding, omissions=_lost(text, content)
        )
    if _HEIC.match(content):
        raise Unreadable(_HEIC_PHOTO)
    raise Unreadable(_NO_PLAYER if _RECORDING.match(content) else limits.UNKNOWN_KIND)


def read_declared(content: bytes, charset: str | None, encodings: Sequence[str] = ()) -> FileContent:
    """Decode a web page or an e-mail's body in the charset that it declares, if that is the truth."""
    if charset:
        # Programs declare Shift_JIS or Latin-1, and write Windows' larger sets.
        with suppress(LookupError, ValueError):
            encoding = [*encodings_named(charset), charset][0]
            # Python lacks the circled digits of Windows' ISO-2022-JP, and no other encoding could be meant.
            text = content.decode(encoding, "replace" if "2022" in encoding else "strict")
            return FileContent(text, omissions=_lost(text, content))
    return read(content, [*encodings, *encodings_named(charset or "")])


def _lost(text: str, content: bytes) -> tuple[str, ...]:
    """Say how many characters could not be decoded, if any."""
    count = "\ufffd" in text and text.count("\ufffd") - content.count("\ufffd".encode())
    return (phrase("{count} of its characters could not be decoded, and show as �.", count=count),) * (
        count > 0
    )


def encodings_named(message: str) -> list[str]:
    """Return the encodings that a message mentions."""
    words = unicodedata.normalize("NFKC", message).lower()
    return [
        encoding
        for encoding, spelling in _SPELLINGS.items()
        if re.search(rf"(?<![-a-z0-9_])({spelling})(?![a-z0-9_]|[-.][a-z0-9])", words)
    ]


def encoding_label(encoding: str) -> str:
    """Return the name by which people know an encoding."""
    return _LABELS.get(encoding) or encoding.upper().replace("_", "-").replace("ISO8859", "ISO-8859")
