"""Reads the `mcpServers` JSON as desktop clients save it."""

import difflib
import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import json5
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from collmbo_bot.core.tools import Json
from collmbo_bot.core.visible import visible
from collmbo_bot.oauth.terms import USER_VALUE
from collmbo_bot.settings import SetupError, read_text

log = logging.getLogger(__name__)

# The parser that takes comments and trailing commas is slow.
LONGEST_LOOSE_JSON = 200_000
URL_ADVICE = "must be a URL with a host, such as https://example.com/mcp."

_NO_SERVERS = 'MCP_CONFIG: found no servers. Write {"mcpServers": {"NAME": {"url": "…"}}}.'
_SECTIONS = ("mcpServers", "servers")
# Other clients' own switches. None of them can make a tool run without approval here.
_FOREIGN = frozenset(
    {"alwaysAllow", "autoApprove", "trust", "description", "name", "gallery", "version", "dev", "watchPaths"}
)
_PERSONAL_KEYS = ("url", "serverUrl", "httpUrl", "headers", "events", "oauth")
_VARIABLE = re.compile(r"\$\{(?:(\w+):(?!-))?([^{}]*?)(?::-([^{}]*))?\}")


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _as_words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_object(value: Any) -> Any:
    return {} if value is True else value


_Text = Annotated[str, BeforeValidator(_as_text)]
# With a stray space, an exclusion would match nothing.
_Pattern = Annotated[str, StringConstraints(strip_whitespace=True)]


def _key(*spellings: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*spellings))


class OAuthEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    client_id: _Text | None = _key("clientId", "client_id")
    client_secret: str | None = _key("clientSecret", "client_secret")
    metadata_url: str | None = _key("clientMetadataUrl")
    scopes: Annotated[tuple[str, ...], BeforeValidator(_as_words)] | None = _key("scopes", "scope")


class Entry(BaseModel):
    """One server, with its variables filled in."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    type: str | None = _key("type", "transportType", "transport")
    url: str | None = _key("url", "serverUrl")
    http_url: str | None = _key("httpUrl")
    headers: dict[str, _Text] = {}
    command: str | None = None
    args: tuple[_Text, ...] = ()
    env: dict[str, _Text | None] = {}
    env_file: str | None = _key("envFile")
    cwd: str | None = None
    timeout: Annotated[float, BeforeValidator(_as_text)] | None = Field(None, gt=0)
    include: tuple[_Pattern, ...] | None = _key("includeTools", "enabledTools", "tools")
    exclude: tuple[_Pattern, ...] | None = _key("excludeTools", "disabledTools")
    key_parameter: str | None = _key("idempotencyParameter")
    events: str | None = None
    # False: never. None: if the server asks for it.
    oauth: Annotated[OAuthEntry | Literal[False] | None, BeforeValidator(_as_object)] = None
    user_values: dict[str, str] | None = _key("userValues")
    private: bool = True


class _Switches(BaseModel):
    disabled: bool = False
    enabled: bool = True


_SYNONYMS = tuple(
    getattr(field.validation_alias, "choices", [name])
    for name, field in (Entry.model_fields | _Switches.model_fields).items()
)
_KEYS = tuple(key for keys in _SYNONYMS for key in keys)
_OAUTH_KEYS = frozenset(
    key
    for field in OAuthEntry.model_fields.values()
    for key in getattr(field.validation_alias, "choices", ())
)


class _Object(Json):
    """A JSON object that remembers which keys it was given twice."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self.repeated: list[str] = []
        for key, value in pairs:
            if key in self:
                self.repeated.append(key)
            self[key] = value


def fault(server: str, problem: str) -> SetupError:
    return SetupError(f"MCP_CONFIG: server {quoted(server)}: {problem}")


def is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
        )
    except ValueError:
        return False


def read_entries(config: str, environment: Mapping[str, str]) -> dict[str, Entry | None]:
    """The servers in the order of the file, with None for each that is turned off."""
    inline = re.match(r"\ufeff?(?:\{|\"|/\*|//.*\n)", config)
    document = _parse(config.lstrip("\ufeff") if inline else read_text("MCP_CONFIG", Path(config)))
    return {name: _entry(name, saved, environment) for name, saved in _servers(document).items()}


def _parse(text: str) -> Any:
    if not text.strip():
        raise SetupError(_NO_SERVERS)
    # A block copied out of a larger file lacks the outer braces.
    if text.lstrip().startswith('"'):
        text = "{" + text + "\n}"
    # JSON5 would quietly read "C:\Users" as "C:Users".
    for token in re.finditer(r'//[^\r\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"?', text, re.DOTALL):
        if token[0].startswith('"') and set(re.findall(r"\\(.)", token[0])) - set('"\\/bfnrtu'):
            line = text.count("\n", 0, token.start()) + 1
            raise SetupError(f"MCP_CONFIG: line {line} has a lone backslash. Write it twice, or use /.")
    try:
        try:
            return json.loads(text, object_pairs_hook=_Object)
        except ValueError:
            if len(text) > LONGEST_LOOSE_JSON:
                problem = f"over {LONGEST_LOOSE_JSON:,} characters, and not strict JSON"
                raise SetupError(f"MCP_CONFIG: {problem}. Save the servers in a file of their own.") from None
            return json5.loads(text, object_pairs_hook=_Object)
    except (ValueError, RecursionError) as error:
        place = re.search(r":(\d+) .* column (\d+)", str(error), re.DOTALL)
        where = f" at line {place[1]}, column {place[2]}" if place else ""
        raise SetupError(f"MCP_CONFIG: not valid JSON{where}. Check its commas, quotes and braces.") from None


def _servers(document: Any) -> Json:
    # VS Code's settings.json keeps them one level down.
    if isinstance(document, dict) and "servers" in _object_at(document, "mcp"):
        document = document["mcp"]
    sections = [key for key in _SECTIONS if isinstance(document, dict) and key in document]
    if not sections or not all(isinstance(document[key], dict) for key in sections):
        raise SetupError(_NO_SERVERS)
    if twice := set(sections) & set(document.repeated):
        raise SetupError(f'MCP_CONFIG: "{twice.pop()}" is there twice. Put all servers in one.')
    # Composed, as people will type the names in rules.
    servers = _Object(
        (unicodedata.normalize("NFC", name), saved)
        for key in sections
        for name, saved in document[key].items()
    )
    if repeated := servers.repeated + [name for key in sections for name in document[key].repeated]:
        raise fault(repeated[0], "the name is used twice. Rename one.")
    return servers


def _object_at(document: Json, key: str) -> Json:
    return value if isinstance(value := document.get(key), dict) else {}


def _entry(name: str, saved: Any, environment: Mapping[str, str]) -> Entry | None:
    if not isinstance(saved, _Object):
        raise fault(name, 'must be an object, such as {"url": "…"} or {"command": "…"}.')
    for part in (saved, *saved.values()):
        if isinstance(part, _Object) and part.repeated:
            raise fault(name, f"{quoted(part.repeated[0])} is there twice. Remove one.")
    given = {key: value for key, value in saved.items() if value is not None}
    try:
        switches = _Switches.model_validate(given)
        if switches.disabled or not switches.enabled:
            return None
        _check_keys(name, given)
        # Passing over a misspelt "scopes" would ask for every scope.
        if unknown := sorted(_object_at(given, "oauth").keys() - _OAUTH_KEYS):
            raise fault(
                name,
                f'"oauth" takes clientId, clientSecret, scopes and clientMetadataUrl, not {quoted(unknown[0])}.',
            )
        known = {key: _expand(name, key, given[key], environment) for key in _KEYS if key in given}
        return Entry.model_validate(known)
    except ValidationError as error:
        # Pydantic's own text would quote the value, which may be a secret.
        first = error.errors()[0]
        advice = first["msg"].replace("Input should", "must").split(",")[0]
        advice = advice.replace("valid tuple", "list").replace("a valid dictionary", "an object")
        raise fault(name, f"{quoted('.'.join(map(str, first['loc'])))} {advice}.") from None


def _check_keys(name: str, given: Json) -> None:
    for synonyms in _SYNONYMS:
        if len(both := [key for key in synonyms if key in given]) > 1 and given[both[0]] != given[both[1]]:
            raise fault(name, f'"{both[0]}" and "{both[1]}" mean the same, but differ. Keep one.')
    spellings = {key.lower(): key for key in _KEYS}
    for key in given:
        if key in _KEYS or key in _FOREIGN or key.startswith(("$", "_", "//")):
            continue
        # Passing over a misspelt "excludeTools" would offer the very tools that it names.
        if meant := difflib.get_close_matches(key.lower(), spellings, n=1, cutoff=0.8):
            raise fault(name, f'unknown key {quoted(key)}. Did you mean "{spellings[meant[0]]}"?')
        log.warning("%s", fault(name, f"the key {quoted(key)} has no effect here."))


def _expand(name: str, key: str, value: Any, environment: Mapping[str, str]) -> Any:
    def fill(found: re.Match[str]) -> str:
        source, variable, default = found.groups()
        if source == "user":
            if key not in _PERSONAL_KEYS or not USER_VALUE.fullmatch(found[0]):
                raise fault(
                    name, f'"{key}": write ${{user:NAME}}, and only in "url", "headers", "events" or "oauth".'
                )
            return found[0]
        if source not in (None, "env"):
            mend = "Write ${MY_VARIABLE} instead, and set MY_VARIABLE in .env."
            raise fault(name, f'"{key}" uses ${{{source}:…}}, which only an editor can fill in. {mend}')
        editor = {"workspaceFolder": str(Path.cwd()), "pathSeparator": "/", "/": "/"}
        filled = environment.get("HOME" if variable == "userHome" else variable) or editor.get(
            variable, default
        )
        if filled is None:
            shown = variable if re.fullmatch(r"[A-Za-z_]\w{0,63}", variable) else "…"
            raise fault(
                name, f'"{key}" uses ${{{shown}}}, which is not set. Put it in .env or the environment.'
            )
        return filled

    def text(item: Any) -> Any:
        return _VARIABLE.sub(fill, item) if isinstance(item, str) else item

    if isinstance(value, dict):
        return {inner: text(item) for inner, item in value.items()}
    return [text(item) for item in value] if isinstance(value, list) else text(value)


def quoted(word: str) -> str:
    return visible(json.dumps(word[:80], ensure_ascii=False))
