"""What the policy found out about a call. Its card shows this, and its receipt records it."""

from dataclasses import dataclass
from decimal import MAX_PREC, ROUND_UP, Context, Decimal, localcontext

from collmbo_bot.locales.phrases import phrase

PERIODS = {
    "minute": phrase("minute"),
    "hour": phrase("hour"),
    "day": phrase("day"),
    "week": phrase("week"),
    "month": phrase("month"),
}
_SHOWN_DIGITS = 6
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True)
class Fact:
    """What a read-only tool answered when the host asked it on a rule's behalf."""

    name: str
    server: str
    tool: str
    # As JSON.
    arguments: str
    # Empty if there is a problem, or if the answer was too long to keep.
    text: str = ""
    sha256: str = ""
    problem: str = ""
    # It is from the asker's own account.
    private: bool = False


@dataclass(frozen=True)
class RuleValue:
    """One of a rule's `values`, as it was worked out for a call."""

    rule: str
    name: str
    # Exact: a number in plain digits, a text, "true" or "false". None if it could not be worked out.
    text: str | None
    is_number: bool = False
    # The fraction by which a number may move between the card and sending.
    tolerance: Decimal = Decimal(0)

    @property
    def shown(self) -> str:
        if self.text is None:
            return phrase("not known")
        return shown_number(Decimal(self.text)) if self.is_number else _short(self.text)

    def has_moved_from(self, before: "RuleValue") -> bool:
        if not (self.is_number and before.is_number and self.text and before.text):
            return self.text != before.text
        with localcontext(prec=MAX_PREC):
            return abs(Decimal(self.text) - Decimal(before.text)) > abs(Decimal(before.text)) * self.tolerance


@dataclass(frozen=True)
class LimitBalance:
    """Where a running limit would stand after a call."""

    rule: str
    # The argument or value that it adds up. Empty if it counts calls.
    sum: str
    per: str
    maximum: Decimal
    # Whether a call that goes over needs approval, and is not refused.
    asks: bool = False
    # For a limit with `by`: the call's value of that argument, such as "AAPL".
    key: str = ""
    # Below zero only if it asks.
    left: Decimal = Decimal(0)

    @property
    def shown(self) -> str:
        what = self.sum or phrase("calls")
        if self.key:
            what = phrase("{what} for {key}", what=what, key=_short(self.key))
        limit = phrase(
            "{maximum} {what} per {period}",
            maximum=shown_number(self.maximum),
            what=what,
            period=PERIODS[self.per],
        )
        if self.asks:
            limit = phrase("{limit}, past which it needs more approval", limit=limit)
        amount = shown_number(self.left.copy_abs())
        if self.left < 0:
            return phrase("After this call: {amount} over {limit}", amount=amount, limit=limit)
        return phrase("After this call: {amount} left of {limit}", amount=amount, limit=limit)


@dataclass(frozen=True)
class Assessment:
    # The SHA-256 of the policy's text.
    policy: str = ""
    # The rule that refused the call, or else all that applied to it.
    rules: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    values: tuple[RuleValue, ...] = ()
    limits: tuple[LimitBalance, ...] = ()
    # The paths of the result's fields that the receipt is to keep.
    keep: tuple[str, ...] = ()

    @property
    def private(self) -> bool:
        """Whether its values come from the asker's own account, and so must not show in a channel."""
        return any(fact.private for fact in self.facts)

    @property
    def lines(self) -> list[str]:
        """The values and the limits, for a card. Several rules often work out the same value."""
        values = (phrase("{name}: {value}", name=value.name, value=value.shown) for value in self.values)
        return list(dict.fromkeys([*values, *(limit.shown for limit in self.limits)]))

    def moves_since(self, before: "Assessment") -> list[str]:
        """Return a sentence for each value that is no longer what an approver saw."""
        seen = {(value.rule, value.name): value for value in before.values}
        pairs = ((seen.get((v.rule, v.name), RuleValue(v.rule, v.name, None)), v) for v in self.values)
        moves = (
            phrase(
                "{name} was {before} on the last card, and is {now} now.",
                name=new.name,
                before=old.shown,
                now=new.shown,
            )
            for old, new in pairs
            if new.has_moved_from(old)
        )
        return list(dict.fromkeys(moves))


def shown_number(number: Decimal) -> str:
    """Write a number with thousands separators. One with a long fraction is rounded up, and marked with ≈."""
    digits = max(_SHOWN_DIGITS, number.adjusted() + 3)
    short = Context(prec=digits, rounding=ROUND_UP).normalize(number)
    cents = short.as_tuple().exponent == -1 and short.copy_abs() >= 1
    return f"{'' if short == number else '≈'}{short:{',.2f' if cents else ',f'}}"


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}…"
