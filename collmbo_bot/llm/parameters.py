"""Gives a tidy schema the root that every provider demands: one plain object."""

from collmbo_bot.core.tools import Json
from collmbo_bot.llm.schemas import DEFS, UNIONS, compact, either, note, noted, tidy

MAX_STEPS = 5000


class SchemaTooComplex(Exception):
    """Following the schema's references takes more steps than any real schema needs."""


class Definitions:
    """A schema's named definitions. Follows references, for a limited number of steps."""

    def __init__(self, defs: Json, steps: int = MAX_STEPS) -> None:
        self._defs = defs
        self._steps = steps

    def flatten(self, node: Json, within: tuple[str, ...] = ()) -> Json:
        """The node with its own `$ref` and `allOf` merged in. Its children keep theirs."""
        self._steps -= 1
        if self._steps < 0:
            raise SchemaTooComplex
        flat = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        if (ref := node.get("$ref")) and ref not in within:
            flat = both(flat, self.flatten(self._defs[ref.removeprefix(DEFS)], (*within, ref)))
        for part in node.get("allOf", ()):
            flat = both(flat, self.flatten(part, within))
        return flat


def both(first: Json, second: Json) -> Json:
    """One schema that asks for what each of the two does."""
    merged = second | first
    notes = []
    for key in [key for key in second if key in first and first[key] != second[key]]:
        if key == "properties":
            shared = {
                n: {"allOf": [s, second[key][n]]} for n, s in first[key].items() if second[key].get(n, s) != s
            }
            merged[key] = first[key] | second[key] | shared
        elif key == "required":
            merged[key] = list(dict.fromkeys(first[key] + second[key]))
        elif key == "description":
            notes.append(second[key])
        elif key not in ("title", "default"):
            notes.append(note(f"also {key}", second[key]))
    return noted(merged, *notes)


def fields(node: Json) -> Json:
    """An object's properties, with any that it requires and does not describe."""
    properties: Json = node.get("properties", {})
    return properties | {name: {} for name in node.get("required", ()) if name not in properties}


def parameters(schema: Json) -> Json:
    """The root may keep a description, which belongs with the tool's."""
    document = tidy(schema)
    defs = document.pop("$defs", {})
    root = _one_object(document, Definitions(defs))
    result: Json = {"type": "object", "properties": fields(root)}
    result |= {
        key: root[key]
        for key in ("required", "additionalProperties", "description")
        if root.get(key, []) != []
    }
    notes = [
        note(key, root[key]) for key in ("minProperties", "maxProperties", "enum", "const") if key in root
    ]
    # Once more, to drop the definitions that only the root used.
    return tidy(noted(result, *notes) | {"$defs": defs})


def _one_object(node: Json, definitions: Definitions, depth: int = 0) -> Json:
    root = definitions.flatten(node)
    for key in UNIONS:
        if not (branches := root.pop(key, None)) or depth > 3:
            continue
        shapes = [
            _one_object(each, definitions, depth + 1) for each in branches if each.get("type") != "null"
        ]
        offered: dict[str, list[Json]] = {}
        for shape in shapes:
            for name, schema in shape.get("properties", {}).items():
                offered.setdefault(name, []).append(schema)
        needs = [shape.get("required", []) for shape in shapes] or [[]]
        union = {
            "properties": {name: either(schemas) for name, schemas in offered.items()},
            "required": [name for name in needs[0] if all(name in each for each in needs)],
        }
        told = f"Give the arguments in one of these forms: {'; or '.join(map(_outline, shapes))}."
        root = noted(both(root, union), told if len(shapes) > 1 else "")
    return root


def _outline(shape: Json) -> str:
    required = shape.get("required", [])
    named = [
        name
        + ("" if name in required else "?")
        + (f"={compact(schema['const'])}" if "const" in schema else "")
        for name, schema in fields(shape).items()
    ]
    return f"{{{', '.join(named)}}} {shape.get('description', '')}".strip()
