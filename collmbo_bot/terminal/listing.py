"""What `collmbo tools` prints."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.terminal.screen import one_line, print_unpadded


@dataclass(frozen=True)
class ServerReport:
    name: str
    # Such as "up", or why it is down.
    state: str
    tools: Sequence[Tool] = ()


AT_ONCE, AFTER_APPROVAL = "at once", "after approval"


@dataclass(frozen=True)
class Treatment:
    """How the policy treats a tool's calls."""

    # When a call runs, unless one of the rules says otherwise of that call.
    runs: str
    rules: Sequence[str] = ()


def print_servers(
    console: Console, servers: Sequence[ServerReport], treat: Callable[[Tool], Treatment]
) -> None:
    if not servers:
        console.print("No servers are configured. Set MCP_SERVER_URL or MCP_CONFIG.")
    for server in servers:
        heading = Text.assemble((one_line(server.name), "bold"), f": {one_line(server.state, 500)}")
        console.print(heading, soft_wrap=True)
        if treated := [(tool, treat(tool)) for tool in server.tools]:
            print_unpadded(console, _table(treated))
            console.print(Text(_summary(treated), "dim"), soft_wrap=True)
        console.print()


def _table(tools: Sequence[tuple[Tool, Treatment]]) -> Table:
    table = Table(Column("Tool", overflow="fold"), "Runs", Column("Tokens", justify="right"), box=None)
    for tool, treatment in tools:
        runs = Text(treatment.runs, "" if treatment.runs == AT_ONCE else "yellow")
        if treatment.rules:
            runs.append(f" (rules: {one_line(', '.join(treatment.rules))})", "dim")
        table.add_row(Text(tool.spec.name), runs, f"{_tokens(tool):,}")
    return table


def _summary(tools: Sequence[tuple[Tool, Treatment]]) -> str:
    asking = sum(treatment.runs.startswith(AFTER_APPROVAL) for _, treatment in tools)
    count = "1 tool" if len(tools) == 1 else f"{len(tools)} tools"
    return f" {count}, {asking} needing approval, about {sum(_tokens(tool) for tool, _ in tools):,} tokens"


def _tokens(tool: Tool) -> int:
    return estimate_tokens(
        json.dumps([tool.spec.name, tool.spec.description, tool.spec.schema], ensure_ascii=False)
    )
