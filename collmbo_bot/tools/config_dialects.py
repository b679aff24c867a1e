"""Rewrites a server's entry, as another client's documentation gives it, in our own keys.

Whatever has an unexpected shape is left as it is, so that the check of the entry names it.
"""

import argparse
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from collmbo_bot.core.tools import Json

Warn = Callable[[str], None]

# Codex's, Kiro's and opencode's.
_RENAMED = {"http_headers": "headers", "environment": "env", "tool_timeout_sec": "timeout"}
_INTO_OAUTH = {
    "scopes": "scopes",
    "oauthScopes": "scopes",
    "OAuthScopes": "scopes",
    "oauth_resource": "resource",
}
_LAUNCHERS = ("npx", "bunx", "pnpx", "uvx")
_MCP_REMOTE = re.compile(r"mcp-remote(@[\w.^~-]+)?")


def in_our_keys(saved: Json, environment: Mapping[str, str], warn: Warn) -> Json:
    """`warn` is told of whatever is ignored, or is read otherwise than it seems."""
    # opencode writes {env:NAME}.
    entry: Json = map_texts(saved, lambda text: re.sub(r"(?<!\$)(?=\{env:\w+\})", "$", text))
    # Copilot in JetBrains and Eclipse has the headers under "requestInit".
    for wrapper in ("transport", "requestInit"):
        if isinstance(entry.get(wrapper), dict):
            entry = entry.pop(wrapper) | entry
    for theirs, ours in _RENAMED.items():
        if theirs in entry and ours not in entry:
            entry[ours] = entry.pop(theirs)
    _read_command(entry)
    _read_variable_names(entry, environment)
    _read_bare_variables(entry, environment, warn)
    _read_mcp_remote(entry, warn)
    _read_oauth(entry)
    return entry


def map_texts(value: Any, change: Callable[[str], str], depth: int = 3) -> Any:
    """Return a copy with each text changed, down to the deepest that an entry has: oauth's scopes."""
    if isinstance(value, dict) and depth:
        return {key: map_texts(each, change, depth - 1) for key, each in value.items()}
    if isinstance(value, list) and depth:
        return [map_texts(each, change, depth - 1) for each in value]
    return change(value) if isinstance(value, str) else value


def _add(entry: Json, key: str, values: Json) -> None:
    """Add values to the object under `key`. Those that it has already win."""
    present = {} if entry.get(key, True) is True else entry[key]
    if values and isinstance(present, dict):
        entry[key] = values | present


def _read_command(entry: Json) -> None:
    """Part a whole command line, which Zed writes as an object, opencode as a list and Cursor as a text."""
    if isinstance(nested := entry.get("command"), dict) and "path" in nested:
        entry["command"] = nested.pop("path")
        entry.update(nested | entry)
    words = entry.get("command")
    if isinstance(words, str) and words.partition(" ")[0] in _LAUNCHERS and not re.search("[\"']", words):
        words = words.split()
    if isinstance(words, list) and words and isinstance(args := entry.get("args", []), list):
        entry["command"], entry["args"] = words[0], [*words[1:], *args]


def _read_variable_names(entry: Json, environment: Mapping[str, str]) -> None:
    """Codex names the variables that hold a token or a header, or that a child inherits. Only the token must be set."""
    if isinstance(entry.get("bearer_token_env_var"), str):
        _add(entry, "headers", {"Authorization": f"Bearer ${{{entry.pop('bearer_token_env_var')}}}"})
    if isinstance(entry.get("env_http_headers"), dict):
        names = entry.pop("env_http_headers").items()
        _add(
            entry, "headers", {header: f"${{{name}}}" for header, name in names if environment.get(str(name))}
        )
    if isinstance(entry.get("env_vars"), list):
        inherited = map(str, entry.pop("env_vars"))
        _add(entry, "env", {name: f"${{{name}}}" for name in inherited if environment.get(name)})


def _read_bare_variables(entry: Json, environment: Mapping[str, str], warn: Warn) -> None:
    """Gemini CLI writes $NAME. Only a whole value counts, since a password may hold a dollar sign."""
    for key in ("env", "headers"):
        values = entry.get(key)
        for name, value in values.items() if isinstance(values, dict) else ():
            if not (found := re.fullmatch(r"(Bearer )?\$([A-Z_][A-Z0-9_]*)", str(value))):
                continue
            if environment.get(found[2]):
                entry[key][name] = f"{found[1] or ''}${{{found[2]}}}"
            else:
                warn(f'"{key}": {name!a} names a variable that is not set, so it is passed on as written.')


def _read_oauth(entry: Json) -> None:
    """Cursor and others call it "auth", and Codex has the scopes beside the URL."""
    auth = entry.get("auth")
    if auth == "oauth":
        del entry["auth"]
        entry.setdefault("oauth", True)
    elif isinstance(auth, dict) and auth.keys() & {"CLIENT_ID", "clientId", "client_id"}:
        _add(entry, "oauth", entry.pop("auth"))
    _add(entry, "oauth", {ours: entry.pop(theirs) for theirs, ours in _INTO_OAUTH.items() if theirs in entry})


def _read_mcp_remote(entry: Json, warn: Warn) -> None:
    """Connect to mcp-remote's URL directly. The bridge would open a browser here, and share one account with all."""
    args, env = entry.get("args", []), entry.get("env", {})
    if not (isinstance(args, list) and isinstance(env, dict)):
        return
    words = [str(word) for word in (entry.get("command"), *args)]
    last = max((at for at, word in enumerate(words) if _MCP_REMOTE.fullmatch(word)), default=None)
    if last is None or (
        last and re.split(r"[/\\]", words[0])[-1] not in (*_LAUNCHERS, "cmd", "npx.cmd", "pnpm")
    ):
        return
    # It fills in its arguments from its own variables.
    given = [
        re.sub(r"\$\{(\w+)\}", lambda it: str(env.get(it[1], it[0])), word) for word in words[last + 1 :]
    ]
    try:
        options, rest = _mcp_remote_parser().parse_known_args(given)
    except argparse.ArgumentError:
        warn("mcp-remote's arguments are not understood, so it runs as a stdio server that everyone shares.")
        return
    if not options.url:
        return
    for key in ("command", "args", "env", "type", "transportType", "transport"):
        entry.pop(key, None)
    entry["url"] = options.url
    if options.transport.endswith("-only"):
        entry["type"] = options.transport.removesuffix("-only")
    _add(
        entry,
        "headers",
        {name.strip(): value for name, _, value in (h.partition(":") for h in options.header)},
    )
    oauth = options.static_oauth_client_metadata | options.static_oauth_client_info
    if options.resource or options.disable_resource_parameter:
        oauth["resource"] = not options.disable_resource_parameter and options.resource
    if oauth and (options.port or "").isdecimal():
        oauth["redirectUri"] = f"http://localhost:{options.port}/oauth/callback"
    _add(entry, "oauth", oauth)
    if options.ignore_tool and isinstance(excluded := entry.get("excludeTools", []), list):
        entry["excludeTools"] = [*excluded, *options.ignore_tool]
    ignored = [word.partition("=")[0] for word in rest if re.match(r"--[a-z-]+(=|$)", word)]
    ignored += [f"{name!a}" for name in env if not any(f"${{{name}}}" in word for word in words)]
    unused = f" These have no effect: {', '.join(ignored)}." if ignored else ""
    warn(f"mcp-remote is not started, since the bot connects to its URL itself.{unused}")


def _mcp_remote_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("url", nargs="?")
    parser.add_argument("port", nargs="?")
    parser.add_argument("--transport", default="")
    parser.add_argument("--resource")
    parser.add_argument("--disable-resource-parameter", action="store_true")
    for repeated in ("--header", "--ignore-tool"):
        parser.add_argument(repeated, action="append", default=[])
    for document in ("--static-oauth-client-info", "--static-oauth-client-metadata"):
        parser.add_argument(document, type=lambda text: dict(json.loads(text)), default={})
    return parser
