"""Finds the tool that a model meant by a name that it did not spell as offered."""

import re
from collections.abc import Iterable

from collmbo_bot.core.tools import Tool

_LONGEST = 300
# Namespaces from a model's training, and what servers leave behind of its chat template.
_DECORATION = re.compile(r"\A(?:(?:functions?|tools?|default_api)[.:/]|mcp__)|(?:<.*|\(\)|:\d+)\Z", re.DOTALL)
_REPEATED = re.compile(r"\A(.{3,}?)\1+\Z")


def tool_meant(written: str, tools: Iterable[Tool]) -> Tool | None:
    """Return the only tool that the name can stand for. Nothing is guessed from a likeness or a wrong index."""
    bare = _DECORATION.sub("", written[:_LONGEST].strip())
    spellings = {_plain(each) for each in (written, bare, _REPEATED.sub(r"\1", bare))} - {""}
    found = [tool for tool in tools if spellings & _spellings(tool)]
    return found[0] if len(found) == 1 else None


def _spellings(tool: Tool) -> set[str]:
    names = (tool.spec.name, tool.name)
    return {_plain(prefix + name) for name in names for prefix in ("", f"{tool.server.name}_")}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()
