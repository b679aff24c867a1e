"""`collmbo tools`: lists each server's tools, and how the policy treats them."""

from functools import partial

from rich.console import Console

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.commands.read_only_advice import read_only_advice
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.terminal.listing import AFTER_APPROVAL, AT_ONCE, ServerReport, Treatment, print_servers

_STATES = {"personal": "personal. Each person gets its tools once they have connected their own account."}


def list_tools(app: App) -> None:
    reports = [
        ServerReport(
            status.server.name,
            f"{status.state}: {status.reason}" if status.reason else _STATES.get(status.state, status.state),
            status.tools,
        )
        for status in app.toolbox.statuses(CONNECT_SECONDS)
    ]
    print_servers(Console(), reports, partial(treatment, app.policy))
    print(f"Built in: {', '.join(each.tool.spec.name for each in app.built_in_tools)}. Slack adds its own.")
    tools = (tool for report in reports for tool in report.tools)
    if advice := read_only_advice(tools, app.settings.mcp_read_only_tools):
        print(f"\n{advice}")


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
