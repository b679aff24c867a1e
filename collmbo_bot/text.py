"""Bytes as text, in the encodings that English and Japanese programs write."""

import re

_ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]
# What a wrong reading leaves behind. The library's own scores miss these in a text that is mostly ASCII.
_GARBLE = re.compile(
    r"""(?=[^\x00-\x7f])(?:
        [\x80-\x9f\ue000-\uf8ff｡｢｣､‚ƒ„†‡ˆ‰‹›˜ŒŠŽ¤¦¨¬¯¸]  # What hardly anyone types
      | (?<=[a-z])[一-鿿] | (?<=[A-Za-z])[｡-ﾟ] | [一-鿿｡-ﾟ](?=[a-z])  # Inside a Western word: don稚
      | (?<![｡-ﾟ])(?![ｶﾕ])[｡-ﾟ](?![｡-ﾟ]) | (?<![ｳｶ-ﾄﾊ-ﾎ])ﾞ | (?<![ﾊ-ﾎ])ﾟ  # Stray kana, unlike a firm's ｶ)
      | (?<![A-Za-zÀ-ž])[¡-ž]{2,}(?![A-Za-zÀ-ž])  # Accents and signs outside any word: ÃË
      | (?<![A-Za-zÀ-ž])[’”–—][A-Za-zÀ-ž] | (?<=\w)[‘“] | •\S  # Punctuation on the wrong side: ”N
    )""",
    re.VERBOSE,
)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_SAMPLE_CHARACTERS = 100_000


def possible_texts(data: bytes) -> list[str]:
    """Empty if it is not text, and several if its bytes do not settle the encoding."""
    from charset_normalizer import from_bytes

    # With no sample to score, valid UTF-8 always wins. Scoring samples reads its "£3" as Shift_JIS.
    matches = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    texts = [str(match) for match in matches if "\0" not in str(match)]
    if len(texts) < 2 or not (first := _NOT_ASCII.search(data)):
        return texts
    garbles = {
        text: len(_GARBLE.findall(text, first.start(), first.start() + _SAMPLE_CHARACTERS)) for text in texts
    }
    return [text for text in texts if garbles[text] == min(garbles.values())]


def decoded(data: bytes) -> str | None:
    """None rather than a guess."""
    texts = possible_texts(data)
    return texts[0] if len(texts) == 1 else None
