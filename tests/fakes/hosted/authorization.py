"""A strict OAuth 2.1 authorization server, served on the port of the MCP server that it protects."""

import base64
import hashlib
import html
import secrets
import threading
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import anyio
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response


class Refused(Exception):
    """Its arguments are the error and its description."""


@dataclass
class Consent:
    user: str
    client_id: str
    scopes: list
    access: str = ""
    refresh: str = ""
    revoked: bool = False


class AuthorizationServer:
    """`routes` are its pages. `rejections` lists what a correct client would never have sent."""

    def __init__(self, resource, scopes, *, registration=True, root_metadata=False):
        parts = urlsplit(resource)
        self.resource, self.scopes, self.issuer = resource, scopes, f"{parts.scheme}://{parts.netloc}"
        self.root_metadata = root_metadata
        self.lifetime = 3600
        # RFC 7009 allows this: revoking one token ends all that its user gave its client.
        self.revokes_whole_grants = False
        # By client id: its redirect URIs, and the only user whom it works for, if so.
        self.clients = {}
        # By client id, for those that have one.
        self.secrets = {}
        self.consents, self.rejections, self.issued = [], [], []
        self.refreshes = 0
        # Clear `may_answer` to hold the token endpoint's answers, or set `outage` to a status.
        self.asked, self.may_answer, self.outage = threading.Event(), threading.Event(), None
        self.may_answer.set()
        self._codes, self._refresh_tokens = {}, {}
        self.metadata = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/oauth/authorize",
            "token_endpoint": f"{self.issuer}/oauth/token",
            "revocation_endpoint": f"{self.issuer}/oauth/revoke",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": True,
        } | ({"registration_endpoint": f"{self.issuer}/oauth/register"} if registration else {})
        self._document = "/.well-known/oauth-protected-resource" + ("" if root_metadata else parts.path)
        self.protected = {
            "resource": resource,
            "authorization_servers": [self.issuer],
            "scopes_supported": scopes,
        }
        pages = {
            self._document: lambda _: self.protected,
            "/.well-known/oauth-authorization-server": lambda _: self.metadata,
            "/oauth/authorize": self._page,
            "/oauth/decide": self._decide,
            "/oauth/token": self._token,
            "/oauth/revoke": self._revoke,
        } | ({"/oauth/register": self._register} if registration else {})
        self.routes = {path: self._route(page) for path, page in pages.items()}

    def add_client(self, *redirect_uris, owner=None):
        client_id = f"client_{secrets.token_hex(12)}"
        self.clients[client_id] = redirect_uris, owner
        return client_id

    def consent(self, link, user, allow=True):
        """The user opens the link and decides. Gives the address that their browser is sent to."""
        assert link.startswith(self.metadata["authorization_endpoint"])
        return self._decision(dict(parse_qsl(urlsplit(link).query)), user, allow)

    def revoke(self, user):
        for consent in self.consents:
            consent.revoked |= consent.user == user

    def expire(self, user):
        """Their access tokens stop working before their time."""
        for consent in self.consents:
            if consent.user == user:
                consent.access = ""

    def bearer(self, request):
        """The Consent behind the request's token, or None."""
        given = request.headers.get("authorization")
        return next(
            (c for c in self.consents if c.access and given == f"Bearer {c.access}" and not c.revoked), None
        )

    def challenge(self, scope=None):
        """A 401, or with a scope the 403 that asks for it."""
        fields = {} if self.root_metadata else {"resource_metadata": self.issuer + self._document}
        fields |= {"error": "insufficient_scope", "scope": scope} if scope else {"error": "invalid_token"}
        header = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return JSONResponse({"error": fields["error"]}, 403 if scope else 401, {"WWW-Authenticate": header})

    def _route(self, page):
        async def route(request):
            # As the common firewall rules do.
            if "user-agent" not in request.headers:
                return Response(status_code=403)
            given = dict(request.query_params)
            if request.method == "POST":
                is_json = request.headers["content-type"] == "application/json"
                given = await request.json() if is_json else dict(parse_qsl((await request.body()).decode()))
            if page == self._token:
                self.asked.set()
                await anyio.to_thread.run_sync(self.may_answer.wait, 30)
            try:
                if page in (self._token, self._revoke):
                    given["client_id"] = self._authenticated(request.headers.get("authorization"), given)
                answer = page(given)
            except Refused as refusal:
                return self._refusal(*refusal.args)
            return answer if isinstance(answer, Response) else JSONResponse(answer)

        return route

    def _refusal(self, error, description=None):
        return JSONResponse({"error": error, "error_description": description}, 400)

    def _authenticated(self, header, form):
        client_id, secret = form.get("client_id"), form.get("client_secret")
        method = "client_secret_basic" if header else "client_secret_post" if secret else "none"
        if header:
            self._need(not (client_id or secret), "invalid_request", "More than one authentication method.")
            client_id, secret = map(
                unquote, base64.b64decode(header.removeprefix("Basic ")).decode().split(":")
            )
        self._need(
            method in self.metadata.get("token_endpoint_auth_methods_supported", [method]), "invalid_client"
        )
        self._need(secret == self.secrets.get(client_id), "invalid_client", f"The secret {secret} is wrong.")
        return client_id

    def _check_resource(self, given):
        self._need(given.get("resource") == self.resource, "invalid_target")

    def _need(self, condition, error, description=None):
        if not condition:
            self.rejections.append(error)
            raise Refused(error, description)

    def _register(self, given):
        uris = given.get("redirect_uris")
        self._need(
            uris and all(uri.startswith(("https:", "http://127.0.0.1:")) for uri in uris),
            "invalid_redirect_uri",
        )
        self._need(given.get("token_endpoint_auth_method") == "none", "invalid_client_metadata")
        return JSONResponse(given | {"client_id": self.add_client(*uris)}, 201)

    def _page(self, query):
        hidden = "".join(
            f'<input type=hidden name="{html.escape(k)}" value="{html.escape(v)}">' for k, v in query.items()
        )
        buttons = "<button name=allow value=1 id=allow>Allow</button><button id=deny>Deny</button>"
        return HTMLResponse(
            f"<form method=post action=/oauth/decide>{hidden}<input name=user id=user>{buttons}</form>"
        )

    def _decide(self, form):
        return RedirectResponse(self._decision(form, form.get("user"), "allow" in form), 303)

    def _decision(self, query, user, allow):
        uris, owner = self.clients.get(query.get("client_id"), ((), None))
        self._need(query.get("redirect_uri") in uris, "invalid_client")
        self._need(query.get("response_type") == "code" and query.get("state"), "invalid_request")
        self._need(
            query.get("code_challenge_method") == "S256" and query.get("code_challenge"), "invalid_request"
        )
        self._check_resource(query)
        self._need(query.get("scope") and set(query["scope"].split()) <= set(self.scopes), "invalid_scope")
        if owner not in (None, user):
            answer = {"error": "unauthorized_client"}
        elif not allow:
            answer = {"error": "access_denied"}
        else:
            answer = {"code": secrets.token_urlsafe()}
            self._codes[answer["code"]] = query, user
        return f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state'], 'iss': self.issuer})}"

    def _token(self, form):
        if self.outage:
            return Response(status_code=self.outage)
        self._check_resource(form)
        consent = self._refreshed(form) if form.get("grant_type") == "refresh_token" else self._redeemed(form)
        consent.access, consent.refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        self._refresh_tokens[consent.refresh] = consent
        self.issued += [consent.access, consent.refresh]
        tokens = {"access_token": consent.access, "refresh_token": consent.refresh, "token_type": "Bearer"}
        return tokens | {"expires_in": self.lifetime, "scope": " ".join(consent.scopes)}

    def _redeemed(self, form):
        self._need(
            form.get("grant_type") == "authorization_code" and form.get("code") in self._codes,
            "invalid_grant",
        )
        query, user = self._codes.pop(form["code"])
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        self._need(
            base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == query["code_challenge"], "invalid_grant"
        )
        self._need(
            all(form.get(name) == query[name] for name in ("client_id", "redirect_uri")), "invalid_grant"
        )
        self.consents.append(Consent(user, query["client_id"], query["scope"].split()))
        return self.consents[-1]

    def _refreshed(self, form):
        self.refreshes += 1
        consent = self._refresh_tokens.get(form.get("refresh_token"))
        self._need(consent and consent.client_id == form.get("client_id"), "invalid_grant")
        reused = consent.refresh != form["refresh_token"]
        consent.revoked |= reused
        self._need(not reused, "invalid_grant")
        if consent.revoked:
            raise Refused("invalid_grant")
        return consent

    def _revoke(self, form):
        self._need(form.get("client_id") in self.clients, "invalid_client")
        if consent := self._refresh_tokens.get(form.get("token")):
            consent.revoked = True
            if self.revokes_whole_grants:
                self.revoke(consent.user)
        return {}
