"""The built-in tool by which the model gets the specs that it was not offered."""

import json
from collections import defaultdict
from collections.abc import Sequence

from collmbo_bot.core.toolbox import Caller, Tool
from collmbo_bot.core.tools import Json, Outcome, Result, ToolSpec
from collmbo_bot.tools.offer.notes import ServerNotes, label
from collmbo_bot.tools.offer.search import Index
from collmbo_bot.tools.offer.specs import SpecBudget

_LOADED_BY_KEYWORD = 5
_MENTIONED = 10

LOAD_TOOLS = ToolSpec(
    "load_tools",
    "Get the specs of more tools, so that you can call them. Give at least one argument.",
    {
        "type": "object",
        "properties": {
            "names": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Names of tools, the likeliest first.",
            },
            "keywords": {
                "type": "string",
                "description": "Words to look for in tools' names and descriptions, most often English.",
            },
            "server": {
                "type": "string",
                "description": "A server's name, to list all of its tools and its instructions.",
            },
        },
    },
)


class Loader:
    """Runs the tool that loads specs."""

    def __init__(self, servers: Sequence[ServerNotes], index: Index, room: SpecBudget) -> None:
        self._servers = {server_notes.server.name: server_notes for server_notes in servers}
        self._index, self._room = index, room
        tools = [tool for server_notes in servers for tool in server_notes.tools]
        # Models drop the index, and servers' instructions never had it.
        namesakes = defaultdict(list)
        for tool in tools:
            namesakes[tool.name].append(tool)
        self._named = dict(namesakes) | {
            name: [tool] for tool in tools for name in (tool.spec.name, label(tool))
        }

    def run(self, arguments: Json, caller: Caller) -> Result:
        names, server = arguments.get("names") or [], arguments.get("server")
        unknown = [name for name in names if name not in self._named]
        matches = self._index.search(" ".join([arguments.get("keywords") or "", *unknown]))
        if server in self._servers:
            matches = [tool for tool in matches if tool.server.name == server]
        asked = [tool for name in names for tool in self._named.get(name, ())] + matches[:_LOADED_BY_KEYWORD]
        tools = {tool.spec.name: tool for tool in asked}
        loaded = self._room.fill(list(tools))

        lines = [f"No tool is named {name[:80]}." for name in unknown[:_MENTIONED]]
        if loaded:
            lines.append(f"Loaded: {', '.join(loaded)}.")
        lines += (_in_full(tools[name].spec) for name in loaded if name in self._room.outlined)
        if left := [name for name in tools if name not in loaded]:
            lines.append(f"No room for these at the same time; load them when needed: {', '.join(left)}.")
        if others := [
            tool for tool in matches[_LOADED_BY_KEYWORD:][:_MENTIONED] if tool.spec.name not in tools
        ]:
            lines += ["Other matches:", *map(_in_brief, others)]
        if server in self._servers:
            server_notes = self._servers[server]
            lines += [
                f"The tools of {server}:",
                *map(_in_brief, server_notes.tools),
                server_notes.instructions,
            ]
        elif not loaded:
            lines.append(f"Nothing was found. Give listed names, or a server: {', '.join(self._servers)}.")
            return Result(Outcome.FAILED, "\n".join(lines))
        # The most recent has the first claim on the room.
        return Result(Outcome.OK, "\n".join(lines).strip(), loads=tuple(reversed(loaded)))


def _in_brief(tool: Tool) -> str:
    return f"{tool.spec.name}: {' '.join(tool.spec.description[:80].split())}"


def _in_full(spec: ToolSpec) -> str:
    schema = json.dumps(spec.schema, ensure_ascii=False, separators=(",", ":"))
    return f"The whole spec of {spec.name}:\n{spec.description}\n{schema}"
