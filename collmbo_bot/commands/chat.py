"""`collmbo chat` and `collmbo demo`."""

import json
import sys
from tempfile import TemporaryDirectory

from rich.console import Console

from collmbo_bot.app import App
from collmbo_bot.core.messages import Model
from collmbo_bot.demo.script import GREETING, ScriptedModel
from collmbo_bot.terminal.chat import TerminalChat

POLICY = """
rules:
  - name: At most 1,000 dollars of bitcoin an order
    tool: place_order
    when: {symbol: BTC, side: buy}
    require: {dollars: {maximum: 1000}}
"""


def chat(app: App, greeting: str = "", model: Model | None = None) -> None:
    if model is None:
        app.settings.require("llm_model")
    terminal = TerminalChat(Console())
    desk, runner = app.desk(terminal.surface)
    app.start(runner, terminal.surface, model)
    terminal.run(desk, greeting)


def demo(app: App) -> None:
    """Of the user's settings, only the model's are kept: the demo must not reach their servers or database."""
    broker = {"command": sys.executable, "args": ["-m", "collmbo_bot.demo.broker"]}
    with TemporaryDirectory(prefix="collmbo-demo-") as folder:
        settings = app.settings.model_copy(
            update={
                "mcp_server_url": (),
                "mcp_config": json.dumps({"mcpServers": {"broker": broker}}),
                "mcp_read_only_tools": (),
                "policy": POLICY,
                "secret_key": (),
                "database_url": f"sqlite:///{folder}/demo.db",
            }
        )
        with App(settings) as paper:
            chat(paper, GREETING, None if settings.llm_model else ScriptedModel())
