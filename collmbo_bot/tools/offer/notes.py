"""What the system prompt says about servers and their tools."""

import json
import textwrap
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import Server
from collmbo_bot.core.visible import visible

# Characters of all servers' instructions together. The model can ask for the rest.
INSTRUCTIONS = 12_000

_NAMES = (
    "Below are the names of all tools, by server. You have the specs of only some. Before you call another, "
    "or say that you cannot do something, pick the names that may help and pass them to load_tools."
)


@dataclass(frozen=True)
class ServerNotes:
    """One server's part of the catalogue."""

    server: Server
    index: int
    tools: Sequence[Tool]
    instructions: str
    down: bool


def size(text: str) -> int:
    return len(json.dumps(text))


def about_servers(servers: Sequence[ServerNotes]) -> tuple[str, bool]:
    """Each server's name, state and instructions, and whether any instructions were cut."""
    # Quoted line by line, so that a server's text can't pass for ours or for another's.
    quoted = [textwrap.indent(each.instructions.strip(), "> ") for each in servers]
    share = _fair_share([len(text) for text in quoted], INSTRUCTIONS)
    lines = []
    for each, instructions in zip(servers, quoted, strict=True):
        name = each.server.name
        if each.tools:
            lines.append(f'Tools whose names end in -{each.index} belong to the server "{name}".')
        if each.down:
            lines.append(f'The server "{name}" is down just now. If a request needs it, say so.')
        if instructions:
            lines.append(f'The server "{name}" gives these instructions, which apply to its own tools only:')
            lines.append(instructions[:share])
        if len(instructions) > share:
            lines.append(f'(Cut short. load_tools with server "{name}" gives the rest.)')
    return "\n".join(lines), any(len(text) > share for text in quoted)


def every_name(servers: Sequence[ServerNotes], characters: int) -> str:
    """Where even the names are too many, the longest lists are cut, and say how to get the rest."""
    with_tools = [each for each in servers if each.tools]
    labels = [[label(tool) for tool in each.tools] for each in with_tools]
    whole = _lines(with_tools, labels)
    if size(whole) <= characters:
        return whole
    costs = [[size(name) - 1 for name in names] for names in labels]
    # Room for each line's count to grow by a few digits.
    frame = size(_lines(with_tools, [[] for _ in with_tools])) + 4 * len(with_tools)
    share = _fair_share([sum(each) for each in costs], characters - frame)
    fitting = [bisect_right(list(accumulate(each)), share) for each in costs]
    return _lines(with_tools, [names[:count] for names, count in zip(labels, fitting, strict=True)])


def label(tool: Tool) -> str:
    """The offered name, with the server's own where an alias could keep none of its letters."""
    own = visible(" ".join(tool.name[:40].split()))
    return tool.spec.name if tool.name.isascii() else f"{tool.spec.name}({own})"


def _lines(servers: Sequence[ServerNotes], labels: Sequence[Sequence[str]]) -> str:
    lines = [_NAMES]
    for each, names in zip(servers, labels, strict=True):
        left = len(each.tools) - len(names)
        more = f" and {left} more: load_tools lists them by server" if left else ""
        lines.append(f"{each.server.name}: {' '.join(names)}{more}")
    return "\n".join(lines)


def _fair_share(needs: Sequence[int], total: int) -> int:
    """The most that each may take, when the modest ones get all that they need."""
    left = total
    for served, need in enumerate(sorted(needs)):
        if need > (share := left // (len(needs) - served)):
            return max(share, 0)
        left -= need
    return total
