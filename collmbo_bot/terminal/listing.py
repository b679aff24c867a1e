"""What `collmbo tools` prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.core.tools import Tool
from collmbo_bot.terminal.screen import one_line, print_unpadded


@dataclass(frozen=True)
class ServerReport:
    name: str
    # Such as "up", or why it is down.
    state: str
    tools: Sequence[Tool] = ()


def print_servers(console: Console, servers: Sequence[ServerReport]) -> None:
    if not servers:
        console.print("No servers are configured. Set MCP_SERVER_URL or MCP_CONFIG.")
    for server in servers:
        heading = Text.assemble((one_line(server.name), "bold"), f": {one_line(server.state, 500)}")
        console.print(heading, soft_wrap=True)
        if server.tools:
            print_unpadded(console, _table(server.tools))
            console.print(Text(_summary(server.tools), "dim"), soft_wrap=True)
        console.print()


def _table(tools: Sequence[Tool]) -> Table:
    table = Table(Column("Tool", overflow="fold"), "Runs", Column("Tokens", justify="right"), box=None)
    for tool in tools:
        runs = Text("at once") if tool.read_only else Text("after approval", "yellow")
        table.add_row(Text(tool.spec.name), runs, f"{_tokens(tool):,}")
    return table


def _summary(tools: Sequence[Tool]) -> str:
    asking = sum(not tool.read_only for tool in tools)
    count = "1 tool" if len(tools) == 1 else f"{len(tools)} tools"
    return f" {count}, {asking} needing approval, about {sum(map(_tokens, tools)):,} tokens"


def _tokens(tool: Tool) -> int:
    return estimate_tokens(
        json.dumps([tool.spec.name, tool.spec.description, tool.spec.schema], ensure_ascii=False)
    )
