"""A followed feed, and how its events look in a conversation."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from collmbo_bot.core.tools import Server
from collmbo_bot.core.visible import visible
from collmbo_bot.features.standing.instruction import Instruction
from collmbo_bot.locales.phrases import phrase

SHOWN_CHARACTERS = 2_000
# Each line repeats the names that it is nested under, which must not multiply an event's size.
_PREFIX_LENGTH = 100


@dataclass(frozen=True)
class Feed(Instruction):
    server: Server
    # The types of event to show. Empty for all.
    types: tuple[str, ...] = ()
    last_event_id: str = ""

    @property
    def events(self) -> str:
        types = ", ".join(self.types) or phrase("all")
        return phrase("{types} events from {server}", types=types, server=self.server.name)

    @property
    def title(self) -> str:
        return phrase("Follow {feed_title}", feed_title=self.events)

    @property
    def when(self) -> str:
        return phrase("Live.")

    @property
    def subject(self) -> str:
        return phrase("following {feed_title}", feed_title=self.events)


def event_text(server: str, kind: str, data: str, mask: Callable[[str], str]) -> str:
    with suppress(ValueError, RecursionError):
        # Numbers stay as they were written: a float would round a price or an id.
        fields = json.loads(data, parse_float=str, parse_int=str)
        if isinstance(fields, dict):
            data = "\n".join(_lines(fields, ""))
    text = visible(mask(f"{server}: {kind}\n{data}"))
    more = len(text) - SHOWN_CHARACTERS
    if more <= 0:
        return text
    return phrase("{text}… ({count} more characters)", text=text[:SHOWN_CHARACTERS], count=f"{more:,}")


def _lines(fields: dict[str, object], prefix: str) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _lines(value, f"{prefix}{name}."[-_PREFIX_LENGTH:])
        else:
            yield f"{prefix}{name}: {_inline(value)}"


def _inline(value: object) -> str:
    match value:
        case str():
            return value
        case list():
            return f"[{', '.join(map(_inline, value))}]"
        case dict():
            return f"{{{', '.join(_lines(value, ''))}}}"
    return json.dumps(value)
