"""`collmbo call` and `collmbo chat`, in this process."""

import io
import socket
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest

from collmbo_bot.app import App
from collmbo_bot.commands import chat
from collmbo_bot.commands.call import call_tool
from collmbo_bot.core.toolbox import LocalTool, Tool
from collmbo_bot.core.tools import BUILT_IN, Outcome, Result, ToolSpec
from collmbo_bot.features.feature import Feature
from collmbo_bot.settings import SetupError, parse_settings

SPEC = ToolSpec("page", "Reads a page.", {"type": "object"})
PAGE = LocalTool(Tool(BUILT_IN, "page", SPEC, read_only=True), lambda *_: Result(Outcome.OK, "a\x1b[2Jb"))
SAVE = LocalTool(
    Tool(BUILT_IN, "save", replace(SPEC, name="save"), read_only=False), lambda *_: Result(Outcome.OK, "ok")
)


class Pages(Feature):
    name = "pages"

    def tools(self):
        return [PAGE, SAVE]


@pytest.fixture
def app(tmp_path):
    with App(parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db"}), [Pages]) as app:
        yield app


@pytest.mark.parametrize("terminal", [True, False])
def test_a_result_cannot_steer_a_terminal_and_reaches_a_pipe_whole(app, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)

    assert call_tool(app, "page", "{}")

    assert ("\x1b" in capsys.readouterr().out) is not terminal


def test_a_card_does_not_say_that_typed_arguments_came_from_someone_else(app, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))

    assert call_tool(app, "save", r'{"n":2,"query":"a \"b\"","name":"\u8336"}')

    shown = capsys.readouterr().err
    assert "n: 2" in shown
    assert "not from you" not in shown
    assert "not by you" not in shown


def test_a_tool_that_does_not_exist_is_named(app):
    with pytest.raises(SetupError, match="no tool named 'pages'"):
        call_tool(app, "pages", "{}")


def test_a_sign_in_takes_another_port_when_its_usual_one_is_busy(app, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        monkeypatch.setattr(chat, "LOOPBACK_PORT", port := busy.getsockname()[1])

        with chat.loopback(app) as loopback:
            host, _, other = loopback.accounts.site.origin.rpartition(":")

    assert host == "http://127.0.0.1"
    assert int(other) not in {0, port}


def test_the_demo_keeps_off_the_users_database_key_and_rules(monkeypatch):
    own = {
        "DATABASE_URL": "sqlite:////dev/null/own.db",
        "SECRET_KEY": "k" * 32,
        "POLICY": "own.yaml",
        "MCP_READ_ONLY_TOOLS": "*/*",
    }
    users, seen = parse_settings(own), []
    monkeypatch.setattr(App, "toolbox", Mock())
    monkeypatch.setattr(chat, "converse", lambda app, *_: seen.append(app.settings))

    chat.demo(App(users))

    assert [name for name in map(str.lower, own) if getattr(seen[0], name) == getattr(users, name)] == []
