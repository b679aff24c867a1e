import io
from dataclasses import replace

import pytest
from rich.console import Console

from collmbo_bot.commands.tools import Treatment, print_server, treatment
from collmbo_bot.core.events import CallStarted, Progress
from collmbo_bot.core.toolbox import ServerStatus, Tool
from collmbo_bot.core.tools import Server, ToolSpec
from collmbo_bot.core.turns import Call
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.terminal.leg import LegView
from collmbo_bot.terminal.screen import Screen

FORGE = Server("forge", "forge#1")


def terminal():
    return Console(
        file=io.StringIO(), force_terminal=True, force_interactive=True, color_system=None, width=80
    )


def test_an_answer_shows_while_it_streams_and_a_finished_block_is_printed_once():
    screen = Screen(console := terminal())

    screen.write("First.\n\n```\ncode\n\nmore\n")
    screen.animate([])
    so_far = console.file.getvalue()
    screen.write("```\nLast.")
    screen.settle()

    assert "more" in so_far
    assert console.file.getvalue().count("First.") == 1
    assert "Last." in console.file.getvalue()
    assert "```" not in console.file.getvalue()


def test_the_first_word_shows_however_lately_the_spinner_was_drawn(monkeypatch):
    monkeypatch.setattr("collmbo_bot.terminal.screen._FRAME_SECONDS", 3600)
    screen = Screen(console := terminal())
    screen.animate([])

    for word in "Hello", " again":
        screen.write(word)
        screen.animate([])

    assert "Hello" in console.file.getvalue()
    assert "again" not in console.file.getvalue()
    screen.settle()


def test_a_long_call_shows_its_progress_and_elapsed_time():
    screen = Screen(console := terminal())
    leg, call = LegView(screen), Call("c", FORGE, "run_backtest", {})

    leg.show(CallStarted(call))
    leg.show(Progress(call, 75.2, "[b]2024\x1b", 0.4))
    screen.animate(leg.running.values())
    screen.settle()

    assert "forge · run_backtest 75s 40% [b]2024\\u001b" in console.file.getvalue()


def test_the_listing_gives_each_servers_state_tools_approvals_and_cost():
    console = Console(file=io.StringIO())
    read = Tool(FORGE, "status", ToolSpec("status-0", "x" * 3000, {}), read_only=True)
    write = replace(read, spec=ToolSpec("apply-0", "", {}), read_only=False)

    print_server(console, ServerStatus(FORGE, "up", "", (read, write)), load_policy(None))
    print_server(console, ServerStatus(Server("[b]", "b#1"), "down", "no\x1b", ()), load_policy(None))

    lines = [" ".join(line.split()) for line in console.file.getvalue().splitlines() if line]
    assert lines == [
        "forge: up",
        "Tool Runs Tokens",
        "status-0 at once 1,007",
        "apply-0 after approval 7",
        "2 tools, 1 needing approval, about 1,014 tokens",
        "[b]: down: no\\u001b",
    ]


@pytest.mark.parametrize(
    ("policy", "read_only", "expected"),
    [
        ("rules: [{name: R, tool: 'run_*', then: allow}]", False, Treatment("at once", ["R"])),
        ("rules: [{name: R, server: forge, then: ask}]", True, Treatment("after approval", ["R"])),
        ("rules: [{name: R, server: forge, then: deny}]", True, Treatment("never", ["R"])),
        ("rules: [{name: R, when: {n: 1}, then: allow}]", False, Treatment("after approval", ["R"])),
        ("servers: {forge: read-only}", False, Treatment("never", [])),
        ("servers: {forge: dry-run}", False, Treatment("after approval, as a dry run", [])),
    ],
)
def test_the_listing_says_what_the_policy_does_with_a_tool(policy, read_only, expected):
    tool = Tool(FORGE, "run_backtest", ToolSpec("run_backtest-0", "", {}), read_only)

    assert treatment(load_policy(policy), tool) == expected
