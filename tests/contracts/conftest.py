"""Two bots serve every recipe: one has the servers on HTTP, and the other those on stdio."""

import json
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from mcp import types

from tests.contracts.proxy import Proxy, Site
from tests.contracts.recipes import recipe, settings
from tests.contracts.stand_ins import alpaca, forge
from tests.contracts.stand_ins.runners import Runners
from tests.fakes.hosted.algovesta.account import Grant
from tests.fakes.hosted.algovesta.server import AlgoVesta
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call
from tests.harness import running_bot
from tests.programs import program

KEY = "avmcp_4f9Kq2Lx7Tz1Vb8Nm3Rw6Hs0"


@pytest.fixture(scope="package")
def site():
    with closing(Site()) as site:
        yield site


@pytest.fixture(scope="package")
def proxy(tmp_path_factory):
    proxy = Proxy(tmp_path_factory.mktemp("proxy")).start()
    yield proxy
    proxy.kill()


@pytest.fixture(scope="package")
def algovesta():
    with AlgoVesta() as server:
        server.keys[KEY] = Grant(server.open_account())
        yield server


@pytest.fixture
def grant(algovesta):
    """The bot's key, with a new account behind it."""
    algovesta.calls.clear()
    grant = algovesta.keys[KEY] = Grant(algovesta.open_account())
    yield grant
    grant.revoked = False


@pytest.fixture(scope="package")
def studio():
    """A server with a little of everything beyond tools."""
    server = McpServer()
    server.resource("studio://scene/{name}", name="scene")(lambda name: f"The script of {name}.")
    server.prompt(name="review")(lambda scene: f"Review the scene {scene}.")

    @server.tool(read_only=True)
    def record():
        answer = server.ask("Which take?", {"type": "object", "properties": {"take": {"type": "integer"}}})
        return [f"Take {answer.content['take']}", types.AudioContent(data="UklGRg==", mime_type="audio/wav")]

    with server:
        yield server


@pytest.fixture(scope="package")
def remote_start(tmp_path_factory, proxy, algovesta, studio, site):
    """The bot with fetch-0, aws-docs-1, algovesta-2 and studio-3, and the mention that awaited its first connection."""
    extra = {"mcp.json": json.dumps({"mcpServers": {"studio": {"url": studio.url}}})}
    trading = recipe("AlgoVesta", {"https://api.algovesta.com": algovesta.origin, "avmcp_…": KEY})
    folder = tmp_path_factory.mktemp("bot")
    variables = settings(proxy.recipe, trading, extra) | {"LOG_LEVEL": "DEBUG"}
    with running_bot(folder, variables, provider="gemini", process=True, wait=False) as bot:
        bot.slack.timeout = 40
        url = site.page("/hours", "The Kyoto office opens at nine. 京都のオフィスは九時に開きます。")
        answer, release = "We open at **nine**, daily.", threading.Event()
        first = bot.newcomer_asks(
            f"When do we open? {url}", call("fetch-0", url=url), answer=answer, release=release
        )
        bot.ready()
        # An answer that is whole before any of it shows is posted, not streamed.
        bot.slack.wait_for(lambda: first.thread.bot_messages)
        release.set()
        yield bot, first.finish()


@pytest.fixture(scope="package")
def remote(remote_start):
    for name in ("fetch", "aws-docs", "algovesta", "studio"):
        remote_start[0].wait_for_log(f"{name} is up")
    return remote_start[0]


@pytest.fixture(scope="package")
def broker():
    with closing(alpaca.Alpaca()) as api:
        yield api


@pytest.fixture(scope="package")
def forge_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forge")


@pytest.fixture(scope="package")
def local(tmp_path_factory, broker, forge_folder):
    """The bot with a recorder at -0, hermes-1, alpaca-2, alpha-forge-3 and everything-4."""
    runners = Runners(tmp_path_factory.mktemp("path"))
    python = program("alpaca-mcp-server").resolve().with_name("python")
    # Left on, FastMCP looks for a newer release of itself.
    offline = ("/usr/bin/env", "FASTMCP_CHECK_FOR_UPDATES=off")
    runners.package("alpaca-mcp-server", *offline, python, "-c", broker.launcher())
    runners.package("alpha-forge-mcp")
    runners.package("mcp-server-everything", called="server-everything")
    root = f"PYTHONPATH={Path(__file__).parents[2]}"
    hermes = runners.script(
        "hermes", "/usr/bin/env", root, sys.executable, "-m", "tests.contracts.stand_ins.hermes"
    )
    binary = runners.script("alpha-forge", sys.executable, "-IS", forge.__file__, forge_folder)
    variables = settings(
        recipe("Hermes", {"/opt/hermes/server": hermes, '"timeout": 30\n': '"timeout": 2\n'}),
        recipe("Alpaca", {"your-key-id": alpaca.KEY, "your-secret": alpaca.SECRET}),
        recipe("alpha-forge-mcp", {"/usr/local/bin/alpha-forge": binary}),
        recipe("server-everything"),
    )
    # server-everything has no tool that gives audio.
    recorder = McpServer()
    recorder.tool(
        lambda: [types.AudioContent(data="UklGRg==", mime_type="audio/wav")], name="record", read_only=True
    )
    folder = tmp_path_factory.mktemp("bot")
    variables |= {"PATH": runners.folder, "MCP_SERVER_URL": recorder.url}
    with recorder, running_bot(folder, variables, provider="anthropic", process=True) as bot:
        bot.slack.timeout = 40
        for name in ("hermes", "alpaca", "alpha-forge", "everything"):
            bot.wait_for_log(f"{name} is up")
        yield bot
