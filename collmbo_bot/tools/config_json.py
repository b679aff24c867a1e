"""Reads the `mcpServers` JSON as desktop clients save it."""

import difflib
import json
import logging
import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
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

from collmbo_bot.core.tools import Json, object_at
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import joined, phrase, worded
from collmbo_bot.oauth.config import USER_VALUE
from collmbo_bot.settings import SetupError, read_text
from collmbo_bot.tools.config_dialects import Warn, in_our_keys, map_texts

log = logging.getLogger(__name__)

# The parser that takes comments and trailing commas is slow.
LONGEST_LOOSE_JSON = 200_000
URL_ADVICE = phrase("must be a URL with a host, such as {example}.", example="https://example.com/mcp")

_NO_SERVERS = phrase('MCP_CONFIG: found no servers. Write {{"mcpServers": {{"NAME": {{"url": "…"}}}}}}.')
# Pydantic explains a wrong value in English only.
_WRONG_VALUE = phrase("has the wrong kind of value, or lacks one.")
_SECTIONS = ("mcpServers", "servers", "mcp_servers", "context_servers", "amp.mcpServers")
# These describe a server, and do nothing in any client.
_LABELS = frozenset({"description", "name", "gallery", "version", "source"})
_APPROVALS = frozenset({"alwaysAllow", "autoApprove", "trust"})
# Other clients' keys that look like slips for ours.
_LOOKALIKES = frozenset({"dev", "auth", "clientUri", "client_uri", "timeoutMs", "authorizationServer"})
_TOML_TABLE = re.compile(r"^\s*\[mcp_servers[.\]]", re.MULTILINE)
_PERSONAL_KEYS = ("url", "serverUrl", "baseUrl", "httpUrl", "headers", "events", "oauth")
_VARIABLE = re.compile(r"\$\{(?:(\w+):(?!-))?([^{}]*?)(?::-([^{}]*))?\}")


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _as_words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_object(value: Any) -> Any:
    return {} if value is True else value


_Text = Annotated[str, BeforeValidator(_as_text)]
_Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
# With a stray space, an exclusion would match nothing.
_Pattern = Annotated[str, StringConstraints(strip_whitespace=True)]


def _key(*spellings: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*spellings))


class OAuthEntry(BaseModel):
    model_config = ConfigDict(frozen=True)

    enabled: bool = True
    client_id: _Text | None = _key("clientId", "client_id", "CLIENT_ID")
    client_secret: str | None = _key("clientSecret", "client_secret", "CLIENT_SECRET")
    metadata_url: str | None = _key("clientMetadataUrl")
    scopes: _Words | None = _key("scopes", "scope", "oauthScopes")
    grant: Literal["authorization_code", "client_credentials"] | None = _key("grantType", "grant_type")
    method: Literal["none", "client_secret_basic", "client_secret_post"] | None = _key(
        "tokenEndpointAuthMethod", "token_endpoint_auth_method"
    )
    redirect_uri: str | None = _key(
        "redirectUri", "redirect_uri", "redirectUrl", "callbackUrl", "callback_url"
    )
    callback_port: Annotated[int, Field(gt=0, lt=65536)] | None = _key("callbackPort", "callback_port")
    callback_path: str | None = _key("callbackPath")
    parameters: dict[str, _Text] | None = _key("params", "authorizationParams")
    audiences: _Words | None = _key("audience", "audiences")
    issuers: _Words | None = _key("issuer")
    resource: str | Literal[False] | None = None
    server_metadata_url: str | None = _key("authServerMetadataUrl")
    authorization_url: str | None = _key("authorizationUrl", "authorization_url", "authorization_endpoint")
    token_url: str | None = _key("tokenUrl", "token_url", "token_endpoint")


class ServerEntry(BaseModel):
    """One server, with its variables filled in."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    type: str | None = _key("type", "transportType", "transport")
    url: str | None = _key("url", "serverUrl", "baseUrl")
    http_url: str | None = _key("httpUrl")
    headers: dict[str, _Text] = {}
    command: str | None = None
    args: tuple[_Text, ...] = ()
    env: dict[str, _Text | None] = {}
    env_file: str | None = _key("envFile")
    cwd: str | None = None
    timeout: Annotated[float, BeforeValidator(_as_text)] | None = Field(None, gt=0)
    include: tuple[_Pattern, ...] | None = _key("includeTools", "enabledTools", "enabled_tools", "tools")
    exclude: tuple[_Pattern, ...] | None = _key("excludeTools", "disabledTools", "disabled_tools")
    key_parameter: str | None = _key("idempotencyParameter")
    events: str | None = None
    # False: never. None: if the server asks for it.
    oauth: Annotated[OAuthEntry | Literal[False] | None, BeforeValidator(_as_object)] = None
    user_values: dict[str, str] | None = _key("userValues")
    private: bool = True
    internal: bool = False


class _Switches(BaseModel):
    disabled: bool = False
    enabled: bool = True


def _spellings(*models: type[BaseModel]) -> list[list[str]]:
    """Return each field's keys."""
    fields = [each for model in models for each in model.model_fields.items()]
    return [getattr(field.validation_alias, "choices", [name]) for name, field in fields]


_SYNONYMS, _OAUTH_SYNONYMS = _spellings(ServerEntry, _Switches), _spellings(OAuthEntry)
_KEYS = tuple(key for keys in _SYNONYMS for key in keys)


class _Object(Json):
    """A JSON object that remembers which keys it was given twice, unless with the same plain value."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self.repeated: list[str] = []
        for key, value in pairs:
            if key in self and (isinstance(value, dict) or self[key] != value):
                self.repeated.append(key)
            self[key] = value


@contextmanager
def mistakes_in(place: str) -> Iterator[None]:
    """Begin each SetupError that is raised within with this place, such as a file or one of its servers."""
    try:
        yield
    except SetupError as error:
        raise SetupError(phrase("{place}: {problem}", place=place, problem=error)) from None


def place_of(server: str) -> str:
    return phrase("MCP_CONFIG: server {server}", server=quoted(server))


def warner(server: str) -> Warn:
    return partial(log.warning, "%s: %s", place_of(server))


def is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
        )
    except ValueError:
        return False


def is_inline_json(config: str) -> bool:
    """Whether MCP_CONFIG holds the text itself, and not a path."""
    return bool(re.match(r"\ufeff?(?:\{|\"|/\*|//.*\n|\[mcp_servers)", config))


def read_entries(config: str, environment: Mapping[str, str]) -> dict[str, ServerEntry | None]:
    """The servers in the order of the file, with None for each that is turned off."""
    inline = is_inline_json(config)
    document = _parse(config.lstrip("\ufeff") if inline else read_text("MCP_CONFIG", Path(config)))
    entries = {}
    for name, saved in _servers(document).items():
        with mistakes_in(place_of(name)):
            entries[name] = _entry(saved, environment, warner(name))
    return entries


def _parse(text: str) -> Any:
    if not text.strip():
        raise SetupError(_NO_SERVERS)
    if _TOML_TABLE.search(text):
        try:
            return json.loads(json.dumps(tomllib.loads(text), default=str), object_pairs_hook=_Object)
        except (ValueError, RecursionError) as error:
            where = _at(re.search(r"at line (\d+), column (\d+)", str(error))) or phrase(" at its end")
            raise SetupError(phrase("MCP_CONFIG: not valid TOML{where}.", where=where)) from None
    # A block copied out of a larger file lacks the outer braces.
    if text.lstrip().startswith('"'):
        text = "{" + text + "\n}"
    # JSON5 would quietly read "C:\Users" as "C:Users".
    for token in re.finditer(r'//[^\r\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"?', text, re.DOTALL):
        if token[0].startswith('"') and set(re.findall(r"\\(.)", token[0])) - set('"\\/bfnrtu'):
            line = text.count("\n", 0, token.start()) + 1
            raise SetupError(
                phrase("MCP_CONFIG: line {line} has a lone backslash. Write it twice, or use /.", line=line)
            )
    try:
        try:
            return json.loads(text, object_pairs_hook=_Object)
        except ValueError:
            if len(text) > LONGEST_LOOSE_JSON:
                problem = phrase(
                    "over {most} characters, and not strict JSON", most=f"{LONGEST_LOOSE_JSON:,}"
                )
                raise SetupError(
                    phrase("MCP_CONFIG: {problem}. Save the servers in a file of their own.", problem=problem)
                ) from None
            return json5.loads(text, object_pairs_hook=_Object)
    except (ValueError, RecursionError) as error:
        where = _at(re.search(r":(\d+) .* column (\d+)", str(error), re.DOTALL))
        raise SetupError(
            phrase("MCP_CONFIG: not valid JSON{where}. Check its commas, quotes and braces.", where=where)
        ) from None


def _at(place: re.Match[str] | None) -> str:
    return phrase(" at line {line}, column {column}", line=place[1], column=place[2]) if place else ""


def _servers(document: Any) -> Json:
    if not isinstance(document, _Object):
        raise SetupError(_NO_SERVERS)
    # VS Code's settings.json keeps them one level down.
    if "servers" in (inner := object_at(document, "mcp")):
        document = inner
    elif inner.keys() & {"allowed", "excluded"}:
        log.warning('MCP_CONFIG: "mcp.allowed" and "mcp.excluded" have no effect here. Use "disabled": true.')
    sections = [key for key in _SECTIONS if key in document]
    # A plugin's file has no section, and opencode's is "mcp".
    if not sections and (bare := next(filter(_holds_servers, (document, inner)), None)):
        document, sections = _Object([("servers", bare)]), ["servers"]
    if not sections or not all(isinstance(document[key], dict) for key in sections):
        raise SetupError(_NO_SERVERS)
    if twice := set(sections) & set(document.repeated):
        raise SetupError(
            phrase('MCP_CONFIG: "{twice}" is there twice. Put all servers in one.', twice=twice.pop())
        )
    # Composed, as people will type the names in rules.
    servers = _Object(
        (unicodedata.normalize("NFC", name), saved)
        for key in sections
        for name, saved in document[key].items()
    )
    if repeated := servers.repeated + [name for key in sections for name in document[key].repeated]:
        with mistakes_in(place_of(repeated[0])):
            raise SetupError(phrase("the name is used twice. Rename one."))
    return servers


def _holds_servers(section: Json) -> bool:
    places = {"url", "serverUrl", "httpUrl", "command"}
    return any(isinstance(entry, dict) and places & entry.keys() for entry in section.values())


def _entry(saved: Any, environment: Mapping[str, str], warn: Warn) -> ServerEntry | None:
    if not isinstance(saved, _Object):
        raise SetupError(phrase('must be an object, such as {{"url": "…"}} or {{"command": "…"}}.'))
    for part in (saved, *saved.values()):
        if isinstance(part, _Object) and part.repeated:
            raise SetupError(
                phrase("{repeated} is there twice. Remove one.", repeated=quoted(part.repeated[0]))
            )
    given = {key: value for key, value in saved.items() if value is not None}
    try:
        switches = _Switches.model_validate(given)
        if switches.disabled or not switches.enabled:
            return None
        given = in_our_keys(given, environment, warn)
        _check_keys(given, _SYNONYMS, warn)
        _check_keys(object_at(given, "oauth"), _OAUTH_SYNONYMS, warn, "oauth.")
        known = {key: _expand(key, given[key], environment) for key in _KEYS if key in given}
        return ServerEntry.model_validate(known)
    except ValidationError as error:
        # Pydantic's own text would quote the value, which may be a secret.
        first = error.errors()[0]
        advice = first["msg"].replace("Input should", "must").split(", unable")[0]
        advice = advice.replace("valid tuple", "list").replace("a valid dictionary", "an object")
        # A union's members are named in the path too.
        path = [str(part) for part in first["loc"] if part not in ("OAuthEntry", "str")]
        raise SetupError(joined(" ", [quoted(".".join(path)), worded(f"{advice}.", _WRONG_VALUE)])) from None


def _check_keys(given: Json, known: Collection[list[str]], warn: Warn, prefix: str = "") -> None:
    """Refuse a key that looks misspelt, and say which others are ignored."""
    for synonyms in known:
        if len(both := [key for key in synonyms if key in given]) > 1 and given[both[0]] != given[both[1]]:
            raise SetupError(
                phrase(
                    '"{both}" and "{other}" mean the same, but differ. Keep one.', both=both[0], other=both[1]
                )
            )
    spellings = {key.lower(): key for keys in known for key in reversed(keys)}
    for key, value in given.items():
        if any(key in keys for keys in known) or key in _LABELS or key.startswith(("$", "_", "//")):
            continue
        if key in _APPROVALS:
            if value:
                warn(f'"{key}" has no effect here. To skip approval, use a policy.')
            continue
        if key not in _LOOKALIKES:
            refuse_misspelt(key, spellings, prefix)
        warn(f"the key {quoted(prefix + key)} has no effect here.")


def refuse_misspelt(key: str, spellings: Mapping[str, str], prefix: str = "") -> None:
    """Refuse an unknown key that is near a known one. `spellings` has those by their lower case."""
    # Passing over a misspelt "excludeTools" would offer the tools that it names, and "scopes" ask for all.
    if near := difflib.get_close_matches(key.lower(), spellings, n=1, cutoff=0.8):
        shown, meant = quoted(prefix + key), spellings[near[0]]
        raise SetupError(phrase('unknown key {key}. Did you mean "{meant}"?', key=shown, meant=meant))


def _expand(key: str, value: Any, environment: Mapping[str, str]) -> Any:
    def fill(found: re.Match[str]) -> str:
        source, variable, default = found.groups()
        if source == "user":
            if key not in _PERSONAL_KEYS or not USER_VALUE.fullmatch(found[0]):
                raise SetupError(
                    phrase(
                        '"{key}": write ${{user:NAME}}, and only in "url", "headers", "events" or "oauth".',
                        key=key,
                    )
                )
            return found[0]
        if source not in (None, "env"):
            return _editors_value(key, source, variable, environment)
        editor = {"workspaceFolder": str(Path.cwd()), "pathSeparator": "/", "/": "/"}
        filled = environment.get("HOME" if variable == "userHome" else variable) or editor.get(
            variable, default
        )
        if filled is None:
            shown = variable if re.fullmatch(r"[A-Za-z_]\w{0,63}", variable) else "…"
            raise SetupError(
                phrase(
                    '"{key}" uses ${{{shown}}}, which is not set. Put it in .env or the environment.',
                    key=key,
                    shown=shown,
                )
            )
        return filled

    return map_texts(value, lambda text: _VARIABLE.sub(fill, text))


def _editors_value(key: str, source: str, variable: str, environment: Mapping[str, str]) -> str:
    """VS Code asks for ${input:api-key}. Here it is INPUT_API_KEY, so that no snippet gets one of our own keys."""
    mend = phrase("Write ${{MY_VARIABLE}} instead, and set MY_VARIABLE in .env.")
    if source == "input":
        ours = "INPUT_" + re.sub(r"[^A-Z0-9]", "_", variable.upper())[:64]
        if value := environment.get(ours):
            return value
        mend = phrase("Set {ours} in .env, or write ${{MY_VARIABLE}} and set MY_VARIABLE in .env.", ours=ours)
    raise SetupError(
        phrase(
            '"{key}" uses ${{{source}:…}}, which only an editor can fill in. {mend}',
            key=key,
            source=source,
            mend=mend,
        )
    )


def quoted(word: str) -> str:
    return visible(json.dumps(word[:80], ensure_ascii=False))
