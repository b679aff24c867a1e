"""Reads `config/mcp.yml`, where iwamot/collmbo keeps its servers."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from collmbo_bot.core.tools import BUILT_IN, Json
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.settings import MCP_YML, Settings, SetupError, read_text
from collmbo_bot.tools.config_json import (
    URL_ADVICE,
    ServerEntry,
    is_url,
    mistakes_in,
    quoted,
    refuse_misspelt,
)

_KEYS = {
    "none": ("name", "url", "auth_type"),
    "bearer": ("name", "url", "auth_type", "token_env"),
    "user_federation": ("name", "url", "auth_type", "scopes"),
}
_NO_AGENTCORE = "Collmbo signs people in itself, without AgentCore. Remove it."
_AGENTCORE = {
    "workload_name": _NO_AGENTCORE,
    "agentcore_region": _NO_AGENTCORE,
    "auth_session_duration_minutes": "A sign-in lasts until its owner disconnects or the server ends it.",
    "oauth_callback_url": "Set PUBLIC_URL instead, or let people paste the address that they land on.",
    "agentcore_provider": "If the server needs a registered client, move it to MCP_CONFIG, with oauth.clientId.",
}


@dataclass(frozen=True)
class ServersFile:
    entries: Mapping[str, ServerEntry] = field(default_factory=dict)
    # Keys that have no effect, each with what to do instead.
    config_warnings: tuple[str, ...] = ()


class _UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # PyYAML would keep the last: a server whose dash is missing would replace the one before it.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = phrase("{value} is there twice", value=quoted(str(key.value)))
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_servers_file(settings: Settings, taken: Collection[str] = ()) -> ServersFile:
    """`taken` are the names in MCP_CONFIG. Raises SetupError."""
    if settings.mcp_yml is None:
        return ServersFile()
    text = read_text(MCP_YML, settings.mcp_yml)
    with mistakes_in(MCP_YML):
        document = _parse(text) or {}
        if not isinstance(document, dict) or not isinstance(servers := document.get("servers") or [], list):
            raise SetupError(phrase('write "servers:", and below it each server, starting with "- name:".'))
        config_warnings = list(_unknown_keys(MCP_YML, document, ("servers",)))
    entries: dict[str, ServerEntry] = {}
    for number, server in enumerate(servers, start=1):
        name = _text(server, "name") if isinstance(server, dict) else ""
        # As people will type it in rules.
        name = " ".join(unicodedata.normalize("NFC", name).split())
        place = phrase("{file}: server {name}", file=MCP_YML, name=quoted(name) if name else number)
        with mistakes_in(place):
            _check_name(name, {*entries, *taken})
            if (kind := _text(server, "auth_type").lower()) not in _KEYS:
                raise SetupError(phrase('"auth_type" must be none, bearer or user_federation.'))
            config_warnings += _unknown_keys(place, server, _KEYS[kind])
            entries[name] = _entry(kind, server, settings.environment)
    return ServersFile(entries, tuple(config_warnings))


def _parse(text: str) -> Any:
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        where = phrase("line {line}: ", line=error.problem_mark.line + 1) if error.problem_mark else ""
        raise SetupError(
            phrase(
                "{where}{problem}. Check its dashes, and indent with plain spaces.",
                where=where,
                problem=error.problem,
            )
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise SetupError(phrase("not valid YAML. Remove control characters, and quote values.")) from None


def _check_name(name: str, taken: Collection[str]) -> None:
    if not name:
        raise SetupError(phrase('"name" is missing. Start it with "- name:".'))
    if name in taken:
        raise SetupError(phrase('"name" is used twice, here or in MCP_CONFIG. Rename or remove one.'))
    if not name.isprintable() or name == BUILT_IN.name:
        raise SetupError(phrase('"name" is reserved, or has an invisible character. Choose another.'))


def _text(server: Json, key: str) -> str:
    return str(value).strip() if type(value := server.get(key)) in (str, int) else ""


def _unknown_keys(place: str, given: Json, known: Collection[str]) -> Iterator[str]:
    for key in map(str, given):
        if key in known:
            continue
        refuse_misspelt(key, {each: each for each in known})
        yield f"{place}: {quoted(key)} has no effect here. {_AGENTCORE.get(key, 'Remove it.')}"


def _entry(kind: str, server: Json, environment: Mapping[str, str]) -> ServerEntry:
    if not is_url(url := _text(server, "url")):
        raise SetupError(joined(" ", ['"url"', URL_ADVICE]))
    if "${" in url:
        raise SetupError(phrase('"url" takes no ${{…}} here. Move the server to MCP_CONFIG.'))
    entry: Json = {"type": "http", "url": url, "oauth": False}
    if kind == "bearer":
        entry["headers"] = {"Authorization": f"Bearer {_token(server, environment)}"}
    if kind == "user_federation":
        scopes = server.get("scopes") or []
        if not isinstance(scopes, str | list) or not all(isinstance(scope, str) for scope in scopes):
            raise SetupError(phrase('"scopes" must be a list of words, such as [repo, "read:org"].'))
        entry["oauth"] = {"scopes": scopes}
    return ServerEntry.model_validate(entry)


def _token(server: Json, environment: Mapping[str, str]) -> str:
    variable = _text(server, "token_env")
    if not (token := environment.get(variable, "").strip().strip("'\"")):
        # Anything but a usual name may be the token itself.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", variable):
            raise SetupError(phrase('"token_env" must name a variable that is set, such as MY_TOKEN.'))
        raise SetupError(
            phrase('"token_env" names {variable}, which is not set. Put it in .env.', variable=variable)
        )
    if not re.fullmatch(r"[ -~]+", token):
        raise SetupError(phrase('"token_env" names a variable that holds a line break or is not ASCII.'))
    return token
