"""Ctrl-C, with the real engine behind the terminal."""

import io
import json
import signal
import threading

from rich.console import Console

from collmbo_bot.app import App
from collmbo_bot.core.messages import AssistantMessage, Completion, Text, ToolMessage, ToolRequest, Usage
from collmbo_bot.settings import parse_settings
from collmbo_bot.terminal.chat import TerminalChat
from tests.fakes.mcp_servers.scripted import McpServer


class Digger:
    """Calls `dig` when it is told to, and otherwise greets."""

    input_tokens = 10**6

    def complete(self, prompt):
        last = prompt.messages[-1]
        digs = not isinstance(last, ToolMessage) and "\ndig\n" in last.text
        yield Text(text := "Digging now." if digs else "Hello again.")
        return Completion(AssistantMessage(text, (ToolRequest("c", "dig-0", "{}"),) * digs), Usage())


def test_ctrl_c_stops_the_turn_and_its_call_and_the_chat_goes_on(tmp_path, monkeypatch):
    server, output, watching, over = McpServer(), io.StringIO(), threading.Event(), threading.Event()
    monkeypatch.setattr("collmbo_bot.terminal.screen.Screen.animate", lambda *_: watching.set())

    @server.tool(read_only=True)
    def dig() -> str:
        # The call can start before the terminal is back from handing in the message.
        watching.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        over.wait(60)
        return "gold"

    # A shell starts a background job with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    config = json.dumps({"mcpServers": {"mine": {"url": server.url}}})
    settings = parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db", "MCP_CONFIG": config})
    with server, App(settings) as app:
        terminal = TerminalChat(Console(file=output), io.StringIO("dig\nhello\n"))
        turn_service, runner = app.turn_service(terminal.surface)
        app.start(runner, Digger())
        app.toolbox.statuses(60)
        try:
            terminal.run(turn_service)
            assert server.cancelled.wait(30)
        finally:
            over.set()
            signal.signal(signal.SIGINT, handler)

    stopped, _, after = output.getvalue().partition("> hello")
    assert "Stopped." in stopped
    assert stopped.count("Digging now.") <= 1
    assert "starts again" not in stopped
    assert after.split() == ["Hello", "again.", ">"]
