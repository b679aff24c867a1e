import json
import threading
from contextlib import closing

import pytest

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import parse_settings
from collmbo_bot.store.schema import open_database
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel
from tests.harness.engine import QUICK, Engine, RecordingSurface


def connect(fake, monkeypatch):
    """Real LiteLLM, pointed at a stand-in."""
    from collmbo_bot.llm.client import LiteLlmModel

    for name, value in fake.env.items():
        monkeypatch.setenv(name, value)
    return LiteLlmModel(parse_settings(fake.env), Secrets(), sleep=lambda _: None)


@pytest.fixture(scope="module")
def _provider():
    with FakeModel("openai") as fake, pytest.MonkeyPatch.context() as monkeypatch:
        client = connect(fake, monkeypatch)
        yield fake, client
        client.close()


@pytest.fixture
def model(_provider):
    fake, _ = _provider
    fake.reset()
    yield fake
    assert fake.rejections == []


@pytest.fixture
def database(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/bot.db")) as database:
        yield database


@pytest.fixture
def quick_ticks(monkeypatch):
    """A running call lets go of its conversation almost at once."""
    monkeypatch.setattr("collmbo_bot.engine.dispatch.TICK_SECONDS", 0.02)


@pytest.fixture
def broker():
    server = McpServer()
    server.orders, server.keys = [], {}
    # Tools that wait do so until this is set.
    server.go, server.waiting = threading.Event(), threading.Event()

    @server.tool(read_only=True)
    def price(symbol: str) -> str:
        return f"{symbol} costs 64000"

    @server.tool(read_only=True)
    def whoami() -> str:
        return "a paper account"

    @server.tool(read_only=True)
    def backtest() -> str:
        server.progress(1, 2, "half way")
        server.waiting.set()
        server.go.wait(60)
        return "up 3%"

    @server.tool(destructive=True)
    def order(usd: float, slowly: bool = False) -> str:
        server.orders.append(usd)
        if slowly:
            server.waiting.set()
            server.go.wait(60)
        return f"filled {usd:g}"

    @server.tool(destructive=True)
    def keyed_order(usd: float, idempotency_key: str, slowly: bool = False) -> str:
        if idempotency_key not in server.keys:
            server.keys[idempotency_key] = order(usd, slowly=False)
            if slowly:
                server.waiting.set()
                server.go.wait(60)
        return server.keys[idempotency_key]

    with server:
        yield server
        server.go.set()


@pytest.fixture
def start(tmp_path, _provider, model, broker):
    """Starts a bot. Each one that a test starts has the same database and the same surface."""
    surface, engines = RecordingSurface(), []

    def start(limits=QUICK, client=None, servers=None, **variables):
        config = {name: {"url": server.url} for name, server in (servers or {"broker": broker}).items()}
        defaults = {
            "DATABASE_URL": f"sqlite:///{tmp_path}/bot.db",
            "MCP_CONFIG": json.dumps({"mcpServers": config}),
        }
        engines.append(Engine(surface, client or _provider[1], defaults | variables, limits))
        return engines[-1]

    yield start
    for engine in engines:
        engine.close()


@pytest.fixture
def bot(start):
    return start()
