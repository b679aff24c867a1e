"""The bot's own words. They are English everywhere, until a surface translates them for a reader."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Self


class Phrase(str):
    """English text that remembers how it was made. Logs, receipts and the model see only a string.

    Slicing it, or putting it in an f-string, gives plain English: use `phrase` or `joined` to build on one.
    """

    template: str
    values: Mapping[str, str]

    @classmethod
    def of(cls, english: str, template: str, values: Mapping[str, str]) -> Self:
        made = cls(english)
        made.template, made.values = template, values
        return made

    def __str__(self) -> str:
        # So that it survives `str(error)`.
        return self


def phrase(template: str, /, **values: object) -> str:
    """`template` is a literal, and the id in the catalogue. A value is translated only if it is a Phrase."""
    texts = {name: str(value) for name, value in values.items()}
    return Phrase.of(template.format_map(texts), template, texts)


def joined(separator: str, parts: Iterable[str]) -> str:
    """`separator.join`, for phrases."""
    values = {f"p{number}": part for number, part in enumerate(parts)}
    template = "{s}".join(f"{{{name}}}" for name in values)
    return Phrase.of(separator.join(values.values()), template, values | {"s": separator})


def worded(english: str, like: object) -> str:
    """This English, which is translated as the other phrase is."""
    return Phrase.of(english, like.template, like.values) if isinstance(like, Phrase) else english


def packed(text: str) -> Any:
    """As JSON, for a text that another process may have to show."""
    if not isinstance(text, Phrase):
        return text
    return [text.template, {name: packed(value) for name, value in text.values.items()}]


def unpacked(english: str, wording: Any) -> str:
    """The text again, given what `packed` made of it, if anything."""
    return worded(english, _rebuilt(wording))


def _rebuilt(wording: Any) -> Any:
    if not isinstance(wording, list):
        return wording
    template, values = wording
    return phrase(template, **{name: _rebuilt(value) for name, value in values.items()})


def edited(text: str, edit: Callable[[str], str]) -> str:
    """Return `edit(text)`. It is still a phrase if the same edit of its values gives the same English."""
    english = edit(text)
    if not isinstance(text, Phrase):
        return english
    again = phrase(text.template, **{name: edited(value, edit) for name, value in text.values.items()})
    return again if again == english else english


def to_json(text: str) -> Any:
    return [text, packed(text)] if isinstance(text, Phrase) else text


def from_json(value: Any) -> str:
    return value if isinstance(value, str) else unpacked(*value)


class _KeepsWording:
    def __get_pydantic_core_schema__(self, *_: object) -> Any:
        from pydantic_core import core_schema

        dump = core_schema.plain_serializer_function_ser_schema(to_json)
        return core_schema.no_info_plain_validator_function(from_json, serialization=dump)


# For a field of a stored dataclass: a phrase in it can still be translated after it is read back.
StoredText = Annotated[str, _KeepsWording()]
