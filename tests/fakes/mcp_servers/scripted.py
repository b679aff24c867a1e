"""A scripted MCP server on loopback, which can go away, come back and misbehave."""

import asyncio
import json
import socket
import threading
import weakref

import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from tests.fakes.mcp_servers.script import LEGACY, MODERN, Script


class McpServer(Script):
    """`McpServer(revision=LEGACY, stateless=True, json_response=True)` behaves like mcp-proxy."""

    def __init__(
        self,
        instructions=None,
        *,
        revision=MODERN,
        sse=False,
        stateless=False,
        json_response=False,
        path=None,
        page_size=None,
    ):
        super().__init__(instructions, page_size)
        self.revision = LEGACY if sse else revision
        self.sse = sse
        self.path = path or ("/sse" if sse else "/mcp")
        self.requests = []
        self._options = {"stateless_http": stateless, "json_response": json_response}
        self._faults = []
        self._thread = None
        # Bound and never listening, so that no other test is given the port while this server is down.
        holder = socket.socket()
        weakref.finalize(self, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.port = holder.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}{self.path}"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listener, ready)), daemon=True)
        self._thread.start()
        assert ready.wait(30)
        return self

    def stop(self):
        """As if it crashed: connections are cut and sessions forgotten."""
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._thread = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def announce_tools(self):
        """Tell clients that the list of tools has changed."""
        asyncio.run_coroutine_threadsafe(self.announce(), self._loop).result(30)

    def lose_next_reply(self):
        """The next call's tool runs, and then its connection is cut."""
        self._faults.append(("tools/call", None))

    def refuse_next(self, status, method="tools/call"):
        self.answer_next(Response(status_code=status), method)

    def challenge_next(self):
        """Refuse the next call for its credentials, before the tool."""
        self.answer_next(Response(status_code=403, headers={"WWW-Authenticate": 'Basic realm="mcp"'}))

    def answer_next(self, response, method="tools/call"):
        """Answer with a Starlette response, or a function from the JSON-RPC request to one."""
        self._faults.append((method, response))

    async def _serve(self, listener, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        self._sessions.clear()
        if self.sse:
            self._app = self.sse_app(sse_path=self.path)
        else:
            self._app = self.streamable_http_app(streamable_http_path=self.path, **self._options)
        config = uvicorn.Config(
            self._handle, interface="asgi3", lifespan="off", ws="none", log_config=None, log_level="critical"
        )
        config.load()
        self._http = uvicorn.Server(config)
        self._http.lifespan = config.lifespan_class(config)
        async with self._app.router.lifespan_context(self._app):
            await self._http.startup([listener])
            ready.set()
            await self._stopping.wait()
            self._http.servers[0].close()
            await asyncio.sleep(0)
            self._cut()

    def _cut(self, client=None):
        for connection in list(self._http.server_state.connections):
            if client in (None, connection.client):
                connection.transport.abort()

    async def _handle(self, scope, receive, send):
        request = Request(scope, receive)
        if request.method != "POST":
            return await self._app(scope, receive, send)
        body = await request.body()
        message = json.loads(body)
        self.requests.append((message.get("method"), request.headers, request.client.port))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        async def swallow(event):
            if b'"result"' in event.get("body", b""):
                self._cut(scope["client"])

        if self.revision == LEGACY and message.get("method") == "server/discover":
            return await Response(status_code=400)(scope, replay, send)
        fault = next((fault for fault in self._faults if fault[0] == message.get("method")), None)
        if fault is None:
            return await self._app(scope, replay, send)
        self._faults.remove(fault)
        if fault[1] is None:
            return await self._app(scope, replay, swallow)
        response = fault[1] if isinstance(fault[1], Response) else fault[1](message)
        return await response(scope, replay, send)
