"""A server that sends far more than it was asked for."""

import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from starlette.responses import Response, StreamingResponse

from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.tools.client import notification_limiter
from collmbo_bot.tools.client.connection import ServerConnection
from collmbo_bot.tools.client.transport import parse_message
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer
from tests.harness.toolbox import QUICK, StubCaller, ToolboxUnderTest, eventually


@pytest.fixture
def pauses(monkeypatch):
    """A second passes only when the reader pauses."""
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(notification_limiter, "time", SimpleNamespace(monotonic=lambda: sum(taken)))
    monkeypatch.setattr(notification_limiter, "anyio", SimpleNamespace(sleep=sleep))
    return taken


def rpc(**message):
    return json.dumps({"jsonrpc": "2.0", **message})


def stream(*messages):
    return Response("".join(f"data: {message}\n\n" for message in messages), media_type="text/event-stream")


def broker(**options):
    server = McpServer(**options)
    server.tool(lambda: "bought", name="order")
    return server


def asked(server, method):
    return [each for each, *_ in server.requests].count(method)


def test_a_flood_of_progress_is_thinned_and_the_result_behind_it_arrives(pauses, caplog):
    def chatter(request):
        step = rpc(method="notifications/progress", params={"progressToken": request["id"], "progress": 1})
        done = {"resultType": "complete", "content": [{"type": "text", "text": "bought"}]}
        return stream(*[step] * 500, rpc(id=request["id"], result=done))

    person = StubCaller()
    with broker() as server, ToolboxUnderTest(broker=server) as host:
        server.answer_next(chatter)
        assert host.call("order-0", person) == Result(Outcome.OK, "bought")
    assert 190 < len(person.reports) <= 200
    assert caplog.text.count("broker sends over 200 messages a second") == 1


@pytest.mark.parametrize(
    ("message", "admitted", "paused"),
    [
        ({"method": "notifications/message"}, 600, 2),
        ({"method": "ping", "id": 1}, 5000, 24),
        ({"method": "notifications/cancelled"}, 5000, 24),
    ],
)
def test_reading_pauses_in_a_flood_and_nothing_that_is_waited_on_is_skipped(
    pauses, message, admitted, paused
):
    gate, item = notification_limiter.NotificationLimiter("broker"), parse_message(rpc(**message))

    async def read():
        return sum([await gate.admits(item) for _ in range(5000)])

    assert (asyncio.run(read()), pauses) == (admitted, [1] * paused)


def test_a_server_that_never_stops_announcing_changes_is_asked_ever_less_often(monkeypatch):
    rests = []
    monkeypatch.setattr(
        ServerConnection,
        "_wait_to_retry",
        lambda self, seconds: rests.append(seconds) or self._refresh_needed.set(),
    )
    with broker() as server, ToolboxUnderTest(broker=server, delays=replace(QUICK, relist=0.01)):
        eventually(lambda: len(rests) >= 5)
    assert rests[:5] == [0.01, 0.02, 0.04, 0.05, 0.05]


def test_a_call_that_needs_a_new_session_does_not_wait_for_that_pause():
    delays = replace(QUICK, relist=0.01, first_retry=600, longest_retry=600)
    with broker(revision=LEGACY) as server, ToolboxUnderTest(broker=server, delays=delays) as host:
        eventually(lambda: asked(server, "tools/list") == 2)
        server.refuse_next(404)
        assert host.call("order-0").outcome is Outcome.OK


def test_a_subscription_that_the_server_cancels_is_renewed():
    messages = [
        rpc(method="notifications/subscriptions/acknowledged"),
        rpc(method="notifications/cancelled", params={"requestId": "listen"}),
    ]

    async def left_open():
        yield stream(*messages).body
        await asyncio.Event().wait()

    with broker() as server:
        server.answer_next(
            StreamingResponse(left_open(), media_type="text/event-stream"), "subscriptions/listen"
        )
        with ToolboxUnderTest(broker=server):
            eventually(lambda: asked(server, "subscriptions/listen") == 2)
