"""Traces a call's values to the person who asked, to outside text, or to the model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import Json, Outcome
from collmbo_bot.core.turns import Call, Mark
from collmbo_bot.guard.provenance.addresses import (
    Address,
    addresses_in,
    followed_from,
    missing_from,
    takes_address,
)
from collmbo_bot.guard.provenance.conversation import answers_seen
from collmbo_bot.guard.provenance.prose import is_prose
from collmbo_bot.guard.provenance.values import ArgumentValue, values_of, word_set, words_of
from collmbo_bot.guard.provenance.words import Words, askers_words
from collmbo_bot.locales.phrases import phrase

MOST_MARKS = 12
_LONGEST_NAME = 60
# A value of these kinds names something, so it may be picked out of a sentence. Any other is dictated whole.
_NAMING_KINDS = word_set(
    "name title subject summary location recipient to payee user attendee participant memo note reference item "
    "label time date start end city"
)
# Even one word of these can be a program.
_PROGRAM_KINDS = word_set("command cmd query sql statement code script content arg")


_SOURCES = frozenset({"from", "source", "src", "old", "sender", "payer"})
_DESTINATIONS = word_set("to cc bcc recipient payee destination dest attendee email user")
_AFTER_FROM = re.compile(
    r"\b(?:from|about|by) +\S+|(?<![!-~])[!-~\0]++ *(?:さん)?(?:から|について)", re.IGNORECASE
)
_AFTER_TO = re.compile(r"\b(?:to|into) +\S+|(?<![!-~])[!-~\0]++ *[にへ]", re.IGNORECASE)


class _NamedText(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True)
class Origins:
    """Answers for one call. Nothing is searched until it is asked for."""

    context: CallContext

    @cached_property
    def values(self) -> list[ArgumentValue]:
        return list(values_of(self.context.tool, self.written))

    @cached_property
    def written(self) -> Json:
        """The arguments as they are stored and shown: with a reference in place of an attached file."""
        call = self.context.call
        return next((other for other in self.context.earlier if other.id == call.id), call).arguments

    @cached_property
    def askers_words(self) -> Words:
        return askers_words(self.context.request, self.context.turn_context)

    def is_said(self, value: ArgumentValue, words: Words | None = None) -> bool:
        """Whether the asker wrote this value."""
        words, content = words or self.askers_words, value.content
        if isinstance(content, str) and (
            value.kind in _PROGRAM_KINDS or (re.search(r"\s", content) and value.kind not in _NAMING_KINDS)
        ):
            return words.dictate(content)
        return words.hold(content)

    def is_asked_for(self, value: ArgumentValue, instruction: Words) -> bool:
        """Whether the instruction gives this value in its role: who sent something is not who should get it."""
        name = words_of(value.names[-1])
        if _SOURCES.intersection(name):
            instruction = instruction.without(_AFTER_TO)
        elif _DESTINATIONS.intersection(name) or "@" in str(value.content):
            instruction = instruction.without(_AFTER_FROM)
        return self.is_said(value, instruction)

    def not_from_asker(self, addresses: list[Address]) -> list[Address]:
        alone = (each for each in self.askers_words.quotations if len(each.split()) == 1 and each.isascii())
        return missing_from([self.askers_words.plain, *alone], addresses)

    def made_up(self, addresses: list[Address]) -> list[Address]:
        """Return those that stand in no message and no result, and so can carry data."""
        posts = (post.text for post in self.context.turn_context.posts if not post.mine)
        # The newest first: it most often has the address, and then the others need not be read.
        results = (self._result(call, text).text for call, text in reversed(self._results()))
        return missing_from(chain(posts, results), addresses)

    def marks(self) -> tuple[Mark, ...]:
        return tuple(islice(self._marks(), MOST_MARKS))

    def _marks(self) -> Iterator[Mark]:
        tool, sources = self.context.tool, list(self._sources())
        notes = [
            _NamedText(phrase("a note or a skill"), each.text) for each in self.context.turn_context.additions
        ]
        for value in self.values[: 10 * MOST_MARKS]:
            name, content = ".".join(value.names)[:_LONGEST_NAME], value.content
            is_choice = not content or content is True or value.is_default or "enum" in value.schema
            if is_choice or self.is_said(value):
                continue
            if is_prose(tool, value):
                for address in self.not_from_asker(addresses_in(value, bare_in_prose=True))[:1]:
                    found = (each.name for each in sources if not missing_from([each.text], [address]))
                    yield Mark(value.path, self._mark(phrase("An address in {name}", name=name), found))
            else:
                found = (each.name for each in (*sources, *notes) if _occurs(content, each.text))
                yield Mark(value.path, self._mark(name, found))

    def _mark(self, what: str, sources: Iterator[str]) -> str:
        if source := next(sources, None):
            return phrase("{what} came from {source}, not from you.", what=what, source=source)
        if self.context.turn_context.has_files:
            return phrase("{what} came from an attached file or from the model, not from you.", what=what)
        return phrase("{what} was written by the model, not by you.", what=what)

    def _sources(self) -> Iterator[_NamedText]:
        """Yield all that the model read and did not write itself, the least trusted first."""
        request = self.context.request
        posts = [post for post in self.context.turn_context.posts if not post.mine]
        for post in posts:
            if post.outside:
                yield _NamedText(phrase("a guest's or an app's message"), post.text)
        yield from (self._result(call, text) for call, text in self._results())
        for post in posts:
            if post.key == request.key or post.person == request.requester:
                yield _NamedText(phrase("a quotation or a part of a message"), post.text)
            else:
                yield _NamedText(phrase("someone else's message"), post.text)

    def _results(self) -> list[tuple[Call, str]]:
        # An error may quote the model's own arguments, and in pieces.
        return [
            (call, result.text)
            for call, result in answers_seen(self.context)
            if result.outcome is Outcome.OK and not result.model_written
        ]

    def _result(self, call: Call, text: str) -> _NamedText:
        values = list(values_of(self.context.tool, call.arguments))
        # A host that was sent as a file's name can come back too.
        as_text = [
            each if takes_address(each) else replace(each, path=(*each.path, "text")) for each in values
        ]
        sent = [address.text for value in as_text for address in addresses_in(value, bare_in_prose=True)]
        is_page = call.read_only and any(map(takes_address, values))
        name = phrase("a web page") if is_page else phrase("a result of {tool}", tool=call.tool)
        if (call.server, call.tool) == (self.context.call.server, self.context.call.tool):
            # Whatever these held has gone this way already.
            links = [link for url in sent[:1] for link in followed_from(url, text)]
            return _NamedText(name, " ".join([*sent, text, *links]))
        # A result that only repeats what the model sent has supplied nothing.
        for own in sent:
            text = text.replace(own, " ")
        return _NamedText(name, text)


def _occurs(content: object, text: str) -> bool:
    spelt = f"{content:.15g}" if isinstance(content, float) else str(content)
    return spelt in text and bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(spelt)}(?![A-Za-z0-9])", text))
