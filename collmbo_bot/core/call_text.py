"""Words a call for the person who must approve it: in one line, and as labelled fields.

All of it is built from the arguments that will be sent. A value that could pass for anything else is quoted.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any, NamedTuple

import regex

from collmbo_bot.core.assessments import shown_number
from collmbo_bot.core.tools import object_at, required_in
from collmbo_bot.core.turns import Call, Edit
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import joined, phrase

SUMMARY_LENGTH = 200
_LONGEST_IN_SUMMARY = 70
_VALUES_IN_SUMMARY = 2
_LONGEST_IN_CHANGE = 80
_DEEPEST = 6
_NAME = regex.compile(r"[\w-]+")
_WORD = regex.compile(r"[\w@./:+%#-]+")
_SENTENCE = regex.compile(r'[^\s"\[{\\](?:[^\n\\]*[^\s\\])?')
# Right-to-left letters change the order in which the figures beside them show.
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{Bidi_Class=AN}]")

ArgumentPath = tuple[str | int, ...]


class LabelledValue(NamedTuple):
    path: ArgumentPath
    value: Any

    @property
    def label(self) -> str:
        """Such as `legs[0].qty`."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{_name(step)}" for step in self.path)
        return "".join(steps).removeprefix(".")

    @property
    def is_multiline(self) -> bool:
        return isinstance(self.value, str) and "\n" in self.value.strip()

    @property
    def text(self) -> str:
        """On one line, unless it `is_multiline`."""
        return visible(self.value) if self.is_multiline else _written(self.value, _SENTENCE)


def labelled_values(call: Call) -> list[LabelledValue]:
    """Return every value of the call, nested ones too. The tool's schema orders them, not the model."""
    in_schema = dict.fromkeys([*required_in(call.schema), *object_at(call.schema, "properties")])
    order = {name: place for place, name in enumerate(in_schema)}
    names = sorted(call.arguments, key=lambda name: order.get(name, len(order)))
    return [leaf for name in names for leaf in _leaves((name,), call.arguments[name])]


def summary(calls: Sequence[Call]) -> str:
    """Say in one line what the calls do. No value is cut short, and what is left out is counted."""
    if len(calls) == 1:
        return _summary_of(calls[0])
    each = joined("; ", map(_summary_of, calls[:3]))
    if len(calls) > 3 or len(each) > SUMMARY_LENGTH:
        counts = Counter(map(_title, calls))
        titles = [f"{title} ×{count}" for title, count in counts.items()]
        each = _within(titles, SUMMARY_LENGTH)
    line = phrase("{count} calls: {calls}", count=len(calls), calls=each)
    totals = _totals(calls)
    return phrase("{calls} (in all, {totals})", calls=line, totals=totals) if totals else line


def changes(edit: Edit) -> list[str]:
    """Return a line for each argument that the edit changed."""

    def side(arguments: dict[str, Any], name: str) -> str:
        if name not in arguments:
            return phrase("(not given)")
        text = _written(arguments[name], _WORD)
        return text if len(text) <= _LONGEST_IN_CHANGE else phrase("(a long value)")

    return [
        phrase(
            "{name} from {before} to {after}",
            name=_name(name)[:_LONGEST_IN_CHANGE],
            before=side(edit.before, name),
            after=side(edit.after, name),
        )
        for name in edit.before | edit.after
    ]


def _summary_of(call: Call) -> str:
    leaves = [leaf for leaf in labelled_values(call) if leaf.path != (call.key_parameter,)]
    parts = [f"{leaf.label}={_written(leaf.value, _WORD)}" for leaf in leaves]
    values = call.assessment.values if call.assessment else ()
    numbers = dict.fromkeys(f"{value.name} {value.shown}" for value in values if value.is_number)
    summed = {limit.sum for limit in call.assessment.limits} if call.assessment else set()
    figures = sorted(numbers, key=lambda text: text.partition(" ")[0] not in summed)[:_VALUES_IN_SUMMARY]
    worked_out = ", ".join(each for each in figures if len(each) <= _LONGEST_IN_SUMMARY)
    title = _title(call)
    room = SUMMARY_LENGTH - len(title) - len(worked_out)
    line = joined(": ", [title, _within(parts, room, _LONGEST_IN_SUMMARY)]) if parts else title
    return joined(" → ", [line, worked_out]) if worked_out else line


def _within(parts: Sequence[str], room: int, longest: int = SUMMARY_LENGTH) -> str:
    """Join the parts that fit whole, and count the others."""
    shown = []
    for part in parts:
        if len(part) <= min(room, longest) and not _RIGHT_TO_LEFT.search(part):
            shown.append(part)
            room -= len(part) + 2
    if left := len(parts) - len(shown):
        shown.append(phrase("+{count} more", count=left))
    return joined(", ", shown)


def _totals(calls: Sequence[Call]) -> str:
    """Add up each value that a limit adds up, where every call has it. A sum of prices would mean nothing."""
    amounts: dict[tuple[str, str], list[Decimal]] = defaultdict(list)
    for found in (call.assessment for call in calls if call.assessment):
        summed = {(limit.rule, limit.sum) for limit in found.limits}
        for value in found.values:
            if (value.rule, value.name) in summed and value.is_number and value.text:
                amounts[value.rule, value.name].append(Decimal(value.text))
    with localcontext(prec=MAX_PREC):
        totals = [
            f"{name} {shown_number(sum(each, Decimal(0)))}"
            for (_, name), each in amounts.items()
            if len(each) == len(calls)
        ]
    return ", ".join([each for each in dict.fromkeys(totals) if len(each) <= _LONGEST_IN_SUMMARY][:2])


def _title(call: Call) -> str:
    names = (call.server.name, call.tool) if call.server else (call.tool,)
    return " / ".join(_written(name if len(name) <= 64 else f"{name[:64]}…", _WORD) for name in names)


def _leaves(path: ArgumentPath, value: Any) -> Iterator[LabelledValue]:
    if not (value and isinstance(value, dict | list)) or len(path) >= _DEEPEST:
        yield LabelledValue(path, value)
        return
    for step, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves((*path, step), member)


def _name(name: str) -> str:
    return _written(name, _NAME)


def _written(value: Any, bare: "regex.Pattern[str]") -> str:
    """Return the value as JSON, or without its quotes if it is a text of the `bare` form."""
    is_plain = isinstance(value, str) and value not in ("true", "false", "null") and bare.fullmatch(value)
    if is_plain and visible(value) == value:
        return str(value)
    return visible(json.dumps(value, ensure_ascii=False))
