import pytest

from collmbo_bot.features import triggers
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness import running_bot

POLICY = """
rules:
  - {name: notes, tool: note, then: allow, triggers: true}
  - {name: orders, tool: buy, then: allow}
  - {name: salaries, tool: salary, then: ask}
"""


@pytest.fixture(scope="package", autouse=True)
def quick_ticks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triggers, "TICK_SECONDS", 0.02)
        yield


@pytest.fixture(scope="package")
def shop():
    server = McpServer()
    server.prices = {}
    server.tool(lambda symbol: {"price": server.prices[symbol]}, name="price", read_only=True)
    server.tool(lambda: {"total": 1}, name="salary", read_only=True)
    server.tool(lambda item: f"bought {item}", name="buy")
    server.tool(lambda item: f"noted {item}", name="note")
    with server:
        yield server


@pytest.fixture(scope="module")
def shared_bot(tmp_path_factory, shop):
    with running_bot(tmp_path_factory.mktemp("bot"), servers={"shop": shop}, POLICY=POLICY) as bot:
        yield bot


@pytest.fixture
def bot(shared_bot):
    yield shared_bot
    shared_bot.wait_until_idle()
