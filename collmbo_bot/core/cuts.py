"""Cuts a text short without tearing a value that redaction must still recognise."""

import re

# The start of an address or a long number.
_TORN = re.compile(r"(?:(?<![!-~！-～])[!-~！-～]*[@＠][!-~！-～]*|[0-9０-９][-0-9０-９ 　.()（）－ー]*)\Z")
_LONGEST_TORN = 64


def trim_partial_value(start: str) -> str:
    """Return the start of a text, without a last address or number that the cut may have torn."""
    tail = start[-_LONGEST_TORN:]
    torn = _TORN.search(tail)
    return start[: -len(torn[0])] if torn and torn.start() else start
