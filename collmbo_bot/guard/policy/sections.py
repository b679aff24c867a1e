"""The kinds of value that the policy file is made of, and how a wrong one is explained."""

import re
from collections.abc import Callable
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.locales.phrases import phrase

_T = TypeVar("_T")
# May be left out, but not left blank: editors are not offered null.
Omissible = Annotated[
    _T | None, GetPydanticSchema(get_pydantic_json_schema=lambda s, handler: handler(s["schema"]))
]


class Misplaced(ValueError):
    """A mistake further down, at `path`."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem)
        self.path = path


class StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(given, dict):
            raise ValueError(phrase("must be a mapping, with keys such as {keys}.", keys=", ".join(keys[:3])))
        for key, value in given.items():
            if key not in keys:
                near = get_close_matches(key.lower(), keys, n=1)
                advice = (
                    phrase("Did you mean {near}?", near=near[0])
                    if near
                    else phrase("Here you can use: {keys}.", keys=", ".join(keys))
                )
                raise Misplaced(phrase("is not a known key. {advice}", advice=advice), key)
            if value is None:
                raise Misplaced(
                    phrase("has no value. Give one or remove the key. A # starts a comment."), key
                )
        return given


def listed(value: Any) -> Any:
    if value == []:
        raise ValueError(phrase("is an empty list. Add an item or remove the key."))
    return value if isinstance(value, list) else [value]


def one_or_many(item: Any) -> BeforeValidator:
    """For a list that may be written as its only item."""
    return BeforeValidator(listed, json_schema_input_type=item | list[item])


def names(pattern: str, advice: str, tidy: Callable[[str], str] = str) -> PlainValidator:
    """One name, or a list of them."""

    def read(value: Any) -> tuple[str, ...]:
        for index, name in enumerate(given := listed(value)):
            if not isinstance(name, str) or not name.isprintable() or not re.fullmatch(pattern, name):
                raise Misplaced(
                    phrase("cannot be {name}. {advice}", name=quoted(str(name)), advice=advice), index
                )
        return tuple(map(tidy, given))

    name = Annotated[str, WithJsonSchema({"type": "string", "pattern": f"^(?:{pattern})$"})]
    return PlainValidator(read, json_schema_input_type=name | list[name])


def _amount(value: Any) -> Decimal:
    if type(value) not in (int, Decimal) or value < 0:
        raise ValueError(phrase("must be a number, zero or more, without quotes or a unit."))
    return Decimal(value)


def _scalar(value: Any) -> str | bool | Decimal:
    if value is None or isinstance(value, list | dict):
        raise ValueError(phrase("must be a text, a number, true or false."))
    return value if isinstance(value, str | bool) else _amount(value)


def _percentage(value: Any) -> Decimal:
    if not (isinstance(value, str) and re.fullmatch(_PERCENTAGE, value)):
        raise ValueError(phrase("must be a percentage, such as 2%."))
    return Decimal(value.removesuffix("%")) / 100


def _tolerance(value: Any) -> Decimal | dict[str, Decimal]:
    if isinstance(value, dict):
        return {name: _percentage(each) for name, each in value.items()}
    return _percentage(value)


def _group(name: str) -> str:
    return name if re.fullmatch(r"S[A-Z0-9]{6,}", name) else name.removeprefix("@").lower()


_NAME = r"[^\s,、](?:[^,、]*[^\s,、])?"
_PERCENTAGE = r"[0-9]{1,6}(\.[0-9]{1,10})?%"
_AS_LIST = phrase("Write one name, or a list such as [one, two].")

Amount = Annotated[Decimal, PlainValidator(_amount), WithJsonSchema({"type": "number", "minimum": 0})]
Scalar = Annotated[
    str | bool | Decimal, PlainValidator(_scalar), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Scalars = Annotated[list[Scalar], BeforeValidator(listed)]
_Percentage = Annotated[str, WithJsonSchema({"type": "string", "pattern": f"^{_PERCENTAGE}$"})]
Tolerance = Annotated[
    Decimal | dict[str, Decimal],
    PlainValidator(_tolerance, json_schema_input_type=_Percentage | dict[str, _Percentage]),
]
Names = Annotated[tuple[str, ...], names(_NAME, _AS_LIST)]
Globs = Annotated[tuple[str, ...], names(_NAME, _AS_LIST, str.lower)]
GroupNames = Annotated[
    tuple[str, ...], names(r"@?[^\s,、@#]+", phrase("Write a user group's handle or id."), _group)
]
# Ids only: a name can be changed, and a rule that matched nobody would refuse nothing.
People = Annotated[
    tuple[str, ...], names(r"[UW][A-Z0-9]+|you", phrase("Write a member id, such as U012AB3CD."))
]
ChannelIds = Annotated[
    tuple[str, ...], names(r"[CDG][A-Z0-9]+|terminal", phrase("Write a channel id, such as C012AB3CD."))
]
