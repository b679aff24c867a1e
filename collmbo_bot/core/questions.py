"""What a server may ask a person: a form to fill in, or a page to visit."""

from dataclasses import dataclass, field
from typing import Literal

Value = str | int | float | bool | list[str]


@dataclass(frozen=True)
class Choice:
    value: str
    label: str


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    kind: Literal["text", "number", "integer", "boolean", "choice", "choices"] = "text"
    description: str = ""
    required: bool = False
    default: Value | None = None
    choices: tuple[Choice, ...] = ()
    # Bounds on a number's value, a text's length, or how many are chosen.
    minimum: float | None = None
    maximum: float | None = None
    format: Literal["email", "uri", "date", "date-time"] | None = None


@dataclass(frozen=True)
class Question:
    message: str
    fields: tuple[Field, ...] = ()
    # Set when the person is to visit a page instead. Always http or https.
    url: str | None = None


@dataclass(frozen=True)
class Answer:
    action: Literal["accept", "decline", "cancel"]
    values: dict[str, Value] = field(default_factory=dict)
