"""What an event looks like in a conversation."""

import hashlib
import json
from contextlib import suppress

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.visible import visible

SHOWN_CHARACTERS = 2_000


def event_text(server: str, kind: str, data: str, secrets: Secrets) -> str:
    with suppress(ValueError, RecursionError):
        # Numbers stay as they were written: a float would round a price or an id.
        fields = json.loads(data, parse_float=str, parse_int=str)
        if isinstance(fields, dict):
            data = "\n".join(_lines(fields, ""))
    text = secrets.mask(f"{server}: {kind}\n{data}")
    more = len(text) - SHOWN_CHARACTERS
    return visible(text[:SHOWN_CHARACTERS]) + (f"… ({more:,} more characters)" if more > 0 else "")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _lines(fields: dict[str, object], prefix: str) -> list[str]:
    lines = []
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            lines += _lines(value, f"{prefix}{name[:100]}."[-200:])
        else:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"{prefix}{name}: {shown}")
    return lines
