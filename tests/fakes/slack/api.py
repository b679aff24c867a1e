"""The HTTP side: bodies, tokens, quotas, faults on demand, and the record of calls."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from tests.fakes.slack import chat, files, lookups, views
from tests.fakes.slack.access import Quotas, Refused

METHODS = lookups.METHODS | chat.METHODS | files.METHODS | views.METHODS
STRUCTURED = {"blocks", "attachments", "metadata", "chunks", "view", "files"}
# Slack doesn't read a JSON body for these: their arguments look missing.
FORM_ONLY = {"users.info", "bots.info", "conversations.info", "conversations.replies"}


class Call(NamedTuple):
    method: str
    args: dict
    error: str | None


@dataclass
class Fault:
    error: str | None
    status: int | None
    drop: bool
    times: int | None
    after_effect: bool
    retry_after: int

    @property
    def name(self):
        if self.drop:
            return "dropped"
        return self.error or ("ratelimited" if self.status == 429 else f"http_{self.status}")

    def response(self, request):
        if self.drop:
            request.transport.abort()
            return web.Response()
        if self.name == "ratelimited":
            return _rate_limited(self.retry_after)
        if self.error:
            return web.json_response(Refused(self.error).body, status=self.status or 200)
        return web.Response(status=self.status, text="<html>Server Error</html>", content_type="text/html")


class Api:
    def __init__(self, slack):
        self.slack = slack
        self.faults = defaultdict(list)
        self._quotas = Quotas()
        self.app = web.Application(client_max_size=2**30)
        self.app.router.add_route("*", "/api/{method}", self._call)
        self.app.router.add_post("/upload/{file}", self._upload)
        self.app.router.add_get("/files-pri/{file}", self._download)
        self.app.router.add_get("/files-pri/{file}/{way}", self._download)
        self.app.router.add_post("/respond/{key}", self._respond)
        self.app.router.add_get("/link/", slack.sockets.serve)

    def record(self, method, args, work, error=None):
        with self.slack.changing():
            try:
                body = {"ok": True, **(work() or {})}
            except Refused as refusal:
                body = refusal.body
                self.slack.refusals.append((method, body))
            self.slack.calls.append(Call(method, args, error or body.get("error")))
        return body

    async def _serve(self, request, method, args, work, refusal_status=200):
        if self.slack.delay:
            await asyncio.sleep(self.slack.delay)
        if fault := self._next_fault(method):
            self.record(method, args, work if fault.after_effect else dict, fault.name)
            return fault.response(request)
        if self.slack.quotas and (wait := self._quotas.take(method, args.get("channel"))):
            self.record(method, args, dict, "ratelimited")
            return _rate_limited(wait)
        body = self.record(method, args, work)
        headers = {"x-oauth-scopes": ",".join(sorted(self.slack.scopes))}
        return web.json_response(body, status=200 if body["ok"] else refusal_status, headers=headers)

    def _next_fault(self, method):
        for fault in self.faults[method]:
            if fault.times != 0:
                fault.times = fault.times and fault.times - 1
                return fault
        return None

    async def _call(self, request):
        method, args = request.match_info["method"], dict(request.query)
        if request.content_type != "application/json":
            args |= await request.post()
        elif method not in FORM_ONLY and (body := await request.read()):
            args |= {name: value for name, value in json.loads(body).items() if value is not None}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or args.pop("token", None)

        def work():
            if method not in METHODS:
                raise Refused("unknown_method")
            self._authenticate(method, token)
            _decode(args)
            return METHODS[method](self.slack, args)

        return await self._serve(request, method, args, work)

    def _authenticate(self, method, token):
        if not token:
            raise Refused("not_authed")
        if token not in (self.slack.bot_token, self.slack.app_token):
            raise Refused("invalid_auth")
        if (token == self.slack.app_token) != (method == "apps.connections.open"):
            raise Refused("not_allowed_token_type")

    async def _upload(self, request):
        file, content = self.slack.workspace.files.get(request.match_info["file"]), await request.read()

        def work():
            if file is None or len(content) != file.length:
                raise Refused("upload_failed", "unknown file, or not the announced length")
            file.content = content

        return await self._serve(request, "upload", dict(request.match_info), work, 400)

    async def _download(self, request):
        slack, fault = self.slack, self._next_fault("download")
        await asyncio.sleep(slack.delay)
        self.record("download", dict(request.match_info), dict, fault and fault.name)
        if fault:
            return fault.response(request)
        return files.download(slack, request)

    async def _respond(self, request):
        responder, args = self.slack.interactions.responders[request.match_info["key"]], await request.json()
        return await self._serve(request, "response_url", args, lambda: responder.use(args), 404)


def _decode(args):
    for name in STRUCTURED & args.keys():
        if isinstance(args[name], str):
            try:
                args[name] = json.loads(args[name])
            except ValueError:
                raise Refused("invalid_arguments", f"{name} is not JSON") from None


def _rate_limited(seconds):
    return web.json_response(Refused("ratelimited").body, status=429, headers={"Retry-After": str(seconds)})
