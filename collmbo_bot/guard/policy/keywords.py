"""JSON Schema keywords with a third answer, None, for "cannot tell".

A validator will not do: its `maximum` passes whatever is not a number, and its `not` turns junk into a match.
"""

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from collmbo_bot.guard.policy.arguments import Argument, fold, read_amount
from collmbo_bot.guard.policy.spec import Keywords
from collmbo_bot.locales.phrases import joined, phrase

PATTERN_SECONDS = 0.1

Truth = bool | None
_TYPES = {"string": str, "boolean": bool, "array": list, "object": dict}


@dataclass(frozen=True)
class Test:
    run: Callable[[Argument], Truth]
    # Completes "size_usd is …".
    words: str
    bounds_amount: bool = False
    # If not empty: it is False of any string that does not fold to one of these.
    only_near: frozenset[str] = frozenset()


def compile_keywords(keywords: Keywords) -> Test:
    tests = [*_of_amounts(keywords), *_of_lengths(keywords), *_of_values(keywords), *_of_parts(keywords)]
    if not tests:
        return Test(lambda value: None if value.raw is None else True, phrase("given"))
    return _joined(tests, decisive=False)


def _joined(tests: Sequence[Test], *, decisive: bool) -> Test:
    if len(tests) == 1:
        return tests[0]
    return Test(
        lambda value: _settled({test.run(value) for test in tests}, decisive),
        joined(phrase(" or ") if decisive else phrase(" and "), [test.words for test in tests]),
        any(test.bounds_amount for test in tests),
    )


def _settled(answers: set[Truth], decisive: bool) -> Truth:
    """One `decisive` answer settles it: False for "and", True for "or"."""
    return decisive if decisive in answers else None if None in answers else not decisive


def _of_amounts(keywords: Keywords) -> Iterator[Test]:
    def test(bound: Decimal, holds: Callable[[Decimal, Decimal], bool], words: str) -> Test:
        return Test(lambda v: None if v.amount is None else holds(v.amount, bound), words, True)

    if (bound := keywords.minimum) is not None:
        yield test(bound, operator.ge, phrase("at least {bound}", bound=f"{bound:f}"))
    if (bound := keywords.exclusive_minimum) is not None:
        yield test(bound, operator.gt, phrase("above {bound}", bound=f"{bound:f}"))
    if (bound := keywords.maximum) is not None:
        yield test(bound, operator.le, phrase("at most {bound}", bound=f"{bound:f}"))
    if (bound := keywords.exclusive_maximum) is not None:
        yield test(bound, operator.lt, phrase("below {bound}", bound=f"{bound:f}"))
    if (bound := keywords.multiple_of) is not None:
        yield test(bound, _is_multiple, phrase("a multiple of {bound}", bound=f"{bound:f}"))


def _is_multiple(amount: Decimal, step: Decimal) -> bool:
    return Fraction(amount) % Fraction(step) == 0


def _of_lengths(keywords: Keywords) -> Iterator[Test]:
    def test(bound: int, kind: type[Sized], holds: Callable[[int, int], bool], words: str) -> Test:
        return Test(lambda v: holds(len(v.raw), bound) if isinstance(v.raw, kind) else None, words)

    if (bound := keywords.min_length) is not None:
        yield test(bound, str, operator.ge, phrase("at least {bound} characters long", bound=bound))
    if (bound := keywords.max_length) is not None:
        yield test(bound, str, operator.le, phrase("at most {bound} characters long", bound=bound))
    if (bound := keywords.min_items) is not None:
        yield test(bound, list, operator.ge, phrase("a list of at least {bound}", bound=bound))
    if (bound := keywords.max_items) is not None:
        yield test(bound, list, operator.le, phrase("a list of at most {bound}", bound=bound))


def _of_values(keywords: Keywords) -> Iterator[Test]:
    if keywords.const is not None:
        yield _one_of([keywords.const])
    if keywords.enum is not None:
        yield _one_of(keywords.enum)
    if keywords.pattern is not None:
        yield _matching(keywords.pattern)
    if keywords.type == "number":
        yield Test(lambda v: v.amount is not None or None, phrase("a number"))
    elif keywords.type == "integer":
        yield Test(
            lambda v: None if v.amount is None else _is_multiple(v.amount, Decimal(1)),
            phrase("a whole number"),
        )
    elif keywords.type:
        kind = _TYPES[keywords.type]
        yield Test(lambda v: isinstance(v.raw, kind) or None, phrase("of type {type}", type=keywords.type))


def _of_items(test: Test, *, decisive: bool) -> Test:
    def run(value: Argument) -> Truth:
        # To many servers an empty list means "all".
        if not isinstance(value.raw, list) or not value.raw:
            return None
        return _settled(set(map(test.run, value.items)), decisive)

    return Test(
        run,
        phrase("a list in which an item is {words}", words=test.words)
        if decisive
        else phrase("a list in which every item is {words}", words=test.words),
        test.bounds_amount,
    )


def _of_parts(keywords: Keywords) -> Iterator[Test]:
    if keywords.items:
        yield _of_items(compile_keywords(keywords.items), decisive=False)
    if keywords.contains:
        yield _of_items(compile_keywords(keywords.contains), decisive=True)
    if keywords.any_of:
        yield _joined([compile_keywords(part) for part in keywords.any_of], decisive=True)
    yield from map(compile_keywords, keywords.all_of)
    if keywords.not_:
        inner = compile_keywords(keywords.not_)
        yield Test(
            lambda v: None if (truth := inner.run(v)) is None else not truth,
            phrase("not {words}", words=inner.words),
            inner.bounds_amount,
        )


def _one_of(choices: Sequence[str | bool | Decimal]) -> Test:
    texts = {choice for choice in choices if isinstance(choice, str)}
    flags = {choice for choice in choices if isinstance(choice, bool)}
    amounts = {choice for choice in choices if isinstance(choice, Decimal)}
    near_texts = {fold(text) for text in texts} | {""}
    near_amounts = {read_amount(text) for text in texts} - {None}

    def run(value: Argument) -> Truth:
        raw = value.raw
        if (isinstance(raw, str) and raw in texts) or value.amount in amounts:
            return True
        if isinstance(raw, bool):
            return raw in flags if flags else None
        if value.amount in near_amounts:
            return None
        if isinstance(raw, str) and texts:
            return (
                None if value.folded in near_texts or flags or (amounts and value.amount is None) else False
            )
        return False if amounts and value.amount is not None else None

    words = [str(choice).lower() if isinstance(choice, bool) else str(choice) for choice in choices]
    listing = ", ".join(words[:12]) + (", …" if len(words) > 12 else "")
    return Test(
        run,
        phrase("one of {listing}", listing=listing) if len(words) > 1 else listing,
        bool(amounts),
        frozenset(() if flags or amounts or near_amounts else near_texts),
    )


def _matching(pattern: str) -> Test:
    import regex

    # As in JSON Schema, \d means an ASCII digit.
    exact, lenient = regex.compile(pattern, regex.ASCII), regex.compile(pattern, regex.IGNORECASE)

    def run(value: Argument) -> Truth:
        if not isinstance(value.raw, str):
            return None
        try:
            near = lenient.search(value.tidied, timeout=PATTERN_SECONDS)
            if exact.search(value.raw, timeout=PATTERN_SECONDS):
                # `$` also matches before a final newline.
                return True if near and value.raw == value.raw.strip() else None
        except TimeoutError:
            return None
        return None if near else False

    return Test(run, phrase("a match for {pattern}", pattern=pattern))
