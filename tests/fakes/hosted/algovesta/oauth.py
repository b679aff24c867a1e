"""AlgoVesta's second way in: OAuth 2.1, with dynamic registration and refresh tokens that rotate."""

import json
from collections import defaultdict

from starlette.requests import Request

from tests.fakes.hosted.algovesta.account import Grant
from tests.fakes.hosted.algovesta.server import AlgoVesta
from tests.fakes.hosted.algovesta.tools import WRITES
from tests.fakes.hosted.authorization import AuthorizationServer

SCOPES = ["read", "paper", "live"]


class OAuthAlgoVesta(AlgoVesta):
    """At `url`. `accounts[user]` is that user's, and secret links work as before."""

    def __init__(self):
        super().__init__()
        self.auth = AuthorizationServer(self.url, SCOPES)
        self.routes |= self.auth.routes
        self.accounts = defaultdict(self.open_account)
        self._grants = {}

    def authenticate(self, request):
        if (consent := self.auth.bearer(request)) is None:
            return super().authenticate(request)
        grant = Grant(self.accounts[consent.user], max(consent.scopes, key=SCOPES.index))
        return self._grants.setdefault(id(consent), grant)

    def unauthorized(self, request):
        return super().unauthorized(request) if request.url.path.startswith("/u/") else self.auth.challenge()

    async def _handle(self, scope, receive, send):
        request = Request(scope, receive)
        consent = self.auth.bearer(request)
        if request.method != "POST" or not consent or consent.scopes != ["read"]:
            return await super()._handle(scope, receive, send)
        unread = [{"type": "http.request", "body": await request.body()}]

        async def replay():
            return unread.pop() if unread else await receive()

        if json.loads(unread[0]["body"]).get("params", {}).get("name") in WRITES:
            return await self.auth.challenge("paper")(scope, replay, send)
        return await super()._handle(scope, replay, send)
