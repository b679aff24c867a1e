"""Tells from a name and its value whether they are a secret, and finds those of the environment."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

SECRET_NAME = re.compile(
    r"(?:key|token|secret|passw(?:or)?d|passphrase|credentials?|cookie|signature|authorization"
    r"|(?<![a-z])(?:auth|pass|pat|pwd|sig))$",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(r"_KEYS$|_SECRET_|BEARER_TOKEN|_KEY_ID$|WEBHOOK_URL$|_CONNECTION_STRING$")
# Any other "key" may as well be the key of a project, a cache or a table.
_OTHER_KEY = re.compile(
    r"(?!.*(?:api|access|secret|private|auth|licen[sc]e|master|admin|sign|crypt)).+key", re.IGNORECASE
)
_NEVER_SECRET = re.compile(
    r"(?:project|space|sort|partition|public).?key$|^--no-|^(?:OLD)?PWD$", re.IGNORECASE
)
# Such as created_at, user-sessions, PROJ-123 or reports/2026.csv.
_MADE_OF_WORDS = re.compile(
    r"(?![sr]k[-_]|(?i:.*(?:secret|key|token|pass)))"
    r"(?:(?>(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})\d{0,2}|\d{1,4})(?:[-_./: ]|$))+"
)
_PATH = re.compile(r"[~.]?(?:/[\w.-]+)+\.\w+|~?(?:/[a-z_.][a-z\d_.-]*){2,}")
# Switches, and what people give a local model for a key.
_PLACEHOLDERS = ("disabled", "required", "optional", "anonymous", "environment", "not-needed", "lm-studio")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_NAMED_VALUE = re.compile(r"(?:^|[,;?&])\s*([\w-]+)=([^,;&]+)")


def is_harmless(name: str, value: str) -> bool:
    """Whether it is no secret, whatever its name suggests."""
    names_a_thing = _OTHER_KEY.fullmatch(name) and _MADE_OF_WORDS.fullmatch(value)
    return bool(_NEVER_SECRET.search(name) or names_a_thing or _PATH.fullmatch(value)) or (
        value.lower() in _PLACEHOLDERS
    )


def secrets_in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    """By name alone, since an environment is full of ids and hashes that look as random as keys."""
    for name, value in environment.items():
        yield from _named(name, value)
        for password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))
        # Such as OTEL_EXPORTER_OTLP_HEADERS, or a URL's query.
        if "\n" not in value:
            for inner_name, inner in _NAMED_VALUE.findall(value):
                yield from _named(inner_name, unquote(inner))
        # Such as a service account's credentials. The servers' secrets are found as they load, apart from help texts.
        with suppress(ValueError, RecursionError):
            yield from _in_json(json.loads(value) if name != "MCP_CONFIG" else None)


def _named(name: str, value: str) -> Iterator[str]:
    by_name = SECRET_NAME.search(name) or _SECRET_VARIABLE.search(name.upper())
    if by_name and not is_harmless(name, value) and "${" not in value:
        yield value
        yield re.sub(r"(?i)^(?:Bearer|Basic|Token) +", "", value)


def _in_json(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _named(name, each) if isinstance(each, str) else _in_json(each)
