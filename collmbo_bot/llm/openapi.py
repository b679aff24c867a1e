"""Gemini's dialect of schemas: a subset of OpenAPI, with no references. Amazon Nova gets it too."""

import re
from contextlib import suppress
from typing import Any

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.parameters import Definitions, SchemaTooComplex, both, fields
from collmbo_bot.llm.schemas import DEFS, MAX_DEPTH, UNIONS, compact, note, noted

MAX_NODES = 1200
# Room for what references add to a schema, in characters.
MAX_GROWTH = 30_000

_KEPT = {
    "string": ("minLength", "maxLength", "pattern", "format", "enum"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_STRUCTURE = {"type", "title", "description", "properties", "required", "items", "prefixItems"}
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
# Google's regular expressions have neither look-arounds nor back-references.
_NOT_RE2 = re.compile(r"\(\?<?[=!]|\\[1-9]")


def inlined(parameters: Json) -> Json:
    """References are followed as deep as the size allows, and named in a description below that."""
    root = {key: value for key, value in parameters.items() if key != "$defs"}
    size = len(compact(parameters))
    for reach in (8, 5, 3, 2, 1, 0):
        with suppress(SchemaTooComplex):
            definitions = Definitions(parameters.get("$defs", {}), MAX_NODES + size // 10)
            result = _Inliner(definitions, reach).node(root, (), 0)
            if len(compact(result)) <= 2 * size + MAX_GROWTH:
                return result
    raise SchemaTooComplex


class _Inliner:
    def __init__(self, definitions: Definitions, reach: int) -> None:
        self._definitions = definitions
        self._reach = reach

    def node(self, given: Json, path: tuple[str, ...], depth: int) -> Json:
        branches = self._branches(given, path, depth)
        distinct = {compact(each): each for each in branches if each["type"] != "null"}
        typed = list(distinct.values()) or [noted({"type": "string"}, "Only null is allowed.")]
        if any(each["type"] == "null" for each in branches):
            typed = [each | {"nullable": True} for each in typed]
        # Nothing may stand beside `anyOf`.
        return typed[0] if len(typed) == 1 else {"anyOf": typed}

    def _branches(self, given: Json, path: tuple[str, ...], depth: int) -> list[Json]:
        """One schema of a single type for each thing that the node allows."""
        node = self._definitions.flatten(given)
        refs = [part["$ref"] for part in (given, *given.get("allOf", ())) if "$ref" in part]
        if depth > MAX_DEPTH or any(path.count(ref) >= 2 or len(path) >= self._reach for ref in refs):
            node = _outline(node, refs)
        path = (*path, *refs)
        description = node.pop("description", None)
        if union := next((key for key in UNIONS if key in node), None):
            options = node.pop(union)
            notes = [note(key, node.pop(key)) for key in ("default", "examples", "example") if key in node]
            description = " ".join(filter(None, (description, *notes)))
            branches = [each for one in options for each in self._branches(both(one, node), path, depth + 1)]
        else:
            branches = [self._typed(kind, node, path, depth + 1) for kind in _kinds(node)]
        branches.sort(key=lambda each: each["type"] == "null")
        if description:
            branches[0] = noted(
                branches[0] | {"description": description}, branches[0].get("description", "")
            )
        return branches

    def _typed(self, kind: str, node: Json, path: tuple[str, ...], depth: int) -> Json:
        result: Json = {"type": kind}
        notes = []
        for key, value in _constraints(kind, node).items():
            if key in _KEPT.get(kind, ()) and _fits(key, value):
                result[key] = value
            elif key == "additionalProperties":
                if kind == "object" and value and value is not True:
                    notes.append(note("any other key holds", self.node(value, path, depth)))
            elif key not in _STRUCTURE:
                notes.append(note(key, value))
        if kind == "object":
            result |= self._object(node, path, depth)
        if kind == "array":
            result["items"] = self.node(node.get("items", {}), path, depth)
            if prefix := [self.node(each, path, depth) for each in node.get("prefixItems", ())]:
                notes.append(note("first items, in order", prefix))
                result["items"] = self.node({"anyOf": [*node["prefixItems"], node["items"]]}, path, depth)
        return noted(result, *notes)

    def _object(self, node: Json, path: tuple[str, ...], depth: int) -> Json:
        properties = {name: self.node(each, path, depth) for name, each in fields(node).items()}
        required = node.get("required", [])
        result: Json = {}
        # LiteLLM would delete this property. At the root, it goes by an alias instead.
        if "strict" in properties and depth > 1:
            need = "required" if "strict" in required else "optional"
            result = noted(result, note(f'the {need} key "strict" holds', properties.pop("strict")))
            required = [name for name in required if name != "strict"]
        return result | {
            key: value for key, value in (("properties", properties), ("required", required)) if value
        }


def _values(node: Json) -> list[Any]:
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def _kinds(node: Json) -> list[str]:
    if kind := node.get("type"):
        return [kind] if isinstance(kind, str) else list(kind)
    if values := _values(node):
        return list(dict.fromkeys(_TYPE_OF.get(type(value), "null") for value in values))
    # The dialect has no way to say "any value", and a missing type would be read as "object".
    return ["string", "number", "boolean", "object"]


def _constraints(kind: str, node: Json) -> Json:
    constraints = {key: value for key, value in node.items() if key not in ("const", "enum")}
    if constraints.get("default", "") is None:
        del constraints["default"]
    values = [
        value for value in _values(node) if value is not None and isinstance(value, str) == (kind == "string")
    ]
    return constraints | {"enum": values} if values else constraints


def _fits(keyword: str, value: Any) -> bool:
    match keyword:
        case "format":
            return value in ("date-time", "enum")
        case "enum":
            return "" not in value
        case "pattern":
            return not _NOT_RE2.search(value)
    return True


def _outline(node: Json, refs: list[str]) -> Json:
    outline: Json = {key: node[key] for key in ("type", "description", "enum", "const") if key in node}
    notes = [note("same shape as", ref.removeprefix(DEFS)) for ref in refs]
    notes += [note("keys", list(node["properties"]))] if "properties" in node else []
    return noted(outline, *notes)
