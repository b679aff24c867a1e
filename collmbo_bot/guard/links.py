"""Finds the URLs in a call that nobody supplied. A model that makes one up can carry data out in it."""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import unquote, urljoin

from collmbo_bot.core.tools import Json

# Browsers also follow "https:host" and "https:\\host".
_WEB = r"https?:(?:[/\\]+|(?=[\w-]{1,63}\.\w))"
_SCHEME = rf"{_WEB}|(?<![a-z])(?![a-z]{{0,20}}https?:)[a-z][a-z0-9+]{{1,20}}://"
_WEB_START = re.compile(rf"{_WEB}|//", re.IGNORECASE)
_IN_PROSE = re.compile(
    rf"(?:{_SCHEME}|(?<![a-z0-9.@/-])www\.|(?<=[(\"'=])//(?=\w))(?=[^\s<>\"`])", re.IGNORECASE
)
_PLAINLY_AN_ADDRESS = re.compile(
    rf"(?:{_SCHEME}|www\.|//[\w-]+\.)\S+"
    r"|(?:[\w-]++\.)++(?:(?!js/)[a-z][a-z0-9-]++[/?#]\S*|(?:com|net|org|io|jp|dev|app|info|xyz)(?::\d+\S*)?)"
    r"|(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:]+\])(?:[:/?#]\S*)?",
    re.IGNORECASE,
)
_NAME_WORDS = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_ADDRESS_NAME = re.compile(r"\w*url|uri|href|host|hostname")
# These may hold other things, such as a field of study.
_LOOSE_NAME = re.compile(r"link|domain|endpoint|site|website|webhook")

# A URL in prose ends at what closes the mark before it, and else at a space.
_BODY = r"[^\s<>\"`"
_ENCLOSED = {
    "(": re.compile(rf"(?:{_BODY}()]|\({_BODY}()]*+\))++(?=\))"),
    "[": re.compile(rf"{_BODY}\[\]]++(?=\])"),
    "'": re.compile(rf"{_BODY}']++(?=')"),
    "<": re.compile(rf"{_BODY}|]++"),
    "「": re.compile(rf"{_BODY}「」]++(?=」)"),
    "（": re.compile(rf"{_BODY}（）]++(?=）)"),
}
_BARE = re.compile(rf"(?:(?![^!-~]https?://){_BODY}])++", re.IGNORECASE)
_PUNCTUATION = ".,;:!?*_~')]}。、）」』！？"
# Japanese has no spaces: a sentence goes on with a particle or a mark.
_JAPANESE = re.compile(r"[、-ヿ一-鿿！-｠] ?\Z")
_SENTENCE_GOES_ON = re.compile(r"(?<=[!-~])[、-〟ぁ-ゖ！（），][^!-~]*+\Z")

_RELATIVE_LINK = re.compile(r"""(?:\]\(|href=["'])(?!\w+:)((?:[^\s()"'<>]|\([^\s()]*+\))++)""")

_ESCAPE = re.compile(r"&#?\w{1,8};|\\u00[2-7][0-9a-fA-F]|\\[/_*&()]")
# All but spaces, quotes and angle brackets, which would end a URL.
_PERCENT = re.compile(r"(?:%(?![01].|2[02]|3[CE]|60)[0-9A-F]{2})+", re.IGNORECASE)
_BEGINS = re.compile(
    r"(?<=http://)|(?<=https://)|(?<=\\[nrt])|(?<=[\"'(]//)|(?<![a-z0-9.@/%-])(?<![a-z0-9]_)"
)
_ENDS = re.compile(r"/?(?:[.,;:!?*_~}]{0,8}(?:[^!-~]|[<>\"`|)\]'\\]|\Z)|,https?://)")


@dataclass(frozen=True)
class _Address:
    """A URL without its harmless differences."""

    # In lower case, with its scheme unless that is the web's.
    host: str
    rest: str

    @classmethod
    def of(cls, url: str) -> Self:
        if web := _WEB_START.match(url):
            url = url[web.end() :]
        # Split before decoding: "a.com%2F@b.com" goes to b.com.
        host = re.match(r"(?:[\w+]+://)?[^/?#]*", url)[0]  # type: ignore[index]
        rest = _decoded(url[len(host) :].replace(" ", "%20")).removesuffix("/")
        return cls(_lower(host), rest)

    def stands_in(self, text: str, lowered: str) -> bool:
        whole = self.host + _lower(self.rest)
        start = lowered.find(whole)
        while start >= 0:
            ends = _ENDS.match(lowered, start + len(whole))
            if ends and _BEGINS.match(lowered, start) and text.startswith(self.rest, start + len(self.host)):
                return True
            start = lowered.find(whole, start + max(len(whole), 1))
        return False


def unsupplied_urls(arguments: Json, supplied: Iterable[str]) -> list[str]:
    """The URLs in `arguments` that no text holds whole. Reads no more of `supplied` than it must."""
    wanted = {readings[-1]: {*map(_Address.of, readings)} for readings in _urls(arguments)}
    if not wanted:
        return []
    for given in supplied:
        text = _decoded(given)
        lowered = _lower(text)
        wanted = {
            url: addresses
            for url, addresses in wanted.items()
            if not any(address.stands_in(text, lowered) for address in addresses)
        }
        if not wanted:
            break
    return list(wanted)


def followed_from(url: str, page: str) -> Iterator[str]:
    """Where the page's relative links lead."""
    for link in _RELATIVE_LINK.findall(page):
        with suppress(ValueError):
            yield urljoin(url, link)


def site_of(url: str) -> str:
    """The host's last two labels, since data can ride in those before them."""
    host = _Address.of(url).host.rpartition("@")[2].rpartition("://")[2].partition(":")[0]
    return ".".join(host.strip(".").split(".")[-2:])


def _urls(arguments: Json) -> Iterator[list[str]]:
    """Each URL as its readings, longest first: in prose it is not certain where one ends."""
    stack: list[tuple[str, Any]] = [("", arguments)]
    while stack:
        name, value = stack.pop()
        if isinstance(value, dict):
            stack += [item for key, inner in reversed(value.items()) for item in ((key, inner), ("", key))]
        elif isinstance(value, list):
            stack += [(name, inner) for inner in reversed(value)]
        elif isinstance(value, str) and _is_address(name, value := value.strip()):
            # All of it is sent, whatever it holds.
            yield from ([url.rstrip(",")] for url in re.split(r"(?<!\s)\s+(?=https?://)", value))
        elif isinstance(value, str):
            yield from _in_prose(value)


def _is_address(name: str, value: str) -> bool:
    if _PLAINLY_AN_ADDRESS.fullmatch(value):
        return True
    words = [word.lower().removesuffix("s") for word in _NAME_WORDS.findall(name)]
    dotted = re.match(rf"{_SCHEME}|(?://)?[^\s/.<\[(]+\.\w", value, re.IGNORECASE)
    if words and _ADDRESS_NAME.fullmatch(words[-1]):
        # Neither a path on the tool's own server, nor Markdown.
        return bool(dotted or re.match(r"\w|//", value))
    return bool(dotted) and any(
        _ADDRESS_NAME.fullmatch(word) or _LOOSE_NAME.fullmatch(word) for word in words
    )


def _in_prose(text: str) -> Iterator[list[str]]:
    position = 0
    while found := _IN_PROSE.search(text, position):
        start = found.start()
        enclosed = _ENCLOSED.get(text[start - 1 : start], _BARE).match(text, start)
        url = (enclosed or _BARE.match(text, start) or found)[0]
        position = start + len(url)
        readings = [url]
        while len(readings) < 6 and readings[-1][-1] in _PUNCTUATION:
            readings.append(readings[-1][:-1])
        if _JAPANESE.search(text, max(0, start - 2), start) and (tail := _SENTENCE_GOES_ON.search(url)):
            readings.append(url[: tail.start()])
        yield readings


def _decoded(text: str) -> str:
    text = _ESCAPE.sub(lambda found: _unescaped(found[0]), text)
    return _PERCENT.sub(lambda found: unquote(found[0], errors="surrogateescape"), text)


def _unescaped(escape: str) -> str:
    if escape.startswith("&"):
        # Some numbers stand for nothing, and must not vanish.
        return html.unescape(escape) or escape
    return escape.encode().decode("unicode_escape") if escape.startswith("\\u") else escape[1]


def _lower(text: str) -> str:
    # The one letter whose lower case is longer.
    return text.replace("İ", "I").lower()
