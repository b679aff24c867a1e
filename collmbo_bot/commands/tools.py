"""`collmbo tools`: lists each server's tools, and how the policy treats them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.commands.read_only_advice import read_only_advice
from collmbo_bot.core.tokens import estimate_tokens
from collmbo_bot.core.toolbox import ServerStatus, Tool
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.terminal.screen import one_line, print_unpadded

AT_ONCE, AFTER_APPROVAL = "at once", "after approval"
_STATES = {"personal": "personal. Each person gets its tools once they have connected their own account."}


@dataclass(frozen=True)
class Treatment:
    """How the policy treats a tool's calls."""

    # When a call runs, unless one of the rules says otherwise of that call.
    runs: str
    rules: Sequence[str] = ()


def list_tools(app: App) -> None:
    statuses, policy = app.toolbox.statuses(CONNECT_SECONDS), app.policy
    if not statuses:
        print("No servers are configured. Set MCP_SERVER_URL or MCP_CONFIG.")
    for status in statuses:
        print_server(Console(), status, policy)
    print(f"Built in: {', '.join(each.tool.spec.name for each in app.built_in_tools)}. Slack adds its own.")
    tools = (tool for status in statuses for tool in status.tools)
    if advice := read_only_advice(tools, app.settings.mcp_read_only_tools):
        print(f"\n{advice}")


def print_server(console: Console, status: ServerStatus, policy: Policy) -> None:
    state = f"{status.state}: {status.reason}" if status.reason else _STATES.get(status.state, status.state)
    heading = Text.assemble((one_line(status.server.name), "bold"), f": {one_line(state, 500)}")
    console.print(heading, soft_wrap=True)
    if status.tools:
        _print_tools(console, status.tools, policy)
    console.print()


def _print_tools(console: Console, tools: Sequence[Tool], policy: Policy) -> None:
    """Print a row for each tool, and a line that adds them up."""
    table = Table(Column("Tool", overflow="fold"), "Runs", Column("Tokens", justify="right"), box=None)
    asking = total = 0
    for tool in tools:
        spec, treated = tool.spec, treatment(policy, tool)
        runs = Text(treated.runs, "" if treated.runs == AT_ONCE else "yellow")
        if treated.rules:
            runs.append(f" (rules: {one_line(', '.join(treated.rules))})", "dim")
        tokens = estimate_tokens(json.dumps([spec.name, spec.description, spec.schema], ensure_ascii=False))
        table.add_row(Text(spec.name), runs, f"{tokens:,}")
        asking += treated.runs.startswith(AFTER_APPROVAL)
        total += tokens
    print_unpadded(console, table)
    count = "1 tool" if len(tools) == 1 else f"{len(tools)} tools"
    console.print(Text(f" {count}, {asking} needing approval, about {total:,} tokens", "dim"), soft_wrap=True)


def treatment(policy: Policy, tool: Tool) -> Treatment:
    """By the rules that hold for every call. Those that depend on the person or the arguments are only named."""
    mode = "normal" if tool.read_only else policy.mode(tool.server.name)
    facts = (tool.server.name, tool.name, tool.read_only)
    rules = [rule for rule in policy.rules if rule.matcher.covers(*facts)]
    certain = {
        rule.then
        for rule in rules
        if rule.matcher.unconditional and not any(each.covers(*facts) for each in rule.exceptions)
    }
    names = [rule.spec.name for rule in rules]
    if mode == "read-only" or "deny" in certain:
        return Treatment("never", names)
    free = "ask" not in certain and ("allow" in certain or tool.read_only)
    runs = AT_ONCE if free else AFTER_APPROVAL
    return Treatment(f"{runs}, as a dry run" if mode == "dry-run" else runs, names)
