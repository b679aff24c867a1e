"""Finds the secrets in a server's configuration, and leaves ordinary words alone.

What is found here is masked in every result, so a region, a path or an account's name must not be.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from collmbo_bot.core.secrets import MASK
from collmbo_bot.secret_names import SECRET_NAME, is_harmless

_URL = re.compile(r"[a-z][a-z0-9+]{1,20}://[^\s\"']+", re.IGNORECASE)
_LONGEST_URL = 8_000
_BEARER = re.compile(r"(?<=\bBearer )[\w.~+/=-]{16,}", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def secrets_in_url(url: str) -> list[str]:
    """Its password, keys and tokens, and the whole URL if it has any."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return [url]
    found = [segment for segment in parts.path.split("/") if _looks_random(segment)]
    found += re.findall(r"/(?:u|s|k|key|token|secret)/([^/]+)/(?:mcp|sse)/?$", parts.path)
    found += secrets_in_pairs(parse_qsl(parts.query))
    if parts.password or _looks_random(parts.username or ""):
        found.append(parts.password or parts.username or "")
    return [url, *found, *map(unquote, found)] if found else []


def secrets_in_pairs(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """From headers, variables or query parameters."""
    for name, value in pairs:
        if urls := _URL.findall(value):
            yield from (secret for url in urls for secret in secrets_in_url(url))
        elif _is_secret(name, value):
            yield value
        yield from re.findall(r"\b(?:Bearer|Basic|Token) +([\w.~+/=-]+)(?=[\"']|$)", value, re.IGNORECASE)
        if name.lower() == "cookie":
            yield from secrets_in_pairs(re.findall(r"([^\s;=]+)=([^;]+)", value))


def secrets_in_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """From `--key VALUE`, `--key=VALUE`, `KEY=VALUE`, `Header: VALUE` and URLs."""
    for before, argument in pairwise(["", *arguments]):
        if named := re.fullmatch(r"([\w-]+)(?:=|:(?!//) *)(.+)", argument):
            yield from secrets_in_pairs([(named[1], named[2])])
        elif not argument.startswith("-"):
            yield from secrets_in_pairs([(before if before.startswith("-") else "", argument)])


def without_keys(error: str) -> str:
    """A tool's error may quote its own request upstream, with keys that we were never told.

    The rest of each URL stays: it says what failed, or is a page where the person must sign in.
    """
    return _BEARER.sub(MASK, _URL.sub(lambda url: _keyless(url[0][:_LONGEST_URL]), error))


def _keyless(url: str) -> str:
    address, mark, query = url.partition("?")
    found = secrets_in_url(address)
    for secret in found[1:] or found:
        address = address.replace(secret, MASK)
    pairs = (pair.partition("=") for pair in query.split("&"))
    masked = (
        name + equals + (MASK if value and SECRET_NAME.search(name) and _is_secret(name, value) else value)
        for name, equals, value in pairs
    )
    return address + mark + "&".join(masked)


def _is_secret(name: str, value: str) -> bool:
    if is_harmless(name, value):
        return False
    # An id looks as random as a key, and results are full of it.
    return bool(SECRET_NAME.search(name)) or (not name.lower().endswith("id") and _looks_random(value))


def _looks_random(text: str) -> bool:
    """Long, and it changes between digits, capitals and small letters more often than words do."""
    if re.match(r"[~.]?/", text) or re.search(r"[\s@]", text):
        return False
    runs = re.findall(r"[A-Za-z0-9]{12,}", text)
    mixed = any(len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", run)) * 4 > len(run) for run in runs)
    return mixed or any(len(run) >= 24 for run in runs) or bool(_UUID.search(text))
