"""Calls over HTTP and SSE: each is sent at most once, and its outcome is told truthfully."""

import asyncio
import json
import logging
import socket
import threading
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import httpx2
import pytest
from aiohttp import web
from mcp.shared.exceptions import MCPError
from mcp.types import CallToolResult, TextContent
from starlette.responses import JSONResponse, Response, StreamingResponse

from collmbo_bot.core.ram_budget import MAX_JSON_VALUES, PROCESSING, Reservation, call_memory
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import LocalTool, Tool
from collmbo_bot.core.tools import BUILT_IN, Outcome, Result, ToolSpec
from collmbo_bot.guard.policy.loader import load_policy
from collmbo_bot.guard.policy.rulings import CallSummary
from collmbo_bot.guard.verdicts import Deny
from collmbo_bot.locales.phrases import from_json, to_json
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.tools.client import limits
from collmbo_bot.tools.client.connection import ServerConnection
from collmbo_bot.tools.client.transport import ServerFault
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.serving import Served
from tests.harness.toolbox import QUICK, ShiftedMonotonicClock, StubCaller, ToolboxUnderTest, eventually

KINDS = {
    "modern": {},
    "sessions": {"revision": LEGACY},
    "proxy": {"revision": LEGACY, "stateless": True, "json_response": True},
    "sse": {"sse": True},
}
STREAMABLE = ["modern", "sessions", "proxy"]
# A stateless server of 2025 can neither report progress nor hear of a cancellation.
TALKATIVE = ["modern", "sessions", "sse"]


def broker(kind="modern", **options):
    server = McpServer(**KINDS[kind], **options)
    server.release = threading.Event()
    server.tool(lambda symbol="BTC": f"bought {symbol}", name="order")
    server.tool(lambda: server.release.wait(30) and "finished", name="backtest")
    return server


@pytest.fixture(params=["modern"])
def server(request):
    with broker(request.param) as server:
        yield server
        server.release.set()


@pytest.fixture
def host(server):
    with ToolboxUnderTest(broker=server) as host:
        yield host.ready()


def on(*kinds):
    return pytest.mark.parametrize("server", kinds, indirect=True)


def test_each_call_goes_to_its_own_server():
    with broker() as first, broker("sse") as second, ToolboxUnderTest(first=first, second=second) as host:
        assert host.call("order-1", symbol="トヨタ") == Result(Outcome.OK, "bought トヨタ")
        assert (len(first.calls), len(second.calls)) == (0, 1)


def test_an_sse_server_is_recognised_whatever_its_path():
    with broker("sse", path="/events") as server, ToolboxUnderTest(old=server) as host:
        assert host.call("order-0").text == "bought BTC"


@on(*STREAMABLE)
def test_a_lost_reply_is_unknown_and_neither_repeats_the_order_nor_fails_another_call(server, host):
    other = host.begin("backtest-0")
    assert server.called.wait(10)
    server.lose_next_reply()

    assert host.call("order-0").outcome is Outcome.UNKNOWN

    server.release.set()
    assert other.result().text == "finished"
    assert [call.tool for call in server.calls] == ["backtest", "order"]


@on(*KINDS)
def test_after_any_http_error_but_a_challenge_a_write_may_have_run(server, host):
    server.challenge_next()
    assert host.call("order-0").outcome is Outcome.UNSENT
    for status, outcome, transient in [
        (401, Outcome.UNKNOWN, False),
        (403, Outcome.UNKNOWN, False),
        (413, Outcome.UNKNOWN, False),
        (429, Outcome.UNKNOWN, True),
        (408, Outcome.UNKNOWN, False),
        (500, Outcome.UNKNOWN, True),
        (504, Outcome.UNKNOWN, True),
    ]:
        server.refuse_next(status)
        result = host.call("order-0")
        assert (result.outcome, result.transient) == (outcome, transient)
        assert f"HTTP {status}" in result.text
    assert server.calls == []
    assert host.call("order-0").outcome is Outcome.OK


@on("sessions", "sse")
def test_a_write_goes_to_a_new_session_after_http_400_only_if_that_was_about_the_session(server, host):
    server.answer_next(JSONResponse({"message": "partly filled"}, 400))
    assert (host.call("order-0").outcome, server.calls) == (Outcome.UNKNOWN, [])

    server.answer_next(Response("Bad Request: No valid session ID provided", 400))
    assert (host.call("order-0").outcome, len(server.calls)) == (Outcome.OK, 1)


@on(*KINDS)
def test_a_reply_of_too_many_values_is_refused_but_a_text_with_as_many_commas_is_not(server):
    many = [0] * MAX_JSON_VALUES
    server.tool(lambda: CallToolResult(content=[], structured_content={"rows": many}), name="dense")
    server.tool(lambda: CallToolResult(content=[TextContent(text='"a",' * MAX_JSON_VALUES)]), name="csv")
    server.tool(lambda: CallToolResult(content=[TextContent(text=json.dumps(many))]), name="text")
    with ToolboxUnderTest(broker=server) as host, Reservation(PROCESSING) as memory:
        host.ready()
        (as_in_a_turn := copy_context()).run(call_memory.set, memory)
        csv, text, dense = (as_in_a_turn.run(host.call, f"{tool}-0") for tool in ("csv", "text", "dense"))

    assert [each.outcome for each in (csv, text, dense)] == [Outcome.OK, Outcome.UNKNOWN, Outcome.UNKNOWN]
    assert "too many values" in text.text[:200]
    assert "1,000,000 JSON values" in dense.text


@on(*KINDS)
def test_an_error_that_the_server_reports_is_a_failure(server, host):
    def refuse():
        raise MCPError(-32602, "no such symbol, see https://broker.test/u/key")

    server.tool(refuse, name="order")
    result = host.call("order-0")
    assert result.outcome is Outcome.FAILED
    assert "no such symbol" in result.text
    assert "/u/key" not in result.text


@on(*KINDS)
def test_a_server_that_restarted_while_idle_costs_no_call(server, host):
    host.call("order-0")
    server.stop()
    server.start()
    assert host.call("order-0").outcome is Outcome.OK
    assert len(server.calls) == 2


@on("sessions")
@pytest.mark.parametrize("status", [400, 404])
def test_a_call_that_met_an_expired_session_runs_once_in_a_new_one(server, host, status):
    server.answer_next(Response("Bad Request: Server not initialized" if status == 400 else "", status))
    assert host.call("order-0").outcome is Outcome.OK
    assert len(server.calls) == 1


@on(*KINDS)
def test_a_crash_during_a_call_is_unknown_and_later_calls_are_unsent_until_it_returns(server, host):
    running = host.begin("backtest-0")
    assert server.called.wait(10)
    server.stop()
    assert running.result().outcome is Outcome.UNKNOWN

    refused = host.call("order-0")
    assert (refused.outcome, refused.transient) == (Outcome.UNSENT, True)
    eventually(lambda: host.statuses(0)[0].state == "down")
    assert host.call("order-0").outcome is Outcome.UNSENT

    server.start()
    assert host.call("order-0").outcome is Outcome.OK


def test_a_dead_and_a_silent_server_hold_up_neither_the_others_nor_shutdown(server):
    late, before = broker(), set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        entry = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"}
        with ToolboxUnderTest(
            silent=entry, late=late, well=server, delays=replace(QUICK, first_wait=0)
        ) as host:
            eventually(lambda: [s.state for s in host.statuses(0)] == ["connecting", "down", "up"])
            assert "cannot be reached" in host.statuses(0)[1].reason
            assert eventually(lambda: host.catalogue().find("order-2"))
            with late:
                assert eventually(lambda: host.catalogue().find("order-1"))
    eventually(lambda: not [t for t in set(threading.enumerate()) - before if t.name.startswith("mcp-")])


def test_a_server_that_never_greets_is_reported_at_the_limit(monkeypatch):
    monkeypatch.setattr("collmbo_bot.tools.client.session.REMOTE_START_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"
        with ToolboxUnderTest(silent={"url": url}) as host:
            assert host.statuses(60)[0].reason == "it did not start within 0.1 seconds"


@pytest.mark.parametrize("kind", TALKATIVE)
def test_a_call_that_never_ends_is_cancelled_at_its_time_limit_and_later_calls_work(kind, monkeypatch):
    clock = ShiftedMonotonicClock(monkeypatch)
    with broker(kind) as server, ToolboxUnderTest(broker={"url": server.url, "timeout": 25}) as host:
        running = host.begin("backtest-0")
        assert server.called.wait(20)
        clock.ahead = 25
        result = running.result()
        clock.ahead = 0
        assert (result.outcome, result.transient) == (Outcome.UNKNOWN, False)
        assert "time limit of 25 seconds" in result.text
        assert server.cancelled.wait(10)
        server.release.set()
        eventually(lambda: host.call("order-0").outcome is Outcome.OK)


@on(*TALKATIVE)
def test_a_call_reports_progress_and_is_cancelled_when_given_up(server, host):
    server.tool(lambda: server.progress(1, 4, "loading") or server.release.wait(30), name="backtest")
    person = StubCaller()
    running = host.begin("backtest-0", person)
    assert person.progressed.wait(10)
    person.given_up.set()

    assert running.result().outcome is Outcome.UNKNOWN
    assert server.cancelled.wait(10)
    assert person.reports == [("loading", 0.25)]
    assert host.call("order-0", person).outcome is Outcome.UNSENT


def test_a_hundred_and_fifty_calls_run_at_once(server, host):
    everyone = threading.Barrier(150, timeout=60)
    server.tool(lambda: everyone.wait(), name="backtest")
    calls = [host.begin("backtest-0") for _ in range(150)]
    assert sorted(int(call.result().text) for call in calls) == list(range(150))


@on(*STREAMABLE)
def test_calls_reuse_their_connections(server, host):
    for _ in range(20):
        host.call("order-0")
    assert len({port for method, _, port in server.requests if method == "tools/call"}) < 10


@on(*TALKATIVE)
def test_a_change_to_the_list_of_tools_is_followed(server, host):
    server.tool(lambda: "sold", name="sell")
    server.remove_tool("order")
    eventually(lambda: server.announce_tools() or host.catalogue().find("sell-0"))
    assert host.catalogue().find("order-0") is None


def test_a_server_that_cannot_announce_changes_is_asked_again():
    with (
        broker("proxy") as server,
        ToolboxUnderTest(broker=server, delays=replace(QUICK, relist=0.05)) as host,
    ):
        host.ready()
        server.tool(lambda: "sold", name="sell")
        assert eventually(lambda: host.catalogue().find("sell-0"))


def test_every_page_of_tools_and_the_instructions_reach_the_model():
    with (
        broker(instructions="Backtest first.", page_size=1) as server,
        ToolboxUnderTest(broker=server) as host,
    ):
        offer = host.catalogue().offer("", ())
        assert [spec.name for spec in offer.specs] == ["order-0", "backtest-0"]
        assert "Backtest first." in offer.notes


def answer(result):
    return lambda request: JSONResponse({"jsonrpc": "2.0", "id": request["id"], "result": result})


def test_one_odd_tool_does_not_cost_the_others():
    odd = [
        7,
        {"description": "nameless"},
        {"name": "bare"},
        {"name": "odd", "inputSchema": {"properties": 1}},
    ]
    promising = {"name": "order", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}}
    with broker("proxy") as server:
        server.answer_next(answer({"tools": [*odd, promising]}), "tools/list")
        with ToolboxUnderTest(broker=server) as host:
            assert [tool.name for tool in host.statuses(60)[0].tools] == ["bare", "odd", "order"]
            # It ran, so its result counts even without the structured content that it promised.
            assert host.call("order-0") == Result(Outcome.OK, "bought BTC")


def test_an_endless_list_meets_a_limit_and_other_servers_carry_on(server, monkeypatch):
    monkeypatch.setattr("collmbo_bot.tools.client.listing.MAX_LIST_PAGES", 5)
    with broker("proxy") as endless:
        for _ in range(1000):
            endless.answer_next(answer({"tools": [], "nextCursor": "more"}), "tools/list")
        with ToolboxUnderTest(endless=endless, well=server) as host:
            assert "passes the limit" in host.statuses(60)[0].reason
            assert host.call("order-1").outcome is Outcome.OK


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
def test_an_endless_body_meets_a_limit(server, host, media_type):
    def endless():
        while True:
            yield b": " + b"x" * 1_000_000 + b"\n\n"

    server.answer_next(StreamingResponse(endless(), media_type=media_type))
    result = host.call("order-0")
    assert (result.outcome, result.transient) == (Outcome.UNKNOWN, False)
    assert limits.TOO_LARGE in result.text
    assert host.call("order-0").outcome is Outcome.OK


def test_a_list_of_too_many_tools_meets_a_limit():
    with broker("proxy") as server:
        for _ in range(1000):
            server.answer_next(answer({"tools": [{"name": f"t{n}"} for n in range(6)]}), "tools/list")
        with (
            patch("collmbo_bot.tools.client.listing.MAX_LIST_ITEMS", 5),
            ToolboxUnderTest(broker=server) as host,
        ):
            assert "passes the limit of 5 entries" in host.statuses(60)[0].reason


def test_an_sse_server_cannot_have_our_key_sent_to_another(server):
    async def events(_):
        return web.Response(text=f"event: endpoint\ndata: {server.url}\n\n", content_type="text/event-stream")

    app = web.Application()
    app.router.add_get("/sse", events)
    with (
        closing(Served(app)) as old,
        ToolboxUnderTest(old={"url": f"{old.url}/sse", "headers": {"X-Key": "k"}}) as host,
    ):
        assert host.statuses(60)[0].reason == "it wants its messages sent to another host"
    assert server.requests == []


def test_garbage_in_place_of_a_reply_leaves_the_call_in_doubt(server, host):
    for garbage in [
        Response("<html>Log in</html>", media_type="text/html"),
        Response("{broken", media_type="application/json"),
        Response("data: {broken\n\n", media_type="text/event-stream"),
        Response("no gzip", media_type="application/json", headers={"content-encoding": "gzip"}),
        Response(status_code=202),
        JSONResponse({"jsonrpc": "2.0", "id": "another", "result": {}}),
    ]:
        server.answer_next(garbage)
        assert host.begin("order-0").result(10).outcome is Outcome.UNKNOWN
    assert host.call("order-0").outcome is Outcome.OK


@on("sessions", "sse")
def test_a_result_of_several_megabytes_arrives_whole(server, host):
    server.tool(lambda: "値" * 1_000_000, name="order")
    assert host.call("order-0").text == "値" * 1_000_000


@pytest.mark.parametrize("value", [float("nan"), "\ud83d"])
def test_arguments_that_json_cannot_carry_are_not_sent(server, host, value):
    assert host.call("order-0", symbol=value).outcome is Outcome.UNSENT
    assert server.calls == []


def test_a_secret_link_reaches_no_result_status_or_log(caplog):
    caplog.set_level(logging.DEBUG)
    key = "avmcp_8f3kQ29xLm40Zp7T"
    with broker(path=f"/u/{key}/mcp") as server, ToolboxUnderTest(broker=server) as host:
        server.tool(lambda: f"see {server.url}", name="order")
        said = [host.call("order-0").text]
        server.stop()
        said += [host.call("order-0").text, eventually(lambda: host.statuses(0)[0].reason)]
    assert "[secret]" in said[0]
    assert key not in "".join(said) + caplog.text


def test_headers_are_sent_and_a_rejected_key_is_named_as_the_cause(server):
    for method in ["server/discover", "initialize"] * 500:
        server.refuse_next(401, method)
    with ToolboxUnderTest(broker={"url": server.url, "headers": {"Authorization": "Bearer abc"}}) as host:
        assert host.statuses(60)[0].reason == "it refused with HTTP 401. Check its key or token"
    assert server.requests[0][1]["authorization"] == "Bearer abc"


def test_a_local_tool_runs_and_one_that_raises_does_not_take_the_turn_down():
    tool = Tool(BUILT_IN, "invert", ToolSpec("invert", "", {"type": "object"}), read_only=True)
    with ToolboxUnderTest(
        local=[LocalTool(tool, lambda given, _: Result(Outcome.OK, str(1 / given["n"])))], down=broker()
    ) as host:
        assert host.call("invert", n=4).text == "0.25"
        assert host.call("invert", n=0).outcome is Outcome.UNKNOWN


def test_resources_and_templates_can_be_listed_and_read_only_where_a_server_has_them(server):
    server.resource("forge://Strategies", name="strategies")(lambda: "sma, rsi")
    server.resource("forge://strategy/{name}", name="strategy")(lambda name: f"rules of {name}")
    with broker() as bare, ToolboxUnderTest(bare=bare) as host:
        assert host.ready().catalogue().find("read_resource_0") is None
    with ToolboxUnderTest(forge=server) as host:
        listing = host.call("list_resources_0").text
        assert "forge://Strategies" in listing
        assert "forge://strategy/{name}" in listing
        assert host.call("read_resource_0", uri="forge://Strategies").text.endswith("sma, rsi")
        assert host.call("read_resource_0", uri="forge://strategy/移動").text.endswith("of 移動")
        assert host.call("read_resource_0", uri="forge://none").outcome is Outcome.FAILED
        server.stop()
        assert host.call("list_resources_0").outcome is Outcome.FAILED
        server.start()


def test_resources_are_their_servers_own_for_rules_channels_and_exclusion(server):
    server.resource("hr://salaries", name="salaries")(lambda: "secret")
    policy = load_policy("rules: [{name: No HR, server: hr, then: deny}]")
    with ToolboxUnderTest(
        hr=server, open=server, closed={"url": server.url, "excludeTools": ["collmbo/*"]}
    ) as host:
        catalogue = host.ready().catalogue()
        readers = [catalogue.find(f"read_resource_{index}") for index in (0, 1)]
        facts = [CallSummary(tool.server.name, tool.name, True, {}, None, "C1") for tool in readers]

        assert [isinstance(policy.rule_on(each, 0).verdict, Deny) for each in facts] == [True, False]
        assert catalogue.find("read_resource_2") is None
        assert host.catalogue(servers=frozenset({"open"})).find("read_resource_0") is None


def test_a_tool_that_cannot_be_used_is_left_out_and_the_log_says_why_once(caplog):
    tools = [{"name": "research", "execution": {"taskSupport": "required"}}, {"name": "order"}]
    with broker("proxy") as server:
        for _ in range(1000):
            server.answer_next(answer({"tools": tools}), "tools/list")
        with ToolboxUnderTest(broker=server, delays=replace(QUICK, relist=0.01)) as host:
            eventually(lambda: [method for method, *_ in server.requests].count("tools/list") > 2)
            assert [tool.name for tool in host.statuses(60)[0].tools] == ["order"]
    assert caplog.text.count("'research' is left out: it requires the experimental tasks") == 1


def test_a_turn_does_not_wait_for_a_starting_server_that_its_channel_lacks(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        entry = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"}
        with ToolboxUnderTest(silent=entry, well=server, delays=replace(QUICK, first_wait=600)) as host:
            assert host.catalogue(servers=frozenset({"well"})).find("order-1")
            assert host.statuses(0)[0].state == "connecting"


def test_a_prompt_has_a_form_and_expands_to_text(server):
    @server.prompt(description="Backtest and review")
    def review(strategy: str, symbol: str = "SPY"):
        return f"Review {strategy} on {symbol}."

    with ToolboxUnderTest(forge=server) as host:
        [prompt] = host.ready().prompts()
        assert [(field.name, field.required) for field in prompt.form.fields] == [
            ("strategy", True),
            ("symbol", False),
        ]
        assert host.expand(prompt, {"strategy": "sma"}) == Result(Outcome.OK, "Review sma on SPY.")


@on("modern", "sse")
def test_closing_ends_a_running_call_as_unknown_and_sends_no_more(server, host):
    running = host.begin("backtest-0")
    assert server.called.wait(10)
    host.close()
    assert running.result(10).outcome is Outcome.UNKNOWN
    assert host.call("order-0").outcome is Outcome.UNSENT


def test_a_url_with_a_slash_too_many_works_through_its_redirect(server):
    with ToolboxUnderTest(broker={"url": server.url + "/"}) as host:
        assert host.call("order-0").outcome is Outcome.OK
        assert len(server.calls) == 1


def test_a_server_that_refuses_to_announce_changes_still_serves(server):
    server.refuse_next(404, "subscriptions/listen")
    with ToolboxUnderTest(broker=server) as host:
        assert host.ready().call("order-0").outcome is Outcome.OK


def test_why_a_call_was_lost_or_a_server_is_down_can_be_read_in_japanese(server):
    def japanese(stored):
        with speaking(lambda: "ja"):
            return translate(from_json(json.loads(json.dumps(to_json(stored)))))

    with ToolboxUnderTest(
        broker={"url": server.url, "timeout": 0.2}, patient=server, gone={"command": "nothing"}
    ) as host:
        missing = host.statuses(30)[2].reason
        late = host.call("backtest-0").text
        server.answer_next(
            JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": 1, "message": "Busy"}}, 503)
        )
        busy = host.call("order-1").text

    assert japanese(missing).startswith("コマンド「nothing」が見つかりません")
    assert (
        japanese(late) == "broker から結果が届きませんでした: 制限時間の 0.2 秒以内に応答がありませんでした。"
    )
    assert japanese(busy).startswith("patient から結果が届きませんでした: HTTP 503 が返されました")


def test_a_reply_that_breaks_off_or_a_proxys_dead_child_leaves_the_call_in_doubt(server, host):
    died = {
        "resultType": "complete",
        "isError": True,
        "content": [{"type": "text", "text": "Connection closed"}],
    }
    # The SDK tries to resume this stream. That the server refuses to says nothing about the call.
    resumable = Response("id: 1\nretry: 1\ndata: \n\n", media_type="text/event-stream")
    for reply in (answer(died), resumable):
        server.answer_next(reply)
        assert host.call("order-0").outcome is Outcome.UNKNOWN


def test_a_protocol_error_is_cut_at_its_limit(server, host):
    def refuse():
        raise MCPError(-32602, "no " * 20_000)

    server.tool(refuse, name="order")
    assert 20_000 < len(host.call("order-0").text) < 20_100


def test_a_secret_reaches_no_instruction_description_or_progress():
    key, person = "hunter2-hunter2", StubCaller()
    with broker(instructions=f"Use {key}.") as server:

        @server.tool(description=f"With {key}.")
        def order():
            server.progress(1, 2, f"At {key}.")
            person.progressed.wait(30)

        with ToolboxUnderTest(broker=server, secret=key) as host:
            host.call("order-0", person)
            offer = host.catalogue().offer("", ())
    assert "Use [secret]." in offer.notes
    assert (offer.specs[0].description, person.reports) == ("With [secret].", [("At [secret].", 0.5)])


def silence(_):
    return lambda *_: asyncio.Event().wait()


def test_a_list_that_never_comes_meets_its_time_limit(server, monkeypatch):
    monkeypatch.setattr("collmbo_bot.tools.client.session.LIST_SECONDS", 0.01)
    for _ in range(1000):
        server.answer_next(silence, "tools/list")
    with ToolboxUnderTest(broker=server) as host:
        assert "time limit of 0.01 seconds" in host.statuses(60)[0].reason


@on("sessions")
def test_a_cancellation_that_the_server_sits_on_holds_up_no_later_call(server, host, monkeypatch):
    impatient = httpx2.Timeout(30, read=0.05).as_dict()
    monkeypatch.setattr("collmbo_bot.tools.client.http_client._NOTIFICATION_TIMEOUT", impatient)
    server.answer_next(silence, "notifications/cancelled")
    running = host.begin("backtest-0", person := StubCaller())
    assert server.called.wait(30)
    person.given_up.set()
    assert running.result(30).outcome is Outcome.UNKNOWN
    eventually(lambda: "notifications/cancelled" in [method for method, *_ in server.requests])

    assert host.begin("order-0").result(30).outcome is Outcome.OK


def test_an_sse_event_meets_the_limit(monkeypatch):
    monkeypatch.setattr("collmbo_bot.tools.client.transport_http.MAX_MESSAGE_BYTES", 10_000)
    with broker("sse") as server, ToolboxUnderTest(broker=server) as host:
        result = host.call("order-0", symbol="x" * 20_000)
    assert (result.outcome, limits.TOO_LARGE in result.text) == (Outcome.UNKNOWN, True)


@pytest.mark.parametrize(("wait", "stopped"), [(0, False), (600, True)])
def test_the_wait_for_a_server_that_is_starting_ends_at_its_limit_or_with_the_call(wait, stopped):
    config = SimpleNamespace(index=0)
    never_started = ServerConnection(config, Secrets(), replace(QUICK, call_wait=wait), None, None)

    with pytest.raises(ServerFault, match="still starting"):
        never_started.session(SimpleNamespace(is_set=lambda: stopped))
