"""Turns bytes into text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

# Python's name of each encoding, and the one that people know. Of two that fit as well, the earlier is taken.
ENCODINGS = {
    "cp1252": "Windows-1252",
    "cp932": "Shift_JIS",
    "euc_jp": "EUC-JP",
    "cp1251": "Windows-1251",
    "gbk": "GBK",
    "euc_kr": "EUC-KR",
    "cp950": "Big5",
    "koi8_r": "KOI8-R",
    "cp1250": "Windows-1250",
    "iso2022_jp_ext": "ISO-2022-JP",
}
UNICODE = ("utf_8", "utf_16")

# chardet's names, where they differ.
_DETECTED_AS = {"euc_jp": "euc_jis_2004", "gbk": "gb18030", "cp950": "big5hkscs", "koi8_r": "koi8-r"}
# A few words fit several encodings about as well, and most people here write Japanese or a Western language.
_FAVOURED = {"cp1252": 2, "cp932": 2, "euc_jp": 4}
# A cell or a clause with a byte past ASCII. The rest reads alike in every encoding, and would drown these.
_TELLING = re.compile(rb'(?<![^\t\r\n,;"])[^\t\r\n,;"\x80-\xff]*+[\x80-\xff][^\t\r\n,;"]*')
_SAMPLE_CELLS, _SAMPLE_BYTES = 2_000, 100_000
# chardet never takes half-width kana for Shift_JIS, and Japanese banks write little else.
_KANA_WORD = re.compile(r"(?<![a-z｡-ﾟ])(?:(?:[ｳｶ-ﾄ]ﾞ|[ﾊ-ﾎ][ﾞﾟ]|[ｦｱ-ﾝ])[ｧ-ｰ･]{0,2}){2,}+(?![a-z｡-ﾟ])")
# It also rules Japanese out where few first bytes occur, as in a list of names in full-width kana.
_NO_KANJI = re.compile(r"[\0-\x7f※①-⑳■-◯×\u3000-ヾ！-～]+")


def decode(data: bytes, candidates: Sequence[str] = tuple(ENCODINGS)) -> tuple[str, str] | None:
    """Return the text and its encoding: Unicode, or else the likeliest candidate. None if the bytes are not text."""
    certain = ["utf_16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf_8"]
    # ISO-2022-JP is valid UTF-8 too.
    if "iso2022_jp_ext" in candidates and b"\x1b$" in data:
        certain.insert(0, "iso2022_jp_ext")
    found = _first_that_fits(data, certain) or _first_that_fits(data, _likeliest_first(data, candidates))
    return found if found and "\0" not in found[0] else None


def decoded(data: bytes, candidates: Sequence[str] = ("cp932",)) -> str | None:
    """Return only the text, or None. Nobody is told of this guess, so give it few candidates."""
    found = decode(data, candidates)
    return found[0] if found else None


def _first_that_fits(data: bytes, encodings: Sequence[str]) -> tuple[str, str] | None:
    for encoding in encodings:
        with suppress(UnicodeError):
            return data.decode(encoding).removeprefix("\ufeff"), encoding
    return None


def _likeliest_first(data: bytes, candidates: Sequence[str]) -> Sequence[str]:
    if len(candidates) < 2:
        return candidates
    import chardet

    sample = _sample(data)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False, no_match_encoding=None
    )
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses}
    scores["cp932"] = scores.get("cp932", 0) + 0.05 * _kana_likeness(sample)
    for encoding in ("cp932", "euc_jp"):
        if _NO_KANJI.fullmatch(sample.decode(encoding, "replace")):
            scores[encoding] = scores.get(encoding, 0) + 0.05
    # Signs belong to no language, so chardet has nothing to go by.
    if sample.translate(None, "£€°".encode("cp1252")).isascii():
        scores["cp1252"] = 1

    def likelihood(encoding: str) -> float:
        score = scores.get(_DETECTED_AS.get(encoding, encoding), 0)
        return _FAVOURED[encoding] * (score + 0.002) if encoding in _FAVOURED else score

    return sorted(candidates, key=likelihood, reverse=True)


def _sample(data: bytes) -> bytes:
    """Return each different cell once, since chardet doubts a text that repeats a few kanji, as in 100円 and 200円."""
    found = islice(_TELLING.finditer(data), _SAMPLE_CELLS)
    cells = dict.fromkeys(re.sub(rb"\d+", b"1", cell[0][:_SAMPLE_BYTES]) for cell in found)
    sample = b"\n".join([b"", *cells, b""])[:_SAMPLE_BYTES]
    # It also passes over a lone byte, which can start a kanji unless it is inside a Western word.
    return sample * 2 if re.fullmatch(rb"[\0-\x7f]*+(?<![a-z])[\x80-\xff][\0-\x7f]*", sample) else sample


def _kana_likeness(sample: bytes) -> float:
    """Return 1 if Shift_JIS reads words of half-width kana and common kanji, and soon 0 as it reads anything else."""
    text = sample.decode("cp932", "replace")
    words = "".join(_KANA_WORD.findall(text))
    # Cyrillic letters of one case are kana too, but never these.
    if not re.search("[ｦ-ｿﾞﾟ]", words):
        return 0
    return (len(words) / sum(each.encode("cp932", "replace") >= b"\xa0" for each in text)) ** 4
