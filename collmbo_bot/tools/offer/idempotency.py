"""Finds the parameter that takes an idempotency key, which the host fills and the model never sees."""

from dataclasses import replace

from collmbo_bot.core.toolbox import Tool

_USUAL_NAMES = ("idempotency_key", "idempotencyKey")


def with_key_hidden(tool: Tool, configured: str | None) -> Tool:
    """A read keeps its parameter: there it names an earlier call to look up."""
    schema = tool.spec.schema
    if tool.read_only or not isinstance(properties := schema.get("properties"), dict):
        return tool
    # So does an id that is all that a tool takes, as in `cancel_order(client_order_id)`.
    names = (configured, *_USUAL_NAMES) if configured and len(properties) > 1 else _USUAL_NAMES
    for name in names:
        if (longest := _longest_string(properties.get(name), tool.key_length)) is not None:
            rest = {key: value for key, value in properties.items() if key != name}
            hidden = schema | {"properties": rest}
            if isinstance(required := schema.get("required"), list):
                hidden["required"] = [key for key in required if key != name]
            return replace(
                tool, spec=replace(tool.spec, schema=hidden), key_parameter=name, key_length=longest
            )
    return tool


def _longest_string(schema: object, longest: int) -> int | None:
    """None if the schema takes no string."""
    if not isinstance(schema, dict):
        return None
    if isinstance(limit := schema.get("maxLength"), int):
        longest = min(longest, limit)
    if isinstance(options := schema.get("anyOf", schema.get("oneOf")), list):
        return max(filter(None, (_longest_string(option, longest) for option in options)), default=None)
    kind = schema.get("type", "string")
    return longest if kind == "string" or (isinstance(kind, list) and "string" in kind) else None
