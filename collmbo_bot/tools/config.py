"""Which servers there are, how each is reached, and what may be done with its tools."""

import hashlib
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from dotenv import dotenv_values

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import BUILT_IN, Server
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.oauth.config import USER_VALUE, ClientConfig, SignInConfig
from collmbo_bot.settings import Settings, SetupError, read_text
from collmbo_bot.tools.config_json import URL_ADVICE, ServerEntry, is_url, mistakes_in, place_of, read_entries
from collmbo_bot.tools.config_personal import sign_in_of
from collmbo_bot.tools.config_secrets import secrets_in_arguments, secrets_in_pairs, secrets_in_url
from collmbo_bot.tools.config_yml import read_servers_file

TransportKind = Literal["http", "sse", "auto"]

LOCAL = Server("local", "local")
KNOWLEDGE = Server("knowledge-base", "knowledge-base")

# Gemini CLI and Claude Code write milliseconds where Cline writes seconds, and Cline stops at an hour.
LONGEST_IN_SECONDS = 3600

_BASICS = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|TEMP|TMP|XDG_(CACHE|DATA)_HOME"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|UV_(CACHE_DIR|TOOL_DIR|PYTHON_INSTALL_DIR|PYTHON_DOWNLOADS)|NPM_CONFIG_CACHE"
    r"|SYSTEMROOT|SYSTEMDRIVE|PATHEXT|USERPROFILE|APPDATA|LOCALAPPDATA",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stdio:
    """A server that runs as a child process."""

    command: str
    args: tuple[str, ...] = field(default=(), repr=False)
    # The child's whole environment.
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None


@dataclass(frozen=True)
class Remote:
    """A server that is reached by URL."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # "auto": Streamable HTTP, or SSE if the server refuses that.
    transport: TransportKind = "http"


@dataclass(frozen=True)
class ServerConfig:
    server: Server
    index: int
    endpoint: Stdio | Remote
    # Seconds that one call may take.
    timeout: float = 900
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    # MCP_READ_ONLY_TOOLS: server/tool globs.
    read_only_patterns: tuple[str, ...] = ()
    # What is sent to it stays inside the organisation.
    internal: bool = False
    # What this server's tools call their idempotency key, if not the usual.
    key_parameter: str | None = None
    # The URL of its feed of Server-Sent Events.
    events: str = field(default="", repr=False)
    # Set if it is personal, or would be should it ask for OAuth.
    sign_in: SignInConfig | None = None
    # Set if it is shared, and the bot itself signs in to it.
    client_credentials: ClientConfig | None = None

    def connects_like(self, other: "ServerConfig") -> bool:
        """Whether a connection made for the one serves the other as well."""
        return other == replace(
            self, index=other.index, include=other.include, exclude=other.exclude, events=other.events
        )

    def offers(self, tool: str) -> bool:
        included = self.include is None or any(fnmatchcase(tool, pattern) for pattern in self.include)
        return included and not self.excludes(tool)

    def excludes(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.exclude)

    def read_only(self, tool: str, read_only_hint: bool | None, destructive_hint: bool | None) -> bool:
        """By the server's hint or the operator's patterns, but never against `destructiveHint`."""
        if destructive_hint:
            return False
        return bool(read_only_hint) or marked_read_only(self.read_only_patterns, self.server.name, tool)


def marked_read_only(patterns: Collection[str], server: str, tool: str) -> bool:
    # Matched apart, so that a tool with a slash in its name can't pass for another server's.
    halves = (pattern.rpartition("/") for pattern in patterns)
    return any(fnmatchcase(server, servers) and fnmatchcase(tool, tools) for servers, _, tools in halves)


def servers_in_process(settings: Settings) -> list[Server]:
    """Those that are turned on. They have names for rules and cards, and no connection."""
    switches = {LOCAL: settings.tools_module_name, KNOWLEDGE: settings.vector_store_ids}
    return [server for server, switch in switches.items() if switch]


def load_servers(settings: Settings, secrets: Secrets) -> list[ServerConfig]:
    """The servers that are turned on: those of MCP_SERVER_URL, then of MCP_CONFIG, then of config/mcp.yml."""
    if any("/" not in pattern for pattern in settings.mcp_read_only_tools):
        raise SetupError("MCP_READ_ONLY_TOOLS: write each as server/tool, such as alpaca/get_* or */list_*.")
    entries = read_entries(settings.mcp_config, settings.environment) if settings.mcp_config else {}
    entries |= read_servers_file(settings, taken=entries).entries
    reserved = {server.name for server in servers_in_process(settings)}
    if clash := [name for name, entry in entries.items() if entry and name.lower() in reserved]:
        raise SetupError(
            phrase(
                "The server {clash} has the name that TOOLS_MODULE_NAME or VECTOR_STORE_IDS uses. Rename it.",
                clash=repr(clash[0]),
            )
        )
    names = _names_of_urls(settings.mcp_server_url, taken={*entries, *reserved, BUILT_IN.name})
    configs = [
        _config(name, index, Remote(url), ServerEntry.model_validate({}), settings, secrets)
        for index, (name, url) in enumerate(zip(names, settings.mcp_server_url, strict=True))
    ]
    for index, (name, entry) in enumerate(entries.items(), start=len(configs)):
        if entry:
            with mistakes_in(place_of(name)):
                endpoint = _endpoint(name, entry, settings.environment)
                configs.append(_config(name, index, endpoint, entry, settings, secrets))
    return configs


def _config(
    name: str, index: int, endpoint: Stdio | Remote, entry: ServerEntry, settings: Settings, secrets: Secrets
) -> ServerConfig:
    place = [endpoint.url] if isinstance(endpoint, Remote) else [endpoint.command, *endpoint.args]
    server, events = Server(name, f"{name}#{_digest(place)[:12]}"), _events(entry, endpoint)
    shared = [secret for secret in _secrets_of(endpoint) if not USER_VALUE.search(secret)]
    secrets.add(*shared, *secrets_in_url(events), (entry.oauth and entry.oauth.client_secret) or "")
    signs_in = None
    if isinstance(endpoint, Remote):
        plain = SignInConfig(server, endpoint.url, endpoint.headers, events=events)
        signs_in = sign_in_of(plain, entry, has_key=bool(shared))
    return ServerConfig(
        server,
        index,
        endpoint,
        timeout=_seconds(entry.timeout) if entry.timeout else settings.mcp_timeout_seconds,
        include=entry.include,
        exclude=entry.exclude or (),
        read_only_patterns=settings.mcp_read_only_tools,
        internal=entry.internal,
        key_parameter=entry.key_parameter,
        events=events,
        sign_in=signs_in if isinstance(signs_in, SignInConfig) else None,
        client_credentials=signs_in if isinstance(signs_in, ClientConfig) else None,
    )


def _events(entry: ServerEntry, endpoint: Stdio | Remote) -> str:
    url = (entry.events or "").strip()
    if url and not is_url(url):
        raise SetupError(joined(" ", ['"events"', URL_ADVICE]))
    if url and isinstance(endpoint, Remote) and urlsplit(url)[:2] != urlsplit(endpoint.url)[:2]:
        raise SetupError(
            phrase(
                '"events" must have the scheme, host and port of "url", since it gets the same credentials.'
            )
        )
    return url


def _digest(place: list[str]) -> str:
    return hashlib.sha256(json.dumps(place).encode()).hexdigest()


def _names_of_urls(urls: tuple[str, ...], taken: Collection[str]) -> list[str]:
    names = []
    for number, url in enumerate(urls, start=1):
        if not is_url(url):
            raise SetupError(f"MCP_SERVER_URL: entry {number} {URL_ADVICE}")
        if (first := urls.index(url) + 1) < number:
            raise SetupError(f"MCP_SERVER_URL: entries {first} and {number} are the same. Remove one.")
        parts = urlsplit(url)
        proxied = re.search(r"/servers/([^/]+)/(?:mcp|sse)/?$", parts.path)
        if proxied and proxied[1] not in secrets_in_url(url):
            names.append(visible(unquote(proxied[1])))
        else:
            names.append(parts.netloc.rpartition("@")[2].lower())
    # Every namesake gets the suffix, so that reordering the list can't hand one's name to another.
    return [
        f"{name}-{_digest([url])[:6]}" if names.count(name) > 1 or name in taken else name
        for name, url in zip(names, urls, strict=True)
    ]


def _seconds(timeout: float) -> float:
    """30000 is half a minute, and 7200 is two hours."""
    return timeout / 1000 if timeout > LONGEST_IN_SECONDS and timeout % 1000 == 0 else timeout


def _endpoint(name: str, entry: ServerEntry, environment: Mapping[str, str]) -> Stdio | Remote:
    if not name.strip() or not name.isprintable() or name == BUILT_IN.name:
        raise SetupError(phrase("this name can't be used. Choose another."))
    url = (entry.http_url or entry.url or "").strip()
    kind = re.sub(r"[-_]|streamable", "", (entry.type or "").lower())
    if not kind and bool(url) == bool(entry.command):
        raise SetupError(phrase('needs either "url" or "command", and only one of them.'))
    if kind in ("stdio", "local") or (not kind and entry.command):
        return _stdio(entry, environment)
    if kind not in ("", "remote", "http", "sse"):
        raise SetupError(phrase('"type" must be stdio, http or sse.'))
    if re.match(r"[^/]*(//[^/?#]*)?\$\{user:", url):
        raise SetupError(
            phrase("${{user:…}} can't be part of the host, which would let anyone aim the bot anywhere.")
        )
    if not is_url(url):
        raise SetupError(joined(" ", ['"httpUrl"' if entry.http_url else '"url"', URL_ADVICE]))
    headers = {key: value.strip() for key, value in entry.headers.items()}
    if not all(re.fullmatch(r"[\w.-]+:[ -~]*", f"{key}:{value}", re.ASCII) for key, value in headers.items()):
        raise SetupError(
            phrase('"headers" holds a line break or a character that HTTP forbids. Use plain ASCII.')
        )
    if kind == "http" or entry.http_url:
        return Remote(url, headers, "http")
    return Remote(
        url, headers, "sse" if kind == "sse" or urlsplit(url).path.rstrip("/").endswith("/sse") else "auto"
    )


def _stdio(entry: ServerEntry, environment: Mapping[str, str]) -> Stdio:
    if not entry.command or not entry.command.strip():
        raise SetupError(phrase('"command" is missing. Give the program to start, such as uvx.'))
    # In JSON, "C:\new\tools" holds a line break and a tab.
    for key, path in (("command", entry.command.strip()), ("cwd", entry.cwd or "")):
        if re.search(r"[\x00-\x1f]", path):
            raise SetupError(
                phrase('"{key}" holds a control character. Write each backslash twice, or use /.', key=key)
            )
    basics = {key: value for key, value in environment.items() if _BASICS.fullmatch(key)}
    saved = read_text('"envFile"', Path(entry.env_file)) if entry.env_file else ""
    given = basics | dotenv_values(stream=io.StringIO(saved, newline=None), interpolate=False) | entry.env
    env = {key: value for key, value in given.items() if value is not None}

    def at_home(path: str) -> str:
        return environment.get("HOME", "~") + path[1:] if path.startswith("~/") else path

    return Stdio(at_home(entry.command.strip()), entry.args, env, at_home(entry.cwd) if entry.cwd else None)


def _secrets_of(endpoint: Stdio | Remote) -> Iterator[str]:
    if isinstance(endpoint, Remote):
        yield from secrets_in_url(endpoint.url)
        yield from secrets_in_pairs(endpoint.headers.items())
    else:
        yield from secrets_in_pairs(endpoint.env.items())
        yield from secrets_in_arguments(endpoint.args)
