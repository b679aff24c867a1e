"""Bytes as text, in the encodings that English and Japanese programs write."""

_ENCODINGS = ["utf_8", "utf_16", "cp932", "euc_jp", "cp1252"]


def decoded(data: bytes) -> str | None:
    """None if it is not text."""
    from charset_normalizer import from_bytes

    # With no sample to score, valid UTF-8 always wins. Scoring samples reads its "£3" as Shift_JIS.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return None if match is None or "\0" in (text := str(match)) else text
