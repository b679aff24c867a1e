"""The tasks extension of 2026-07-28. The SDK has no server for it, so its replies are scripted."""

import pytest
from starlette.responses import JSONResponse

from collmbo_bot.core.tools import Outcome
from tests.fakes.mcp_servers.script import MODERN
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.toolbox import StubCaller, ToolboxUnderTest, eventually

NOW = "2026-08-01T00:00:00Z"
TASK = {"taskId": "t1", "createdAt": NOW, "lastUpdatedAt": NOW, "ttlMs": None, "pollIntervalMs": 10}


def will(server, method, **result):
    body = {"resultType": "complete", **result}
    server.answer_next(
        lambda asked: JSONResponse({"jsonrpc": "2.0", "id": asked["id"], "result": body}), method
    )


@pytest.fixture
def server():
    server = McpServer()
    server.tool(lambda: None, name="backtest")
    capabilities = {"tools": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
    will(
        server,
        "server/discover",
        supportedVersions=[MODERN],
        capabilities=capabilities,
        ttlMs=0,
        cacheScope="private",
    )
    will(server, "tools/call", **TASK, resultType="task", status="working")
    will(server, "tasks/get", **TASK, status="working", statusMessage="2019 of 2026")
    with server:
        yield server


@pytest.mark.parametrize(
    ("ending", "outcome", "text"),
    [
        (
            {"status": "completed", "result": {"content": [{"type": "text", "text": "12%"}]}},
            Outcome.OK,
            "12%",
        ),
        ({"status": "failed", "error": {"code": 1, "message": "no data"}}, Outcome.FAILED, "no data"),
        ({"status": "cancelled"}, Outcome.UNKNOWN, "did not finish"),
        (None, Outcome.UNKNOWN, "No result"),
    ],
)
def test_a_call_that_becomes_a_task_is_followed_to_its_end(server, ending, outcome, text):
    if ending:
        will(server, "tasks/get", **TASK, **ending)
    person = StubCaller()
    with ToolboxUnderTest(forge=server) as host:
        result = host.call("backtest-0", person)
    assert result.outcome is outcome
    assert text in result.text
    assert person.reports == [("2019 of 2026", None)]


def test_a_task_that_is_given_up_is_cancelled(server):
    will(server, "tasks/get", **TASK | {"pollIntervalMs": 60_000}, status="working")
    person = StubCaller()
    with ToolboxUnderTest(forge=server) as host:
        running = host.begin("backtest-0", person)
        assert person.progressed.wait(10)
        person.given_up.set()
        assert running.result(10).outcome is Outcome.UNKNOWN
        eventually(lambda: "tasks/cancel" in [method for method, *_ in server.requests])


def test_an_error_in_looking_at_a_task_does_not_say_that_it_failed(server):
    error = {"code": -32603, "message": "Busy"}
    server.answer_next(
        lambda asked: JSONResponse({"jsonrpc": "2.0", "id": asked["id"], "error": error}), "tasks/get"
    )
    with ToolboxUnderTest(forge=server) as host:
        assert host.call("backtest-0").outcome is Outcome.UNKNOWN
