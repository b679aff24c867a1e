"""What a person said themselves, and whether a value stands whole in it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Self

from collmbo_bot.core.turns import Post, Request, TurnContext

# A quoted line, or all that follows Slack's ">>>" or the head of a pasted mail.
_PASSED_ON = re.compile(
    r"^[ \t]*(?:(?:>>>|-{2,} ?(?:forwarded|original|転送|元の)|begin forwarded|(?:from|差出人)[:：])(?s:.*)|[>＞].*)",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTATION = re.compile(
    r"```((?s:.*?))(?:```|\Z)|`([^`\n]+)`|\"([^\"]*)\"|“([^“”]*)”|「([^「」]*)」|『([^『』]*)』"
    r"|(?<!\w)['‘]([^'‘’\n]*)['’](?!\w)"
)
# Stands where a quotation was.
QUOTED = "\0"
_DICTATED = re.compile(r"(?:[:：] |\b(?:run|execute) )(.+)", re.IGNORECASE)
# Japanese has no spaces, so there a particle or a mark parts two values.
_PARTS = r"\s\u3000\xa0、。（）！？：，"
_BEFORE = rf"(?:(?<![^{_PARTS}ぁ-ゖ])|(?<=(?<![!-~])[(\[<*#@$¥￥€£])|(?<=\]\()|(?<=(?<![!-~])\*\*))"
_AFTER = rf"(?=[.,;:!?)\]>*]{{0,4}}(?:[{_PARTS}ぁ-ゖ]|\Z)|(?<=\d)[円株個件])"
_NUMBER = re.compile(rf"{_BEFORE}-?(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|0|[1-9]\d*)(?:\.\d+)?{_AFTER}", re.ASCII)


@dataclass(frozen=True)
class Words:
    """Text that people wrote. A quotation in it counts only as a whole, since it may be somebody else's."""

    plain: str
    # One for each QUOTED in `plain`.
    quotations: tuple[str, ...] = ()

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        own = [_PASSED_ON.sub("", text.replace(QUOTED, "")) for text in texts]
        quoted = (found[found.lastindex or 0] for text in own for found in _QUOTATION.finditer(text))
        return cls(
            "\n".join(_QUOTATION.sub(f" {QUOTED} ", text) for text in own), tuple(map(str.strip, quoted))
        )

    def __add__(self, other: "Words") -> "Words":
        return Words(f"{self.plain}\n{other.plain}", self.quotations + other.quotations)

    def split(self, separator: re.Pattern[str]) -> list[Self]:
        """Return the parts, each with its own quotations."""
        quotations = iter(self.quotations)
        return [
            type(self)(part, tuple(islice(quotations, part.count(QUOTED))))
            for part in separator.split(self.plain)
        ]

    def without(self, pattern: re.Pattern[str]) -> Self:
        parts = self.split(re.compile(f"({pattern.pattern})", pattern.flags))[::2]
        return type(self)(
            " ".join(part.plain for part in parts), sum((part.quotations for part in parts), ())
        )

    @cached_property
    def numbers(self) -> set[Decimal]:
        return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(self.plain)}

    def hold(self, value: object) -> bool:
        """Whether the value stands here as it is spelt, and not as a piece of a longer word, number or address."""
        if isinstance(value, int | float) and not isinstance(value, bool):
            return Decimal(str(value)) in self.numbers
        if not isinstance(value, str) or not value.strip():
            return False
        if value in self.quotations:
            return True
        # A lone "*" or "/" is punctuation to the person, and everything to a tool.
        return (
            any(map(str.isalnum, value))
            and value in self.plain
            and bool(re.search(_BEFORE + re.escape(value) + _AFTER, self.plain))
        )

    def dictate(self, value: str) -> bool:
        """Whether the value is all of a quotation, or of a line's end after a colon. Half a command is another."""
        return bool(value) and (
            value in self.quotations or value in map(str.strip, _DICTATED.findall(self.plain))
        )


def typed_by_asker(request: Request, turn_context: TurnContext) -> list[Post]:
    """Return the messages of the person whose turn it is. An app that asks has none."""
    return [
        post
        for post in turn_context.posts
        if request.requester and (post.key == request.key or post.person == request.requester)
    ]


def askers_words(request: Request, turn_context: TurnContext) -> Words:
    return Words.of(post.own_text for post in typed_by_asker(request, turn_context))


def is_askers_own(text: str, request: Request, turn_context: TurnContext) -> bool:
    """Whether the asker typed this text, and did not quote, forward or attach it."""
    said, claimed = askers_words(request, turn_context), Words.of([text])
    whole = said.hold(claimed.plain.strip()) and {*claimed.quotations} <= {*said.quotations}
    return not _PASSED_ON.search(text) and (whole or text.strip() in said.quotations)


def passes_on_text(post: Post) -> bool:
    """Whether the message holds a file, or words that its author quoted or forwarded."""
    return bool(post.attachments) or post.own_text != post.text or bool(_PASSED_ON.search(post.text))
