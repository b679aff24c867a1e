"""Reads the lines of an export, which anyone may have edited."""

import json
from typing import Any

from collmbo_bot.guard.receipts.chain import ChainEnd, Receipt


def read_line(line: str) -> Receipt | ChainEnd | None:
    """None unless the line has exactly the fields of a receipt or an end: any other would go unsigned."""
    try:
        fields = json.loads(line, object_pairs_hook=_unambiguous)
        value = ChainEnd(**fields) if "receipts" in fields else Receipt(**fields)
    except (ValueError, TypeError, RecursionError):
        return None
    if isinstance(value, ChainEnd):
        return value if _is_count(value.receipts) and _are_text(value.link, value.signature) else None
    sound = (
        _is_count(value.number)
        and _are_text(value.previous, value.hash, value.signature)
        and isinstance(value.parts, list)
        and all(map(_is_part, value.parts))
    )
    return value if sound else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Readers differ on which of two equal names counts.
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields


def _is_part(part: Any) -> bool:
    if not (isinstance(part, dict) and "role" in part and _are_text(*part, *part.values())):
        return False
    return "erased" not in part or part.keys() == {"role", "erased", "signature"}


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**53


def _are_text(*values: Any) -> bool:
    try:
        "".join(values).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True
