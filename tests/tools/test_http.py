"""What passes between the bot and a server below MCP: addresses, headers, compression and proxies."""

import asyncio
import base64
import gzip
import json
import socket
from contextlib import closing

import httpx2
import pytest
from aiohttp import ClientSession, web
from starlette.responses import Response, StreamingResponse

from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.tools.client.aiohttp_transport import AiohttpTransport
from collmbo_bot.tools.client.limits import MAX_MESSAGE_BYTES
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.serving import Served
from tests.harness.toolbox import ToolboxUnderTest

BOUGHT = Result(Outcome.OK, "bought")
EMPTY = b"HTTP/1.1 %d \r\nContent-Length: 0\r\n\r\n"


@pytest.fixture
def server():
    with McpServer(revision=LEGACY, stateless=True, json_response=True) as server:
        server.tool(lambda: "bought", name="order")
        yield server


@pytest.fixture
def host(server):
    with ToolboxUnderTest(broker=server) as host:
        yield host.ready()


@pytest.fixture
def relay(server):
    """Passes each request on to the server, as a proxy would. `seen` has their targets and headers."""

    async def pass_on(request):
        relay.seen.append((request.raw_path, request.headers))
        headers = {name: request.headers[name] for name in ("accept", "content-type")}
        async with ClientSession() as web_client:
            reply = await web_client.post(server.url, data=await request.read(), headers=headers)
            return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)

    app = web.Application()
    app.router.add_post("/{path:.*}", pass_on)
    with closing(Served(app)) as relay:
        relay.seen = []
        yield relay


def reply_to(request, text="bought"):
    result = {"content": [{"type": "text", "text": text}]}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()


def json_response(body, **headers):
    return Response(body, headers=headers, media_type="application/json")


def test_a_result_is_kept_though_the_connection_breaks_right_after_it(server, host):
    async def events(request):
        # So many that the break is known before the result is read.
        yield b'data: {"jsonrpc":"2.0","method":"x"}\n\n' * 1900 + b"data: " + reply_to(request) + b"\n\n"
        raise ConnectionAbortedError

    server.answer_next(lambda request: StreamingResponse(events(request), media_type="text/event-stream"))

    assert host.call("order-0") == BOUGHT


def test_a_compressed_reply_is_read_and_its_size_is_counted_unpacked(server, host):
    for text, outcome in [("bought", Outcome.OK), ("a" * MAX_MESSAGE_BYTES, Outcome.UNKNOWN)]:
        server.answer_next(
            lambda request, text=text: json_response(
                gzip.compress(reply_to(request, text), 1), **{"content-encoding": "gzip"}
            )
        )
        assert (result := host.call("order-0")).outcome is outcome
    assert "32 MB" in result.text


def test_a_load_balancers_cookie_goes_back_and_a_long_header_does_no_harm(server, host):
    headers = {"set-cookie": "node=7", "content-security-policy": "a" * 20_000}
    server.answer_next(lambda request: json_response(reply_to(request), **headers))

    assert [host.call("order-0"), host.call("order-0")] == [BOUGHT, BOUGHT]
    assert server.requests[-1][1]["cookie"] == "node=7"


def test_a_signed_address_arrives_as_written_and_its_password_as_a_header(relay):
    target = "/a%2Fb/%7Emcp?sig=a%2Fb%3D%3d&to=%40x"
    with ToolboxUnderTest(broker={"url": relay.url.replace("//", "//ann:p%40ss@") + target}) as host:
        assert host.call("order-0") == BOUGHT

    path, headers = relay.seen[-1]
    assert (path, headers["authorization"]) == (target, f"Basic {base64.b64encode(b'ann:p@ss').decode()}")


@pytest.mark.parametrize(("no_proxy", "proxied"), [("", True), ("127.0.0.1", False)])
def test_calls_go_through_the_proxy_unless_their_host_is_exempt(
    server, relay, monkeypatch, no_proxy, proxied
):
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", no_proxy)
    with ToolboxUnderTest(broker=server) as host:
        assert host.call("order-0") == BOUGHT

    assert {target for target, _ in relay.seen} == ({server.url} if proxied else set())


def posted_twice(second_reply, while_idle=b""):
    """POST twice. Return the second's status or error, how many arrived, and on how many connections."""
    seen, writers = [], []

    async def serve(reader, writer):
        writers.append(writer)
        with closing(writer):
            while request := await reader.read(1000):
                seen.extend([request] * request.count(b"order"))
                if b"order" in request:
                    if not (reply := second_reply if len(seen) > 1 else EMPTY % 200):
                        return
                    writer.write(reply)

    async def post():
        async with (
            await asyncio.start_server(serve, "127.0.0.1", 0) as server,
            httpx2.AsyncClient(transport=AiohttpTransport(60)) as client,
        ):
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            await client.post(url, content=b"order")
            writers[0].write(while_idle)
            # Once the loop has read this later byte, it has read the server's too.
            left, right = socket.socketpair()
            with left, right:
                right.setblocking(False)
                asyncio.get_running_loop().call_soon(left.send, b"x")
                await asyncio.get_running_loop().sock_recv(right, 1)
            try:
                return (await client.post(url, content=b"order")).status_code
            except httpx2.TransportError as error:
                return error

    return asyncio.run(post()), len(seen), len(writers)


def test_one_connection_serves_one_call_after_another():
    assert posted_twice(EMPTY % 200) == (200, 2, 1)


def test_an_order_that_a_kept_alive_connection_drops_is_in_doubt_and_is_not_sent_again():
    error, requests, _ = posted_twice(None)

    assert (type(error), requests) == (httpx2.TransportError, 2)


@pytest.mark.parametrize("status", [400, 404, 408])
def test_what_a_server_says_on_an_idle_connection_is_not_taken_for_the_next_orders_reply(status):
    assert posted_twice(EMPTY % 200, while_idle=EMPTY % status) == (200, 2, 2)
