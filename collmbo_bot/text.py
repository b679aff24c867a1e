"""Turns bytes into text."""

import re
from collections.abc import Sequence

# Python's name of each encoding, and the one that people know. Of two that fit about as well, the earlier is taken.
ENCODINGS = {
    "cp932": "Shift_JIS",
    "cp1252": "Windows-1252",
    "euc_jp": "EUC-JP",
    "cp1251": "Windows-1251",
    "gbk": "GBK",
    # Not its superset cp949, which most Shift_JIS text fits too.
    "euc_kr": "EUC-KR",
    "cp950": "Big5",
    "koi8_r": "KOI8-R",
    "cp1250": "Windows-1250",
    "iso2022_jp_ext": "ISO-2022-JP",
}
UNICODE = ("utf_8", "utf_16")
# These lines read alike in every encoding, and would drown the few that do not.
_ASCII_LINE = re.compile(rb"^[\t\r -~]*\n", re.MULTILINE)


def guess_encoding(data: bytes, candidates: Sequence[str] = tuple(ENCODINGS)) -> str | None:
    """Return the Unicode encoding that the bytes are in, or else the likeliest candidate that can decode them."""
    from charset_normalizer import CharsetMatch, from_bytes

    order = [*UNICODE, *candidates]
    # Short chunks, since the library takes a long run of rare kanji for noise. No threshold, since code is noisy.
    matches = from_bytes(
        _ASCII_LINE.sub(b"", data),
        chunk_size=32,
        threshold=99,
        cp_isolation=order,
        preemptive_behaviour=False,
    )

    def rank(match: CharsetMatch) -> tuple[int, float, int]:
        # Bytes do not fit these by chance, and ISO-2022-JP is valid UTF-8 too.
        certainty = {"iso2022_jp_ext": 0, "utf_16": 1, "utf_8": 1}.get(match.encoding, 2)
        place = min(map(order.index, match.could_be_from_charset))
        # Shift_JIS reads any £ or © as a half-width kana, so without a kanji it comes after Windows-1252.
        kana_only = match.encoding == "cp932" and not match.multi_byte_usage
        return certainty, match.chaos + 0.005 * (place + 1.5 * kana_only), place

    return order[min(map(rank, matches))[2]] if matches else None


def decode(data: bytes, candidates: Sequence[str] = tuple(ENCODINGS)) -> tuple[str, str] | None:
    """Return the text and its encoding, or None if the bytes are not text."""
    if not (encoding := guess_encoding(data, candidates)):
        return None
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    return None if "\0" in text else (text, encoding)


def decoded(data: bytes, candidates: Sequence[str] = ("cp932",)) -> str | None:
    """Return only the text, or None. Nobody is told of this guess, so give it few candidates."""
    found = decode(data, candidates)
    return found[0] if found else None
