"""Turns whatever a server calls a schema into JSON Schema 2020-12 that strict providers accept."""

import json
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from collmbo_bot.core.tools import Json

MAX_DEPTH = 24
# A larger limit on a length is given in words. llama.cpp spells each out in a grammar, and fails at 2,000.
MAX_COUNT = 1000
DEFS = "#/$defs/"
TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
UNIONS = ("anyOf", "oneOf")


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_regex(value: Any) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return isinstance(value, str) and bool(re.compile(value))
    except (re.error, OverflowError):
        return False


_COUNTS = [f"{bound}{what}" for bound in ("min", "max") for what in ("Length", "Items", "Properties")]
# Keywords that hold no schema, and the values that each may have.
_SCALARS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("title", "description", "format"), lambda value: isinstance(value, str)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(_COUNTS, lambda value: type(value) is int and 0 <= value <= MAX_COUNT),
    **dict.fromkeys(("uniqueItems", "deprecated"), lambda value: isinstance(value, bool)),
    **dict.fromkeys(("default", "const", "example"), lambda _: True),
    **dict.fromkeys(("enum", "examples"), lambda value: isinstance(value, list) and bool(value)),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "pattern": _is_regex,
}
# They constrain the arguments, but providers differ on them. A model reads them as well in words.
_TOLD = {
    *("not", "if", "then", "else", "contains", "propertyNames", "patternProperties"),
    *("dependencies", "dependentRequired", "dependentSchemas", "contentEncoding", "contentMediaType"),
}


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def noted(schema: Json, *notes: str) -> Json:
    """The schema, with these sentences after its description."""
    text = " ".join(filter(None, (schema.get("description"), *notes)))
    return schema | {"description": text} if text else schema


def note(keyword: str, value: Any) -> str:
    return f"({keyword}: {value if isinstance(value, str) else compact(value)})"


def tidy(schema: Json) -> Json:
    """Every `$ref` of the result points into its `$defs`, which holds only what is used."""
    return _Tidier(schema).document()


class _Tidier:
    def __init__(self, root: Json) -> None:
        self._root = {key: value for key, value in root.items() if key != "$id"}
        self._resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(self._root))
        self._names: dict[str, str] = {}
        self._pending: list[tuple[str, Any]] = []

    def document(self) -> Json:
        root = self._node(self._root, 0)
        defs = {}
        while self._pending:
            name, target = self._pending.pop()
            defs[name] = self._node(target, 0)
        return root | {"$defs": defs} if defs else root

    def _node(self, given: Any, depth: int) -> Json:
        if given is False:
            return {"description": "Not allowed."}
        if not isinstance(given, dict) or depth > MAX_DEPTH:
            return {}
        given = _modernised(given)
        node = {key: value for key, value in given.items() if key in _SCALARS and _SCALARS[key](value)}
        notes = [note(k, v) for k, v in given.items() if k in _TOLD or (k in _SCALARS and k not in node)]
        if types := _types(given):
            node["type"] = types[0] if len(types) == 1 else types
        for key in (*UNIONS, "allOf"):
            if branches := [each for each in _listed(given.get(key)) if each is not False]:
                node[key] = [self._node(each, depth + 1) for each in branches]
        if isinstance(ref := given.get("$ref"), str):
            if name := self._define(ref):
                node["$ref"] = DEFS + name
            else:
                notes.append(note("defined by", ref))
        node |= self._object(given, depth + 1)
        if "array" in types:
            node |= self._array(given, depth + 1)
        return noted(node, *notes)

    def _object(self, given: Json, depth: int) -> Json:
        node: Json = {}
        if isinstance(properties := given.get("properties"), dict):
            node["properties"] = {k: self._node(v, depth) for k, v in properties.items() if v is not False}
        if required := [name for name in _listed(given.get("required")) if isinstance(name, str)]:
            node["required"] = list(dict.fromkeys(required))
        others = given.get("additionalProperties")
        # Without its patterns, `false` would forbid the keys that they allow.
        if isinstance(others, bool | dict) and "patternProperties" not in given:
            node["additionalProperties"] = others if isinstance(others, bool) else self._node(others, depth)
        return node

    def _array(self, given: Json, depth: int) -> Json:
        prefix = [self._node(each, depth) for each in _listed(given.get("prefixItems"))]
        rest = given.get("items")
        node: Json = (
            {"items": {}, "maxItems": len(prefix)} if rest is False else {"items": self._node(rest, depth)}
        )
        if prefix and given.get("maxItems", node.get("maxItems")) == len(prefix):
            # Some providers drop `prefixItems`, and none accepts an array without `items`.
            node["items"] = either(prefix)
        return node | {"prefixItems": prefix} if prefix else node

    def _define(self, ref: str) -> str | None:
        if ref not in self._names:
            try:
                target = self._resolver.lookup(ref).contents
            except (Unresolvable, ValueError, TypeError, AttributeError):
                return None
            name = re.sub(r"[^A-Za-z0-9_]", "_", ref.rpartition("/")[2].lstrip("#")) or "root"
            self._names[ref] = f"{name}-{len(self._names)}" if name in self._names.values() else name
            self._pending.append((self._names[ref], target))
        return self._names[ref]


def either(branches: list[Json]) -> Json:
    distinct = list({compact(each): each for each in branches}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _modernised(given: Json) -> Json:
    """Older drafts and OpenAPI spell tuples, exclusive bounds and null in their own ways."""
    node = dict(given)
    if isinstance(node.get("items"), list):
        node |= {"prefixItems": node["items"], "items": node.get("additionalItems")}
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    if node.get("nullable") is True and _listed(node.get("enum")) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


def _types(given: Json) -> list[str]:
    named = [str(each).lower() for each in _listed(given.get("type")) or [given.get("type")]]
    if not any(each in TYPES for each in named):
        hints = {"properties": "object", "items": "array", "prefixItems": "array"}
        named = [kind for key, kind in hints.items() if key in given]
    if named and given.get("nullable") is True:
        named.append("null")
    return [kind for kind in dict.fromkeys(named) if kind in TYPES]
