"""Reads YAML strictly, with the line of each value. What YAML versions read differently is refused."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import yaml

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import SetupError

MAX_DEPTH = 30
# With aliases written out. A thousand long rules have a tenth of this.
MAX_VALUES = 500_000

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?")
_NUMBER_LIKE = re.compile(r"(?i)[-+]?(?:\.?\d[\d_,:.]*(?:e[-+]?\d+)?|0[xob][\da-f_]+|\.inf|\.nan)")


class DocumentError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(phrase("line {line}: {problem}", line=line, problem=problem))

    def in_file(self, source: str) -> SetupError:
        return SetupError(phrase("{source}: {mistake}", source=source, mistake=self))


@dataclass
class Node:
    value: Any
    line: int
    children: dict[str | int, "Node"] = field(default_factory=dict)
    size: int = 1
    depth: int = 0

    def line_of(self, path: Sequence[str | int]) -> int:
        """Steps that the file does not have are passed over: a shorthand leaves some out."""
        node = self
        for step in path:
            node = node.children.get(step, node)
        return node.line


def quoted(text: str) -> str:
    """Someone else's text, fit for a one-line message."""
    shown = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text[:100])
    return f'"{shown}…"' if len(text) > 100 else f'"{shown}"'


def read_document(text: str) -> Node:
    try:
        # Events, not yaml.load: it keeps the last of two equal keys, and its recursion has no bound.
        events = yaml.parse(text, Loader=yaml.CSafeLoader)
        roots = [_read(next(events), events, {}, 0) for e in events if isinstance(e, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        start = error.context_mark.line if error.context_mark else line
        within = phrase(" in what starts on line {start}", start=start + 1) if start != line else ""
        advice = phrase("Indent with spaces, and quote text that starts with @ or * or holds a colon.")
        raise DocumentError(
            line + 1,
            phrase(
                "not valid YAML: {problem}{within}. {advice}",
                problem=error.problem,
                within=within,
                advice=advice,
            ),
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise DocumentError(line + 1, phrase("there is a control character. Remove it.")) from None
    if len(roots) > 1:
        raise DocumentError(roots[1].line, phrase("a second document starts here. Remove the --- line."))
    return roots[0] if roots else Node(None, 1)


def _read(event: Any, events: Iterator[Any], anchors: dict[str, Node], depth: int) -> Node:
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        if (known := anchors.get(event.anchor or "")) is None:
            raise DocumentError(
                line,
                phrase(
                    "*{anchor} names no earlier anchor. Quote a pattern that starts with *.",
                    anchor=event.anchor,
                ),
            )
        return Node(known.value, line, known.children, known.size, known.depth)
    if event.tag:
        raise DocumentError(line, phrase("YAML tags are not supported. Quote text that starts with !."))
    if depth > MAX_DEPTH:
        raise DocumentError(line, phrase("this is nested more than {most} deep.", most=MAX_DEPTH))
    if isinstance(event, yaml.ScalarEvent):
        node = Node(event.value if event.style else _plain(event.value, line), line)
    else:
        node = _collection(event, events, anchors, depth)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _collection(start: Any, events: Iterator[Any], anchors: dict[str, Node], depth: int) -> Node:
    keyed = isinstance(start, yaml.MappingStartEvent)
    node = Node(None, start.start_mark.line + 1)
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        key = _key(event, node) if keyed else len(node.children)
        child = node.children[key] = _read(next(events) if keyed else event, events, anchors, depth + 1)
        child.line = event.start_mark.line + 1
        node.size += child.size
        node.depth = max(node.depth, child.depth + 1)
        if node.size > MAX_VALUES or node.depth > MAX_DEPTH:
            raise DocumentError(
                child.line, phrase("with its aliases written out, the policy is too large. Use fewer.")
            )
    values = {key: child.value for key, child in node.children.items()}
    node.value = values if keyed else list(values.values())
    return node


def _key(event: Any, mapping: Node) -> str:
    line = event.start_mark.line + 1
    if not isinstance(event, yaml.ScalarEvent) or event.value == "<<":
        raise DocumentError(line, phrase("a key must be plain text. Merging with << is not supported."))
    if not event.style and event.value.isdecimal():
        raise DocumentError(
            line,
            phrase("{value} stands where a key should. Write numbers without commas.", value=event.value),
        )
    if first := mapping.children.get(event.value):
        raise DocumentError(
            line,
            phrase(
                "{value} is already on line {line}. Keep one.", value=quoted(event.value), line=first.line
            ),
        )
    return event.value


def _plain(text: str, line: int) -> Any:
    if (word := text.lower()) in _WORDS:
        return _WORDS[word]
    if word in ("yes", "no", "on", "off"):
        raise DocumentError(
            line,
            phrase("{text} is ambiguous in YAML. Write true or false, or quote it if it is text.", text=text),
        )
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number[1] else int(text)
    if _NUMBER_LIKE.fullmatch(text):
        advice = phrase("Write a number in plain digits, such as 2000 or 0.5, or quote it if it is text.")
        raise DocumentError(
            line, phrase("{text} is ambiguous in YAML. {advice}", text=text[:40], advice=advice)
        )
    return text
