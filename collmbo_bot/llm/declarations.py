"""Tools as one model is told about them, and the way back from the names that it uses."""

import hashlib
import json
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from pydantic_core import from_json

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.tools import Json, ToolSpec
from collmbo_bot.llm.dialects import Dialect
from collmbo_bot.llm.openapi import inlined
from collmbo_bot.llm.parameters import parameters
from collmbo_bot.llm.schemas import TYPES, compact

MAX_SCHEMA_BYTES = 100_000
MAX_QUOTED_CHARACTERS = 8_000
QUOTATION = "The arguments must fit this JSON Schema: "

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Declaration:
    """One tool's spec, rewritten for a model's dialect."""

    # The spec's name.
    name: str
    description: str
    # As JSON text, because LiteLLM edits what it is given in place.
    schema: str
    # The names that the model sees for arguments whose own names it would refuse.
    aliases: Mapping[str, str]
    # The schema is only quoted, in the description.
    quoted: bool = False


class Declarations:
    """A cache of declarations. Works on each spec once, and forgets it when the spec is gone."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._known: WeakKeyDictionary[ToolSpec, Declaration | None] = WeakKeyDictionary()

    def offer(self, specs: Sequence[ToolSpec], used: Collection[str]) -> "Toolset":
        """Past the model's limit, the tools that the conversation has used are the last to go."""
        for spec in specs:
            if spec not in self._known:
                self._known.setdefault(spec, declare(spec, self._dialect))
        offered = list({each.name: each for spec in specs if (each := self._known[spec])}.values())
        if len(offered) > (limit := self._dialect.max_tools):
            log.warning("The model takes %d tools, so %d are left out.", limit, len(offered) - limit)
            offered = sorted(offered, key=lambda each: each.name not in used)[:limit]
        return Toolset(offered, self._dialect)

    def demote(self, spec: ToolSpec) -> None:
        """The provider refused this tool. Quote its schema instead, or, if that was refused, leave it out."""
        known = self._known.get(spec)
        self._known[spec] = declare(quoted(spec), self._dialect, True) if known and not known.quoted else None
        consequence = "Its schema goes in its description" if self._known[spec] else "It is left out"
        log.warning("The provider refused the tool %s. %s from now on.", spec.name, consequence)


class Toolset:
    """The tools of one request."""

    def __init__(self, declarations: Sequence[Declaration], dialect: Dialect) -> None:
        self._dialect = dialect
        self.by_alias: dict[str, Declaration] = {}
        own = {each.name for each in declarations}
        for each in declarations:
            alias = self._legal(each.name)
            taken = alias in self.by_alias or (alias != each.name and alias in own)
            self.by_alias[_hashed(alias, each.name) if taken else alias] = each
        self._alias_of = {each.name: alias for alias, each in self.by_alias.items()}

    def functions(self, options: Json) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {
                    "name": alias,
                    "description": d.description,
                    "parameters": from_json(d.schema),
                    **options,
                },
            }
            for alias, d in self.by_alias.items()
        ]

    def outgoing(self, request: ToolRequest) -> ToolRequest:
        """A past call under the model's names, with arguments that every provider can parse."""
        alias = self._alias_of.get(request.name) or self._legal(request.name)
        arguments = _parsed(request.arguments)
        if arguments is None:
            arguments = {"invalid_arguments": request.arguments}
        elif declaration := self.by_alias.get(alias):
            arguments = {declaration.aliases.get(key, key): value for key, value in arguments.items()}
        return replace(request, name=alias, arguments=compact(arguments))

    def incoming(self, request: ToolRequest) -> ToolRequest:
        if not (declaration := self.by_alias.get(request.name)):
            # It may be a catalogued tool, spelt like the loaded ones.
            return (
                request
                if self._dialect.hyphens
                else replace(request, name=re.sub(r"_(\d+)$", r"-\1", request.name))
            )
        if declaration.aliases and (arguments := _parsed(request.arguments)):
            real = {alias: key for key, alias in declaration.aliases.items()}
            request = replace(request, arguments=compact({real.get(k, k): v for k, v in arguments.items()}))
        return replace(request, name=declaration.name)

    def _legal(self, name: str) -> str:
        legal = re.sub(r"[^A-Za-z0-9_-]" if self._dialect.hyphens else r"[^A-Za-z0-9_]", "_", name)
        legal = legal if legal[:1].isalpha() else f"t{legal}"
        return legal if len(legal) <= 64 else _hashed(legal, name)


def declare(spec: ToolSpec, dialect: Dialect, is_quoted: bool = False) -> Declaration:
    try:
        schema = inlined(parameters(spec.schema)) if dialect.openapi else parameters(spec.schema)
        text = json.dumps(schema, ensure_ascii=False, allow_nan=False).encode()
        if len(text) > MAX_SCHEMA_BYTES:
            raise ValueError("too large")
        # This refuses one that nests too deep to send.
        from_json(text)
    except Exception as error:
        # A schema is a server's data: nothing in it may cost the turn.
        log.warning("The schema of %s is only quoted to the model: %s", spec.name, type(error).__name__)
        return declare(replace(spec, schema={}) if is_quoted else quoted(spec), dialect, True)
    description = "\n".join(filter(None, (spec.description.strip(), schema.pop("description", ""))))
    properties = schema.get("properties", {})
    aliases = {
        key: _hashed(re.sub(r"\W", "_", key, flags=re.ASCII).lstrip("0123456789"), key)
        for key in properties
        if not re.fullmatch(dialect.argument_names, key)
    }
    schema["properties"] = {
        aliases.get(key, key): each | {"title": key} if key in aliases else each
        for key, each in properties.items()
    }
    if "required" in schema:
        schema["required"] = [aliases.get(key, key) for key in schema["required"]]
    description = description.encode(errors="replace").decode() or spec.name
    return Declaration(spec.name, description, compact(schema), aliases, is_quoted)


def quoted(spec: ToolSpec) -> ToolSpec:
    """The same tool with only the names and types of its arguments, and its real schema in words."""
    text, properties = "(too deep to show)", {}
    with suppress(AttributeError, RecursionError):
        text = compact(spec.schema)[:MAX_QUOTED_CHARACTERS]
        properties = {
            key: {"type": each["type"]} if isinstance(each, dict) and each.get("type") in TYPES else {}
            for key, each in spec.schema.get("properties", {}).items()
        }
    return ToolSpec(spec.name, f"{spec.description}\n{QUOTATION}{text}", {"properties": properties})


def _hashed(readable: str, original: str) -> str:
    return f"{readable[:55]}_{hashlib.sha256(original.encode(errors='replace')).hexdigest()[:8]}"


def _parsed(arguments: str) -> Json | None:
    try:
        value = json.loads(arguments.strip() or "{}")
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
