"""Wealthfront: read-only, behind OAuth, with a client ID for each user. Descriptions and figures are made up."""

import contextvars
from collections import defaultdict

from starlette.requests import Request
from starlette.responses import Response

from tests.fakes.hosted.authorization import AuthorizationServer
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer

_user = contextvars.ContextVar("user")

DETAILS = (
    "Gives the balance of one account. "
    + "Take its id from get_accounts, never from a statement. " * 40
    + "End."
)
ACCOUNT_ID = "The `id` that get_accounts gave. " + "It is not the account number. " * 40 + "End."


class Wealthfront(McpServer):
    def __init__(self, *, root_metadata=False):
        super().__init__(revision=LEGACY, stateless=True, json_response=True)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.auth = AuthorizationServer(self.url, ["read"], registration=False, root_metadata=root_metadata)
        self.balances = defaultdict(lambda: "0.00")
        schema = {
            "type": "object",
            "properties": {"account_id": {"type": "string", "description": ACCOUNT_ID}},
            "required": ["account_id"],
        }
        self.tool(
            self._accounts, name="get_accounts", description="Lists the user's accounts.", read_only=True
        )
        self.tool(
            self._details, name="finance_account_details", description=DETAILS, schema=schema, read_only=True
        )
        for spec, _ in self._tools.values():
            spec.annotations.open_world_hint = False

    def client_id(self, user, redirect_uri):
        """What the user makes on the provider's site. It works for them alone."""
        return self.auth.add_client(redirect_uri, owner=user)

    @property
    def user(self):
        """Inside a tool: whose token the call came with."""
        return _user.get()

    async def call_tool(self, name, arguments, context=None):
        _user.set(context.request_context.request.scope["account"])
        return await super().call_tool(name, arguments, context)

    def _accounts(self):
        return {
            "accounts": [{"id": f"cash-{self.user}", "name": "Cash", "balance": self.balances[self.user]}]
        }

    def _details(self, account_id):
        if account_id != f"cash-{self.user}":
            raise ValueError("No such account.")
        return {"id": account_id, "balance": self.balances[self.user]}

    async def _handle(self, scope, receive, send):
        request = Request(scope, receive)
        if route := self.auth.routes.get(scope["path"]):
            response = await route(request)
        elif scope["path"] != self.path:
            response = Response(status_code=404)
        elif consent := self.auth.bearer(request):
            return await super()._handle(scope | {"account": consent.user}, receive, send)
        else:
            response = self.auth.challenge()
        return await response(scope, receive, send)
