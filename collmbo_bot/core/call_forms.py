"""The form in which a person edits a call's arguments, made from its tool's schema."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any, Literal
from unicodedata import normalize

from collmbo_bot.core.forms import read_field
from collmbo_bot.core.questions import Field
from collmbo_bot.core.strict_json import parse_json
from collmbo_bot.core.tools import Json, object_at, required_in
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase

MAX_CHOICES = 100
_LONGEST_CHOICE = 70

Kind = Literal["text", "number", "choice", "json"]


class InvalidEdit(ValueError):
    """An edit that cannot be taken."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(problems.values()))
        # By argument. What concerns no one argument is under "".
        self.problems = problems


@dataclass(frozen=True)
class ArgumentField:
    name: str
    kind: Kind
    # The present value, as it would be typed. Empty if there is none.
    text: str
    required: bool
    description: str
    # The value of each choice, by its text.
    choices: Json

    def read(self, typed: str) -> Any:
        """Return the value that was typed. Raises ValueError, with words for the person."""
        match self.kind:
            case "text":
                return typed
            case "number":
                return _number(typed)
            case "choice":
                if typed not in self.choices:
                    raise ValueError(phrase("Choose from the list."))
                return self.choices[typed]
            case "json":
                try:
                    return parse_json(typed)
                except ValueError as error:
                    raise ValueError(phrase("This is not valid JSON: {error}", error=error)) from None


def argument_fields(call: Call) -> list[ArgumentField]:
    """Return a field for each argument that the call has, and then for each other that its tool takes."""
    properties, required = object_at(call.schema, "properties"), required_in(call.schema)
    return [
        _field(name, call.arguments.get(name), _resolved(properties.get(name), call.schema), name in required)
        for name in call.arguments | properties
        if name != call.key_parameter
    ]


def edited_arguments(call: Call, typed: Mapping[str, str]) -> Json:
    """Return the arguments with what was typed, by name. A blank takes one out. Raises InvalidEdit.

    A field that was left as it stood keeps its very value, whatever the form did to its text.
    """
    arguments, problems = dict(call.arguments), {}
    for field in argument_fields(call):
        text = typed.get(field.name, field.text).replace("\r\n", "\n").strip()
        if text == field.text:
            continue
        try:
            if text:
                arguments[field.name] = field.read(text)
            else:
                del arguments[field.name]
        except ValueError as error:
            problems[field.name] = str(error)
    if problems:
        raise InvalidEdit(problems)
    return arguments


def _field(name: str, value: Any, schema: Json, required: bool) -> ArgumentField:
    choices = _choices(schema)
    chosen = [text for text, each in choices.items() if json.dumps(each) == json.dumps(value)]
    kind = "choice" if choices and (chosen or value is None) else _kind(value, schema)
    if value is None:
        text = ""
    elif kind == "choice":
        text = chosen[0]
    else:
        text = value if kind == "text" else visible(json.dumps(value, ensure_ascii=False, indent=2))
    description = str(schema.get("description") or "")
    return ArgumentField(name, kind, text, required and value is not None, description, choices)


def _kind(value: Any, schema: Json) -> Kind:
    if value is None:
        kinds: dict[str, Kind] = {"string": "text", "number": "number", "integer": "number"}
        return kinds.get(str(schema.get("type")), "json")
    if isinstance(value, str):
        # A text box would hide or lose invisible characters, and spaces at the ends.
        return "text" if value and visible(value.strip()) == value else "json"
    return "number" if type(value) in (int, float) else "json"


def _choices(schema: Json) -> Json:
    listed = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    values = [each for each in listed if each is not None] if isinstance(listed, list) else []
    choices = {each if isinstance(each, str) else json.dumps(each): each for each in values}
    legible = all(0 < len(text) <= _LONGEST_CHOICE and visible(text.strip()) == text for text in choices)
    return choices if legible and len(choices) == len(values) <= MAX_CHOICES else {}


def _resolved(given: Any, root: Json) -> Json:
    """Return a parameter's schema, seen through a reference and through "this or null"."""
    schema = _mapping(given)
    for _ in range(3):
        branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        others = (
            [b for b in branches if _mapping(b).get("type") != "null"] if isinstance(branches, list) else []
        )
        if len(others) == 1:
            schema = _mapping(others[0]) | {"description": schema.get("description")}
        elif str(schema.get("$ref")).startswith("#/"):
            target = root
            for step in schema["$ref"].split("/")[1:]:
                target = object_at(target, step)
            schema = target | {"description": schema.get("description") or target.get("description")}
    if isinstance(types := schema.get("type"), list) and len(real := [t for t in types if t != "null"]) == 1:
        return schema | {"type": real[0]}
    return schema


def _number(typed: str) -> Any:
    number = read_field(Field("", "", "number"), typed)
    digits = normalize("NFKC", typed).replace(",", "").replace("−", "-")
    if Decimal(digits, Context(traps=[])) != Decimal(repr(number)):
        raise ValueError(phrase("This has more digits than can be sent exactly. Round it."))
    return number


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
