"""What a rule asks the host to read, and what the host found."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from collmbo_bot.core.assessments import Fact
from collmbo_bot.core.strict_json import without_repeats
from collmbo_bot.locales.phrases import phrase

MAX_CHARACTERS = 1_000_000
# Of a longer answer, the call and its receipt keep only a digest.
KEPT_CHARACTERS = 10_000
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class FactRequest:
    """Equal requests are read once, whichever rules and calls of a round make them."""

    name: str = field(compare=False)
    server: str
    tool: str
    # As JSON, with sorted keys.
    arguments: str
    seconds: float = field(default=0, compare=False)


@dataclass(frozen=True)
class FactAnswer:
    text: str = ""
    # In the host's own words. Completes "the fact quote …".
    problem: str = ""
    private: bool = False

    @cached_property
    def data(self) -> Any:
        """None if there is a problem, or the text is not JSON."""
        return None if self.problem else json_in(self.text)

    def recorded(self, request: FactRequest) -> Fact:
        return Fact(
            request.name,
            request.server,
            request.tool,
            request.arguments,
            self.text if len(self.text) <= KEPT_CHARACTERS else "",
            hashlib.sha256(self.text.encode(errors="backslashreplace")).hexdigest() if self.text else "",
            self.problem,
            self.private,
        )


FactSource = Callable[[FactRequest], FactAnswer]
NOT_READ = FactAnswer(problem=phrase("was not read"))


def no_facts(request: FactRequest) -> FactAnswer:
    return NOT_READ


def json_in(text: str) -> Any:
    """Return the JSON of a result's text, with exact numbers, or None if it has none.

    A server may send a list as one block for each item, and its structured content after a sentence for people.
    """
    if len(text) > MAX_CHARACTERS:
        return None
    for candidate in text, text.rpartition("\n\n")[2]:
        try:
            found = _values_in(candidate)
        except (ValueError, ArithmeticError, RecursionError):
            continue
        if candidate is text or (len(found) == 1 and isinstance(found[0], dict)):
            return found[0] if len(found) == 1 else found or None
    return None


def _values_in(text: str) -> list[Any]:
    decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=without_repeats)
    found, text, at = [], text.strip(), 0
    while at < len(text):
        value, at = decoder.raw_decode(text, at)
        found.append(value)
        if at < len(text) and not text.startswith("\n", at):
            raise ValueError
        at = space.end() if (space := _SPACE.match(text, at)) else at
    return found
