"""Reads JSON that must mean the same to a person and to any server."""

import json
import math
from decimal import Context, Decimal
from typing import Any


def parse_json(text: str) -> Any:
    """Raises ValueError."""
    try:
        value = json.loads(text, parse_float=_exact, parse_constant=_exact, object_pairs_hook=_agreeing)
        json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise ValueError("they are nested too deeply") from None
    except UnicodeError:
        raise ValueError("they hold half of a surrogate pair") from None
    return value


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that raises ValueError for a name given twice, since readers differ on which counts."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError
    return members


def _agreeing(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the object, unless a name in it has two values. A mere repeat has one meaning."""
    members: dict[str, Any] = {}
    for name, value in pairs:
        if members.setdefault(name, value) != value:
            raise ValueError(f"{name[:40]!r} has two values")
    return members


def _exact(text: str) -> float:
    """An amount must not be rounded on its way."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    if Decimal(text, Context(traps=[])) != Decimal(repr(number)):
        raise ValueError(f"{text[:40]} has more digits than a number can carry. Round it, or send a string")
    return number
