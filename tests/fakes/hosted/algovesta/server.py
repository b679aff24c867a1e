"""AlgoVesta's HTTP side: credentials, rate limits, idempotency, receipts and the event feed.

    with AlgoVesta() as algovesta:
        account = algovesta.open_account()
        key = algovesta.issue(account, "paper")
        algovesta.link(key)             # for MCP_CONFIG
        algovesta.keys[key].revoked = True

To let clients in another way, replace `authenticate`, and `unauthorized` for its challenge.
`routes` takes further pages that need no credential.
"""

import asyncio
import contextvars
import copy
import json
import re
import secrets
import threading
import time
from functools import partial

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import TypeAdapter, validate_call
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.fakes.hosted.algovesta.account import Account, Grant, Refusal
from tests.fakes.hosted.algovesta.orders import Order
from tests.fakes.hosted.algovesta.tools import DESTRUCTIVE, NAMES, TAKE_AN_ORDER, WRITES, Tools
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer

_grant = contextvars.ContextVar("grant")


class AlgoVesta(McpServer):
    def __init__(self):
        super().__init__(revision=LEGACY, stateless=True, json_response=True)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.signer = Ed25519PrivateKey.generate()
        self.keys = {}
        # (calls, seconds) for each key. None stands for all tools together.
        self.limits = {None: (60, 60), "place_order": (10, 60), "replay_channel": (5, 3600)}
        # A path's async function from a Request to a Response.
        self.routes = {"/mcp/receipts/pubkey": self._public_key}
        self._lock = threading.Lock()
        for name in NAMES:
            method = getattr(Tools(None), name)
            self.tool(
                partial(self._run, name),
                name=name,
                description=method.__doc__,
                schema=TypeAdapter(Order if name in TAKE_AN_ORDER else method).json_schema(),
                read_only=name not in WRITES,
                destructive=name in DESTRUCTIVE,
            )

    def open_account(self, **fields):
        return Account(self.signer, **fields)

    def issue(self, account, scope="paper"):
        key = f"avmcp_{secrets.token_hex(16)}"
        self.keys[key] = Grant(account, scope)
        return key

    def link(self, key, endpoint="mcp"):
        return f"{self.origin}/u/{key}/{endpoint}"

    def authenticate(self, request):
        """The request's Grant, or None."""
        found = re.match(r"/u/([^/]+)/", request.url.path)
        return self.keys.get(found[1]) if found else None

    def unauthorized(self, request):
        return JSONResponse({"error": "invalid_key"}, 401)

    async def call_tool(self, name, arguments, context=None):
        _grant.set(context.request_context.request.scope["grant"])
        return await super().call_tool(name, arguments, context)

    async def _handle(self, scope, receive, send):
        request = Request(scope, receive)
        found = re.fullmatch(r"(?:/u/[^/]+)?/(mcp)|(?:/u/[^/]+|/mcp)/events", scope["path"])
        if route := self.routes.get(scope["path"]):
            response = await route(request)
        elif not found:
            response = Response(status_code=404)
        elif (grant := self.authenticate(request)) is None or grant.revoked:
            response = self.unauthorized(request)
        elif found[1]:
            return await super()._handle(scope | {"path": "/mcp", "grant": grant}, receive, send)
        else:
            seen = int(request.headers.get("Last-Event-ID", len(grant.account.events)))
            response = StreamingResponse(self._feed(grant, seen), media_type="text/event-stream")
        return await response(scope, receive, send)

    async def _public_key(self, request):
        return JSONResponse({"ed25519": self.signer.public_key().public_bytes_raw().hex()})

    async def _feed(self, grant, seen):
        yield ": connected\n\n"
        while not grant.revoked:
            for kind, data in grant.account.events[seen:]:
                seen += 1
                yield f"id: {seen}\nevent: {kind}\ndata: {json.dumps(data)}\n\n"
            await asyncio.sleep(0.02)

    def _run(self, name, /, **arguments):
        with self._lock:
            try:
                return copy.deepcopy(self._admitted(_grant.get(), name, arguments))
            except Refusal as refusal:
                return refusal.result

    def _admitted(self, grant, name, arguments):
        account, run = grant.account, partial(validate_call(getattr(Tools(grant), name)), **arguments)
        self._count(grant, name)
        if account.frozen:
            raise Refusal("user_frozen")
        key = arguments.get("idempotency_key") or ""
        if name in (*WRITES, *TAKE_AN_ORDER) and len(key) < 8:
            raise Refusal("MISSING_FIELDS", fields=["idempotency_key"])
        if name not in WRITES:
            return {"ok": True, **run()}
        grant.need("paper")
        # Whatever its arguments: this is how a reused key swallows a new order.
        if key not in account.answers:
            outcome = run()
            account.answers[key] = {"ok": True, **outcome, "receipt": account.sign(name, outcome)}
        return account.answers[key]

    def _count(self, grant, name):
        now = time.monotonic()
        for limited in {None, name} & self.limits.keys():
            most, seconds = self.limits[limited]
            if sum(now - at < seconds and limited in (None, tool) for at, tool in grant.uses) >= most:
                raise Refusal("rate_limited", retry_after=seconds)
        grant.uses.append((now, name))
