"""`collmbo chat` and `collmbo demo`: a conversation with the bot in a terminal."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from queue import Queue
from tempfile import TemporaryDirectory

from rich.console import Console

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.core.messages import Model
from collmbo_bot.demo.script import GREETING, ScriptedModel
from collmbo_bot.oauth.callback_site import LOOPBACK_PORT, CallbackSite
from collmbo_bot.settings import SetupError
from collmbo_bot.terminal.chat import TerminalChat
from collmbo_bot.terminal.sign_in import Loopback
from collmbo_bot.web.callback import loopback_routes
from collmbo_bot.web.server import serving

POLICY = """
rules:
  - name: Order caps
    tool: place_order
    when: {side: buy}
    facts: {quote: {tool: get_price, arguments: {symbol: symbol}}}
    values: {worth: dollars or quantity * quote.price}
    require: {worth: {maximum: 1000}}
    limit: {sum: worth, max: 3000, per: day}
"""


def chat(app: App) -> None:
    converse(app)


def converse(app: App, greeting: str = "", model: Model | None = None) -> None:
    app.log_config_warnings()
    if model is None:
        app.settings.require("llm_model")
    terminal = TerminalChat(Console(), listen=partial(loopback, app))
    turn_service, runner = app.turn_service(terminal.surface)
    app.start(runner, model)
    terminal.run(turn_service, greeting)


@contextmanager
def loopback(app: App) -> Iterator[Loopback]:
    """Listens for as long as one sign-in takes."""
    arrivals: Queue[str] = Queue()
    routes = loopback_routes(arrivals.put)
    with ExitStack() as stack:
        try:
            port = stack.enter_context(serving("127.0.0.1", LOOPBACK_PORT, routes))
        except SetupError:
            # RFC 8252 has servers take any port on loopback.
            port = stack.enter_context(serving("127.0.0.1", 0, routes))
        yield Loopback(replace(app.accounts, site=CallbackSite(f"http://127.0.0.1:{port}")), arrivals)


def demo(app: App) -> None:
    """Of the user's settings, only the model's are kept: the demo must not reach their servers or database."""
    broker = {"command": sys.executable, "args": ["-m", "collmbo_bot.demo.broker"]}
    with TemporaryDirectory(prefix="collmbo-demo-") as folder:
        settings = app.settings.model_copy(
            update={
                "mcp_server_url": (),
                "mcp_config": json.dumps({"mcpServers": {"broker": broker}}),
                "mcp_yml": None,
                "mcp_read_only_tools": (),
                "tools_module_name": None,
                "vector_store_ids": (),
                "vector_store_provider": None,
                "channels": None,
                "policy": POLICY,
                "secret_key": (),
                "database_url": f"sqlite:///{folder}/demo.db",
            }
        )
        with App(settings) as paper:
            # The demo is nothing without its broker, however slow the machine is to start it.
            paper.toolbox.statuses(CONNECT_SECONDS)
            converse(paper, GREETING, None if settings.llm_model else ScriptedModel())
