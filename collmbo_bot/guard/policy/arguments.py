"""A call's arguments, read once for all rules, and with suspicion: a server may be more lenient."""

import copy
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Self

from collmbo_bot.core.tools import Json

# Why an argument might set a size: its name says so, or it is a number with a name that does not tell.
SizeEvidence = Literal["name", "number"]

# No sign, exponent, separator or leading zero: servers disagree on what those mean.
_AMOUNT = re.compile(r"(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{1,40})?")
_NUMBER_LIKE = re.compile(
    r"(?i)\W*+(?:\d[\d,._ ]*+(?:e[-+]?\d+|[^\W\d]{1,7})?|0x[\da-f]+|inf|infinity|nan)\W*+"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIZE = re.compile(r"(?:size|qty|quantity|amount|notional|margin|risk|lot|unit|share|contract|volume)s?")
_LEVEL = re.compile(r"(?:price|sl|tp|stop|profit|trail|leverage)s?")
# Only at the end of a name: `account_id` is a label, and `account_fraction` is not.
_LABEL = re.compile(r"(?:id|key|symbol|ticker|account|date|time)s?")


def fold(text: str) -> str:
    """What is left when case, width, spaces, punctuation and invisible characters are disregarded."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def sets_size(name: str) -> bool | None:
    """Whether an argument sets the size of an order, going by its name. None if the name does not tell."""
    words = [word.lower() for word in _WORD.findall(name.rpartition(".")[2])]
    if any(map(_SIZE.fullmatch, words)):
        return True
    return False if any(map(_LEVEL.fullmatch, words)) or any(map(_LABEL.fullmatch, words[-1:])) else None


def read_amount(raw: Any) -> Decimal | None:
    """None unless it is plainly a finite number, zero or more."""
    if isinstance(raw, str):
        return Decimal(raw) if _AMOUNT.fullmatch(raw) else None
    if isinstance(raw, bool) or not isinstance(raw, int | float | Decimal):
        return None
    # By way of its text, so that 0.1 is the 0.1 that is sent.
    amount = Decimal(repr(raw) if isinstance(raw, float) else raw)
    return amount if amount.is_finite() and not amount.is_signed() else None


class Argument:
    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.amount = read_amount(raw)

    @cached_property
    def folded(self) -> str:
        return fold(self.raw)

    @cached_property
    def tidied(self) -> str:
        return "".join(
            c for c in unicodedata.normalize("NFKC", self.raw) if c.isprintable() or c == "\n"
        ).strip()

    @cached_property
    def items(self) -> list["Argument"]:
        return [Argument(item) for item in self.raw]


@dataclass(frozen=True)
class Computed:
    """One of a rule's values. With neither `value` nor `doubt`, it is optional and the call has none."""

    value: Argument | None
    doubt: str = ""
    # The arguments that went into it, which a bound on it therefore bounds.
    uses: frozenset[str] = frozenset()
    sets_size: bool = False


class Arguments:
    """Values by dotted path."""

    def __init__(self, arguments: Json) -> None:
        self.values: dict[str, Argument] = {}
        # By folded path. Some servers read `Symbol` as `symbol`, and take whichever comes last.
        self.spellings: dict[str, int] = {}
        pending = [("", arguments)]
        for prefix, mapping in pending:
            for name, raw in mapping.items():
                path = f"{prefix}{name}"
                self.values[path] = Argument(raw)
                folded = fold(path)
                self.spellings[folded] = self.spellings.get(folded, 0) + 1
                if isinstance(raw, dict):
                    pending.append((f"{path}.", raw))
        # What each Cap has found. Many rules share one.
        self.doubts: dict[object, str] = {}
        self.computed: Mapping[str, Computed] = {}

    def with_values(self, computed: Mapping[str, Computed]) -> Self:
        """Return the arguments as one rule sees them, with its values beside them."""
        extended = copy.copy(self)
        extended.computed, extended.doubts = computed, {}
        return extended

    @cached_property
    def conflicts(self) -> dict[str, SizeEvidence]:
        """By path, the arguments that might set the size of the call in place of the one that a rule bounds."""
        values = sorted(self.values.items())
        return {path: found for path, value in values if (found := _evidence(path, value.raw))}


def _evidence(path: str, raw: Any) -> SizeEvidence | None:
    if isinstance(raw, dict):
        # Its members have paths of their own.
        return None
    numeric = False
    pending = [(sets_size(path), raw)]
    for sizing, value in pending:
        if isinstance(value, dict):
            pending += [(sets_size(name), member) for name, member in value.items()]
        elif isinstance(value, list):
            pending += [(sizing, item) for item in value]
        elif sizing and value is not None:
            return "name"
        elif sizing is None and not isinstance(value, bool) and value is not None:
            numeric = numeric or not isinstance(value, str) or bool(_NUMBER_LIKE.fullmatch(value))
    return "number" if numeric else None
