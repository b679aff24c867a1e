"""Suggests a value for MCP_READ_ONLY_TOOLS, where servers do not say which of their tools only read."""

import re
from collections.abc import Iterable, Sequence

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.guard.provenance.values import words_of

_READS = frozenset({"get", "list", "search", "read", "find", "fetch", "describe", "show", "view", "lookup"})
# As in get_or_create_user, and mark_read.
_DOES_MORE = frozenset(
    {
        "and",
        "or",
        "create",
        "add",
        "update",
        "set",
        "mark",
        "delete",
        "remove",
        "replace",
        "write",
        "send",
        "run",
    }
)


def read_only_advice(tools: Iterable[Tool], patterns: Sequence[str]) -> str:
    """Return the advice, or nothing. Its line keeps `patterns`, and names each tool so that no new one slips in."""
    names = [
        re.sub(r"[^\w.-]", "?", tool.server.name) + f"/{tool.name}"
        for tool in tools
        if not (tool.read_only or tool.destructive or "readOnlyHint" in tool.hints)
        and _is_named_as_a_read(tool.name)
    ]
    if not names:
        return ""
    return (
        "Some tools ask for approval although their names suggest that they only read. Check each one, and then set "
        f"MCP_READ_ONLY_TOOLS={','.join([*patterns, *names])}"
    )


def _is_named_as_a_read(name: str) -> bool:
    words = words_of(name)
    return bool(re.fullmatch(r"[\w.-]+", name) and _READS.intersection(words[:2])) and _DOES_MORE.isdisjoint(
        words
    )
