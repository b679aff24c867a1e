"""Sign-in providers, each with the habits that its documentation or public bug reports record.

Tokens are opaque here, and every host is the MCP server's own port.
"""

import secrets
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.fakes.hosted.authorization import AuthorizationServer, Consent
from tests.fakes.mcp_servers.script import LEGACY
from tests.fakes.mcp_servers.scripted import McpServer

BASIC, POST = "client_secret_basic", "client_secret_post"
_OAUTH, _OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"


class Provider(AuthorizationServer):
    """`names` is the path that the MCP server gives for it, and `document` is where it describes itself."""

    SCOPES, METHODS, REGISTERS = ("read",), (POST, BASIC), False
    names, document, sends_issuer = "", _OAUTH, False

    def __init__(self, resource):
        super().__init__(resource, list(self.SCOPES), registration=self.REGISTERS)
        self.origin = self.issuer
        self.routes[self.document] = self.routes.pop(_OAUTH)
        self.protected["authorization_servers"] = [self.origin + self.names]
        self.metadata["issuer"] = self.origin + self.names.rstrip("/")
        self.metadata["token_endpoint_auth_methods_supported"] = list(self.METHODS)
        del self.metadata["authorization_response_iss_parameter_supported"]
        self.adjust()

    def adjust(self):
        pass

    def add_application(self, *redirect_uris):
        """What an admin makes on the provider's site: a client ID and its secret."""
        client_id = self.add_client(*redirect_uris)
        self.secrets[client_id] = f"{secrets.token_urlsafe()}~+:"
        return client_id, self.secrets[client_id]

    def _decision(self, query, user, allow):
        self.query = query
        address = super()._decision(query, user, allow).partition("&iss=")[0]
        return f"{address}&iss={quote(self.metadata['issuer'])}" if self.sends_issuer else address

    def _token(self, form):
        if form.get("grant_type") != "client_credentials" or self.outage:
            return super()._token(form)
        self._check_resource(form)
        self._need(form.get("scope") and set(form["scope"].split()) <= set(self.scopes), "invalid_scope")
        self.consents.append(Consent(form["client_id"], form["client_id"], [], secrets.token_urlsafe()))
        return {"access_token": self.consents[-1].access, "token_type": "Bearer", "expires_in": self.lifetime}


class Entra(Provider):
    """In a tenant where only an admin may consent, and has."""

    SCOPES = ("api://API_ID/.default", "offline_access")
    names, document = "/organizations/v2.0", f"/organizations/v2.0{_OPENID}"

    def adjust(self):
        self.protected["scopes_supported"] = self.scopes[:1]
        self.metadata |= {"issuer": self.origin + "/{tenantid}/v2.0", "scopes_supported": ["offline_access"]}
        del self.metadata["code_challenge_methods_supported"], self.metadata["revocation_endpoint"]

    def _check_resource(self, given):
        self._need("resource" not in given, "invalid_target", "AADSTS9010010: Resource and scopes differ.")
        self._need(given.get("prompt") != "consent", "access_denied", "AADSTS90094: An admin must consent.")

    def _token(self, form):
        if form["grant_type"] == "refresh_token":
            # Where the client is also the API.
            self._need(form.get("scope"), "invalid_request", "AADSTS90009: It asks for a token for itself.")
        tokens = super()._token(form)
        if "offline_access" not in self.consents[-1].scopes:
            tokens.pop("refresh_token", None)
        return tokens


class Cognito(Provider):
    """The pool lists scopes that the app client may not ask for."""

    SCOPES, METHODS = ("openid", "RESOURCE_SERVER/read"), (BASIC, POST)
    names, document = "/POOL_ID", f"/POOL_ID{_OPENID}"

    def adjust(self):
        self.metadata["scopes_supported"] = ["openid", "email", "phone", "profile"]
        del self.metadata["code_challenge_methods_supported"], self.protected["scopes_supported"]
        self.routes[_OAUTH + self.names] = self._route(lambda _: Response(status_code=400))
        self.scopes.append(f"{self.resource}/read")

    def _check_resource(self, given):
        if "resource" not in given:
            return
        super()._check_resource(given)
        if "response_type" in given:
            custom = [scope for scope in given["scope"].split() if "/" in scope]
            bound = all(scope.rpartition("/")[0] == given["resource"] for scope in custom)
            self._need(bound, "invalid_request", "Custom scopes must be assigned to the requested resource.")


class Google(Provider):
    """The MCP server writes the issuer with a slash at its end."""

    SCOPES, names = ("https://www.googleapis.com/auth/gmail.readonly",), "/"
    sends_issuer = True

    def _token(self, form):
        tokens = super()._token(form)
        if form["grant_type"] == "refresh_token":
            self.consents[-1].refresh = form["refresh_token"]
            offline = False
        else:
            asked = len(self.consents) == 1 or self.query.get("prompt") == "consent"
            offline = asked and self.query.get("access_type") == "offline"
        return tokens if offline else {name: tokens[name] for name in tokens.keys() - {"refresh_token"}}


class Atlassian(Provider):
    """Its issuer lacks the path that the MCP server names, and it gives a secret to a client that asks for none."""

    REGISTERS, METHODS = True, ("none", POST, BASIC)
    names = "/VCeDsk8ZHncYF1g234fKtc4lNipbBhu3"
    document = _OAUTH + names

    def adjust(self):
        self.metadata["issuer"] = self.origin

    def _register(self, given):
        client_id, secret = self.add_application(*given["redirect_uris"])
        return JSONResponse(given | {"client_id": client_id, "client_secret": secret}, 201)


class AtlassianWithPath(Atlassian):
    """Its issuer has also been seen as the specification wants it."""

    def adjust(self):
        pass


class Notion(Provider):
    REGISTERS, METHODS = True, (BASIC, POST, "none")

    def _register(self, given):
        """It picks Basic for a client that names no method. This one does for all, as RFC 7591 allows."""
        client_id, secret = self.add_application(*given["redirect_uris"])
        issued = {"client_id": client_id, "client_secret": secret, "token_endpoint_auth_method": BASIC}
        return JSONResponse(given | issued, 201)


class GitHub(Provider):
    SCOPES = ("repo", "read:org", "delete:packages")
    names, document = "/login/oauth", f"{_OAUTH}/login/oauth"

    def adjust(self):
        del self.metadata["token_endpoint_auth_methods_supported"], self.metadata["revocation_endpoint"]

    def _refusal(self, error, description=None):
        return JSONResponse({"error": error, "error_description": description})

    def _token(self, form):
        tokens = super()._token(form)
        return tokens | {"token_type": "bearer", "scope": tokens["scope"].replace(" ", ",")}


class Slack(Provider):
    SCOPES = ("channels:history", "groups:history", "chat:write", "users:read", "search:read.public")
    METHODS = (POST,)

    def adjust(self):
        del self.metadata["revocation_endpoint"]

    def _refusal(self, error, description=None):
        return JSONResponse({"ok": False, "error": error})

    def _token(self, form):
        if self.outage:
            return self._refusal("internal_error")
        tokens = super()._token(form)
        return tokens | {"ok": True, "token_type": "user", "scope": tokens["scope"].replace(" ", ",")}


class SlackUnderItsOtherName(Slack):
    """Its issuer has gone back and forth between the MCP server's host and slack.com."""

    def adjust(self):
        super().adjust()
        self.metadata["issuer"] = "https://slack.com"


class Vercel(Provider):
    REGISTERS, METHODS = True, ("none",)
    hosts = ("127.0.0.1", "localhost")

    def _register(self, given):
        uris = given["redirect_uris"]
        approved = all(urlsplit(uri).hostname in self.hosts for uri in uris)
        self._need(approved, "invalid_redirect_uri", "These redirect URIs are not approved.")
        return JSONResponse(given | {"client_id": self.add_client(*uris)}, 201)


class Keycloak(Provider):
    """With its policy "Allowed Client Scopes" for anonymous registration."""

    REGISTERS, METHODS = True, ("none",)

    def _register(self, given):
        return (
            JSONResponse({"error": "insufficient_scope"}, 403)
            if "scope" in given
            else super()._register(given)
        )


class ProtectedServer(McpServer):
    """An MCP server behind one of the providers. Each of its tools answers with the token that it was given."""

    def __init__(self, provider, tools=("look",)):
        super().__init__(revision=LEGACY, stateless=True, json_response=True)
        self.auth = provider(self.url)
        self.last_token, self.refusals = "", 0
        for name in tools:
            self.tool(lambda: f"You sent {self.last_token}", name=name, description="Looks.", read_only=True)

    async def _handle(self, scope, receive, send):
        request = Request(scope, receive)
        if route := self.auth.routes.get(scope["path"]):
            response = await route(request)
        elif scope["path"] != self.path:
            response = Response(status_code=404)
        elif consent := self.auth.bearer(request):
            self.last_token = consent.access
            return await super()._handle(scope, receive, send)
        else:
            self.refusals += 1
            response = self.auth.challenge()
        return await response(scope, receive, send)
