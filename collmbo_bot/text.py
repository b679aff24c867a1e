"""Bytes as text, in the encodings that English and Japanese programs write."""

import re

_ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
# Text that is wrongly taken for Japanese has no kana. If it is Western, it has no words either: "don稚", "｣3".
_KANA, _WORD = re.compile("[ぁ-ヶ]"), re.compile("[一-鿿]{2}|[ｦ-ﾟ]{3}")


def possible_texts(data: bytes) -> list[str]:
    """Empty if it is not text, and several if its bytes do not settle the encoding."""
    from charset_normalizer import from_bytes

    # With no sample to score, valid UTF-8 always wins. Scoring samples reads its "£3" as Shift_JIS.
    matches = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    texts = [str(match) for match in matches if "\0" not in str(match)]
    if len(texts) < 2:
        return texts
    return list(filter(_KANA.search, texts)) or list(filter(_WORD.search, texts)) or texts


def decoded(data: bytes) -> str | None:
    """None rather than a guess."""
    texts = possible_texts(data)
    return texts[0] if len(texts) == 1 else None
