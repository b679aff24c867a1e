"""How large specs are, and which fit in a request."""

import json
from collections.abc import Sequence

from collmbo_bot.core.tools import Json, ToolSpec


def wire_size(spec: ToolSpec) -> int:
    """Characters in the wordiest form that is sent: OpenAI's, with spaces and ASCII escapes."""
    function = {"name": spec.name, "description": spec.description, "parameters": spec.schema}
    return len(json.dumps({"type": "function", "function": function})) + len(", ")


class SpecBudget:
    """So many characters and so many specs. A spec too large for it takes part as an outline."""

    def __init__(self, specs: Sequence[ToolSpec], characters: int, count: int) -> None:
        self._characters, self._count = characters, count
        self._specs = {spec.name: (spec, wire_size(spec)) for spec in specs}
        self.outlined = frozenset(name for name, (_, size) in self._specs.items() if size > characters)
        for name in self.outlined:
            outline = _outline(self._specs[name][0], characters // 2)
            self._specs[name] = (outline, wire_size(outline))

    def fill(self, wanted: Sequence[str], guessed: Sequence[str] = ()) -> dict[str, ToolSpec]:
        """Each in turn, if it still fits. A guess is not worth an outline."""
        chosen: dict[str, ToolSpec] = {}
        left = self._characters
        for name in dict.fromkeys([*wanted, *(name for name in guessed if name not in self.outlined)]):
            if name in self._specs and len(chosen) < self._count and self._specs[name][1] <= left:
                chosen[name], size = self._specs[name]
                left -= size
        return chosen


def _outline(spec: ToolSpec, characters: int) -> ToolSpec:
    # Some providers let the model write only the arguments that the spec declares.
    description = f"Only an outline: load_tools gives the whole spec. {spec.description[:200]}"
    for depth in (4, 3, 2, 1):
        outline = ToolSpec(spec.name, description, _shape(spec.schema, depth) | {"type": "object"})
        if wire_size(outline) <= characters:
            return outline
    return ToolSpec(spec.name, description, {"type": "object", "additionalProperties": True})


def _shape(schema: object, depth: int) -> Json:
    """Names and types alone, so it accepts all that the schema does."""
    if not isinstance(schema, dict):
        return {}
    shape = {"type": schema["type"]} if "type" in schema else {}
    if depth and isinstance(properties := schema.get("properties"), dict):
        shape["properties"] = {name: _shape(inner, depth - 1) for name, inner in properties.items()}
        shape |= {"required": schema["required"]} if "required" in schema else {}
    if depth and "items" in schema:
        shape["items"] = _shape(schema["items"], depth - 1)
    return shape
