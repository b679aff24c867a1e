"""Finds the addresses in a call, and tells whether a text holds one whole."""

import html
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote, urljoin

from collmbo_bot.guard.provenance.values import ArgumentValue, word_set, words_of

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# Browsers also follow "https:host" and "https:\\host".
_WEB = r"https?:(?:[/\\]+|(?=[\w-]{1,63}\.\w))"
_SCHEME = rf"{_WEB}|(?<![a-z])(?![a-z]{{0,20}}https?:)[a-z][a-z0-9+]{{1,20}}://"
_WEB_START = re.compile(rf"{_WEB}|//", re.IGNORECASE)
_IN_PROSE = re.compile(
    rf"(?:{_SCHEME}|(?<![a-z0-9.@/-])www\.|(?<=[(\"'=])//(?=\w))(?=[^\s<>\"`])", re.IGNORECASE
)
_WITH_SCHEME = re.compile(rf"(?:{_SCHEME}|www\.)[!#-'*-;=?-_a-~]*", re.IGNORECASE)
_PLAINLY_AN_ADDRESS = re.compile(
    rf"(?:{_SCHEME}|www\.|//[\w-]+\.)\S+|(?:localhost|\d{{1,3}}(?:\.\d{{1,3}}){{3}}|\[[0-9a-f:]+\])(?:[:/?#]\S*)?",
    re.IGNORECASE,
)
# Japanese letters end a label, since a sentence has no spaces round an address.
_LABEL = r"(?:[^\W_\u3000-\u9fff]++|-++(?=\w))++"
_DOTTED = re.compile(
    r"(?<![\w.~-][/\\])(?<![(\"'=]//)(?<![^\W_\u3000-\u9fff])(?<![^.]\.)(?<!\A\.)(?<!\w-)(?!-)"
    rf"(?P<user>[a-z0-9_.%+-]{{1,64}}+@)?(?P<host>(?:{_LABEL}\.)+{_LABEL})"
    r"(?P<rest>(?::\d+)?[/?#][^\s<>\"`]+|:\d+)?(?!(?<=\.info)\()",
    re.IGNORECASE,
)
# Public suffixes that far more often end a file's name or a dotted identifier.
_FILE_ENDINGS = word_set("ac am cc java md mk ml mm mo mov pl pm properties ps pub py rs sh so tf zip")
_IDENTIFIER_ENDINGS = word_set(
    "id name email phone city company data date day total group host target auth build channel events map new "
    "next now open post prod read run save search select services storage style tools"
)
_SOURCE_PATH = re.compile(r"(?:/[\w.-]+)*/[\w-]+\.[a-z]{1,8}")
# What stands in these is a name, however much it looks like a host.
_NAMING_KINDS = frozenset({"path", "file", "filename", "directory", "symbol", "ticker", "column", "field"})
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
class _Url:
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


@dataclass(frozen=True)
class Address:
    """A web or mail address in a call."""

    # Longest first: in prose it is not certain where one ends.
    readings: tuple[str, ...]

    @property
    def text(self) -> str:
        return self.readings[-1]

    @property
    def is_mail(self) -> bool:
        return bool(re.fullmatch(r"[^/:@]+@[^/:@]+", self.text))

    @property
    def host(self) -> str:
        """Where it leads. If programs may disagree on that, all that stands before the path."""
        authority = _Url.of(self.readings[0]).host.rpartition("://")[2].rstrip(_PUNCTUATION)
        return re.sub(r"\.?:\d*\Z", "", authority)

    @property
    def site(self) -> str:
        """The domain that somebody has registered, since data can ride in the labels before it."""
        named = re.fullmatch(r"[\w.-]+\.[^\W\d][\w-]*", self.host)
        return (named and _public_suffixes().privatesuffix(self.host)) or self.host

    def is_within(self, sites: Collection[str]) -> bool:
        host = self.host.rpartition("@")[2] if self.is_mail else self.host
        return bool(re.fullmatch(r"[\w.-]+", host)) and any(f".{host}".endswith(f".{site}") for site in sites)


def addresses_in(value: ArgumentValue, *, bare_in_prose: bool) -> list[Address]:
    """`bare_in_prose`: also find hosts without a scheme inside longer text, which a reader's app makes links of."""
    found = [*(readings for name in value.names for readings in _in_prose(name))]
    if isinstance(value.content, str):
        text = value.content.strip()
        if takes_address(value) or _PLAINLY_AN_ADDRESS.fullmatch(text):
            # All of it is sent, whatever it holds.
            found += [[url.rstrip(",")] for url in re.split(r"(?<!\s)\s+(?=https?://)", text)]
        else:
            found += (urls := list(_in_prose(text)))
            if value.kind not in _NAMING_KINDS and (bare_in_prose or len(text.split(maxsplit=1)) == 1):
                found += _bare(_WITH_SCHEME.sub(" ", text) if urls else text)
    return list(dict.fromkeys(Address(tuple(readings)) for readings in found))


def takes_address(value: ArgumentValue) -> bool:
    """Whether its name says that it is an address, and it is neither a path on the tool's own server nor Markdown."""
    text = value.content.strip() if isinstance(value.content, str) else ""
    dotted = re.match(rf"{_SCHEME}|(?://)?[^\s/.<\[(]+[.。．]\w", text, re.IGNORECASE)
    if _ADDRESS_NAME.fullmatch(value.kind):
        return bool(dotted or re.match(r"\w|//", text))
    words = words_of(value.names[-1])
    return bool(dotted) and any(
        _ADDRESS_NAME.fullmatch(word) or _LOOSE_NAME.fullmatch(word) for word in words
    )


def missing_from(texts: Iterable[str], addresses: Iterable[Address]) -> list[Address]:
    """Return the addresses that no text holds whole. Reads no more of `texts` than it must."""
    if not (wanted := {address: {*map(_Url.of, address.readings)} for address in addresses}):
        return []
    for given in texts:
        text = _decoded(given)
        lowered = _lower(text)
        wanted = {
            address: urls
            for address, urls in wanted.items()
            if not any(url.stands_in(text, lowered) for url in urls)
        }
        if not wanted:
            break
    return list(wanted)


def followed_from(url: str, page: str) -> Iterator[str]:
    """Where the page's relative links lead."""
    for link in _RELATIVE_LINK.findall(page):
        with suppress(ValueError):
            yield urljoin(url, link)


@cache
def _public_suffixes() -> "PublicSuffixList":
    """Load the list that comes with the package, which never goes to the network."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def _bare(text: str) -> Iterator[list[str]]:
    for found in _DOTTED.finditer(unicodedata.normalize("NFKC", text) if "." in text or "．" in text else ""):
        if found["user"] or _is_host(found["host"], found["rest"] or ""):
            yield _readings(found[0], found.string, found.start())


def _is_host(name: str, rest: str) -> bool:
    *labels, ending = name.lower().split(".")
    if re.fullmatch(r"\d{1,3}(?:\.\d{1,3}){3}", name):
        return bool(rest)
    if ending in _FILE_ENDINGS or (ending in _IDENTIFIER_ENDINGS and "-" not in name):
        # "Acme.Data/Program.cs" is a path, and "setup.py:12" a place in a file.
        return bool(re.search(r"[/?]", rest)) and not (name[0].isupper() and _SOURCE_PATH.fullmatch(rest))
    # The one reserved suffix that people write as a site's.
    if ending == "example":
        return len(labels) == 1 or bool(rest) or labels[-1] not in ("env", "json", "toml", "yaml", "yml")
    return not ending.isdigit() and _public_suffixes().publicsuffix(name, accept_unknown=False) is not None


def _readings(url: str, text: str, start: int) -> list[str]:
    readings = [url]
    while len(readings) < 6 and readings[-1][-1] in _PUNCTUATION:
        readings.append(readings[-1][:-1])
    if _JAPANESE.search(text, max(0, start - 2), start) and (tail := _SENTENCE_GOES_ON.search(url)):
        readings.append(url[: tail.start()])
    return readings


def _in_prose(text: str) -> Iterator[list[str]]:
    position = 0
    while found := _IN_PROSE.search(text, position):
        start = found.start()
        enclosed = _ENCLOSED.get(text[start - 1 : start], _BARE).match(text, start)
        url = (enclosed or _BARE.match(text, start) or found)[0]
        position = start + len(url)
        yield _readings(url, text, start)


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
