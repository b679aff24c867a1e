"""Who is reading, and a phrase in their language."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files

from collmbo_bot.locales.phrases import Phrase

LANGUAGES = ("en", "ja")
# A function, so that nobody is looked up until there is something to translate.
_reader: ContextVar[Callable[[], str]] = ContextVar("reader", default=lambda: "en")


def language_of(*locales: str) -> str:
    """The first that we speak, of tags such as ja-JP."""
    languages = (re.split("[-_]", locale.strip().lower())[0] for locale in locales)
    return next((language for language in languages if language in LANGUAGES), "en")


def current_language() -> str:
    return _reader.get()()


def speak(language: Callable[[], str]) -> None:
    """From now on, on this thread and in copies of its context. `language` is asked at most once."""
    _reader.set(cache(language))


@contextmanager
def speaking(language: Callable[[], str]) -> Iterator[None]:
    before = _reader.set(cache(language))
    try:
        yield
    finally:
        _reader.reset(before)


def translate(text: str) -> str:
    """Anything but a Phrase is somebody else's text, and stays as it is."""
    if not isinstance(text, Phrase):
        return text
    language = current_language()
    if language == "en":
        return str.__str__(text)
    messages = catalogue(language)
    values = {name: translate(value) for name, value in text.values.items()}
    return messages.get(text.template, text.template).format_map(values)


@cache
def catalogue(language: str) -> Mapping[str, str]:
    from babel.messages.pofile import read_po

    with files(__package__).joinpath(f"{language}.po").open("rb") as file:
        return {str(each.id): str(each.string) for each in read_po(file) if each.id and each.string}
