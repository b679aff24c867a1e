"""Our side of the conversation with one authorization server."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Self
from urllib.parse import quote

import httpx2
from mcp.client.auth import PKCEParameters
from mcp.client.auth import utils as sdk
from mcp.shared.auth import OAuthClientMetadata
from pydantic import BaseModel, Field, ValidationError

from collmbo_bot.core.accounts import SignInError, SignInNeeded
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.config import ClientConfig
from collmbo_bot.oauth.discovery import AuthorizationServer, Challenge, Record, discover
from collmbo_bot.oauth.http_client import OAuthHttpClient

# Every server must take Basic from a client that has a secret.
_SECRET_METHODS = ("client_secret_basic", "client_secret_post")
# Basic comes last where we may choose: some servers want `client_id` beside it, and others refuse that.
_METHODS_TO_REGISTER = ("none", "client_secret_post", "client_secret_basic")
# OpenID Connect, and Google after the first time, give a refresh token only if the person is asked to consent.
_SCOPES_THAT_NEED_CONSENT = ("offline_access", "https://www.googleapis.com/")
# OAuth's and Slack's errors that say nothing against the grant.
_PASSING_ERRORS = (
    "temporarily_unavailable",
    "server_error",
    "slow_down",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "ratelimited",
)
_LONGEST_DESCRIPTION = 300
# A token is renewed this long before its end, or at nine tenths of a shorter life.
_MARGIN_SECONDS = 60


class RedirectRefused(SignInError):
    """Registration failed on the redirect URI. The server might register the bot with another redirect URI."""


class _TokenResponse(BaseModel):
    """A token endpoint's answer. The SDK's model refuses any `token_type` but Bearer, and Slack's is "user"."""

    access_token: str = Field(pattern=r"^[!-~]+$")
    refresh_token: str | None = None
    expires_in: float | None = Field(None, allow_inf_nan=False)
    scope: str | list[str] | None = None

    @property
    def granted(self) -> str:
        """GitHub and Slack part scopes with commas."""
        return " ".join(self.scope) if isinstance(self.scope, list) else (self.scope or "").replace(",", " ")


class _Registration(BaseModel):
    """What we use of a registration's answer. The SDK's model refuses it all for one odd field among the rest."""

    client_id: str = Field(min_length=1, coerce_numbers_to_str=True)
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None


class Tokens(Record):
    access: str
    refresh: str | None = None
    renew_at: float | None = None
    scope: str | None = None


class Client(Record):
    """The bot as an OAuth client of one authorization server."""

    authority: AuthorizationServer
    id: str
    secret: str = ""
    method: str = "none"

    @classmethod
    def given(
        cls, authority: AuthorizationServer, client_id: str, secret: str = "", method: str = ""
    ) -> Self:
        method = (method or _method(authority, _SECRET_METHODS)) if secret else "none"
        return cls(authority=authority, id=client_id, secret=secret, method=method)

    @classmethod
    def registered(
        cls, web: OAuthHttpClient, authority: AuthorizationServer, redirect_uri: str, scope: str | None
    ) -> Self:
        if not authority.metadata.registration_endpoint:
            raise SignInError(
                phrase(
                    'The server takes only clients that are registered beforehand. Ask an admin to set "oauth": '
                    '{{"clientId": …}} for it.'
                )
            )
        asked = description(redirect_uri, method_to_register(authority), scope)
        request = sdk.create_client_registration_request(authority.metadata, asked, "")
        response = web.send(request, public=authority.public)
        try:
            given = _Registration.model_validate_json(response.content)
        except ValidationError:
            why = _why(response)
            if scope and "scope" in why.lower():
                # Keycloak may let no unknown client name scopes here. The link still asks for them.
                return cls.registered(web, authority, redirect_uri, None)
            raise (RedirectRefused if "redirect" in why.lower() else SignInError)(
                phrase("The server would not register this bot ({why}). Tell an admin.", why=why)
            ) from None
        method = given.token_endpoint_auth_method or ""
        if method == "none":
            # Atlassian says "none", and then wants the secret that it has issued all the same.
            method = _method(authority, ("client_secret_post", "none"))
        return cls.given(authority, given.client_id, given.client_secret or "", method)

    def link(
        self,
        redirect_uri: str,
        state: str,
        pkce: PKCEParameters,
        scope: str | None,
        parameters: Mapping[str, str],
    ) -> str:
        consent = any(each.startswith(_SCOPES_THAT_NEED_CONSENT) for each in (scope or "").split())
        query = {
            # Google's and Zoho's way to ask for a refresh token. OAuth has other servers ignore it.
            "access_type": "offline",
            "prompt": "consent" if consent else None,
            **parameters,
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": redirect_uri,
            "state": state,
            "code_challenge": pkce.code_challenge,
            "code_challenge_method": "S256",
            "resource": self.authority.resource,
            "scope": scope,
        }
        page = httpx2.URL(str(self.authority.metadata.authorization_endpoint))
        return str(page.copy_merge_params({name: value for name, value in query.items() if value}))

    def redeem(
        self, web: OAuthHttpClient, code: str, verifier: str, redirect_uri: str, scope: str | None
    ) -> Tokens:
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        return self._tokens(web, form | {"redirect_uri": redirect_uri}, Tokens(access="", scope=scope))

    def refresh(self, web: OAuthHttpClient, tokens: Tokens) -> Tokens:
        form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh or ""}
        # With no resource, the scope alone tells Entra ID which API the token is for. Salesforce refuses a scope.
        if tokens.scope and not self.authority.resource:
            with suppress(SignInNeeded):
                return self._tokens(web, form | {"scope": tokens.scope}, tokens)
        return self._tokens(web, form, tokens)

    @classmethod
    def own_tokens(
        cls, web: OAuthHttpClient, url: str, headers: dict[str, str], config: ClientConfig
    ) -> Tokens:
        """Get tokens for the bot itself at the MCP server at `url`, with no person involved."""
        authority, scope = discover(web, url, Challenge.of(web.probe(url, headers)) or Challenge(), config)
        client = cls.given(authority, config.client_id, config.client_secret, config.method)
        form = {**config.parameters, "grant_type": "client_credentials", "scope": scope or ""}
        return client._tokens(web, form, Tokens(access="", scope=scope))

    def revoke(self, web: OAuthHttpClient, tokens: Tokens) -> bool:
        if not (endpoint := self.authority.metadata.revocation_endpoint):
            return False
        # RFC 7009 lets a server keep the access token when it drops the refresh token.
        held = {"refresh_token": tokens.refresh, "access_token": tokens.access}
        try:
            answers = [
                self._post(web, str(endpoint), {"token": token, "token_type_hint": kind})
                for kind, token in held.items()
                if token
            ]
        except SignInError:
            return False
        return answers[0].is_success

    def _tokens(self, web: OAuthHttpClient, form: dict[str, str], before: Tokens) -> Tokens:
        endpoint = str(self.authority.metadata.token_endpoint)
        response = self._post(web, endpoint, form | {"resource": self.authority.resource})
        try:
            given = _TokenResponse.model_validate_json(response.content)
        except ValidationError:
            sent = [form.get(name, "") for name in ("code", "code_verifier", "refresh_token")]
            raise _failure(
                response, [*sent, self.secret, self._basic, before.access], form["grant_type"]
            ) from None
        life = given.expires_in
        return Tokens(
            access=given.access_token,
            refresh=given.refresh_token or before.refresh,
            renew_at=web.clock.now() + life - min(_MARGIN_SECONDS, life / 10) if life else None,
            scope=given.granted or before.scope,
        )

    @property
    def _basic(self) -> str:
        return b64encode(f"{quote(self.id, safe='')}:{quote(self.secret, safe='')}".encode()).decode()

    def _post(self, web: OAuthHttpClient, url: str, form: dict[str, str]) -> httpx2.Response:
        headers = {"accept": "application/json"}
        # One way only: Notion counts a `client_id` beside Basic as a second.
        if self.method == "client_secret_basic":
            headers["authorization"] = f"Basic {self._basic}"
        else:
            secret = self.secret if self.method == "client_secret_post" else ""
            form = form | {"client_id": self.id, "client_secret": secret}
        data = {name: value for name, value in form.items() if value}
        return web.send(httpx2.Request("POST", url, data=data, headers=headers), public=self.authority.public)


def description(redirect_uri: str, method: str = "none", scope: str | None = None) -> OAuthClientMetadata:
    """What we register, and what our client metadata document says."""
    return OAuthClientMetadata.model_validate(
        {
            "client_name": "Collmbo",
            "redirect_uris": [redirect_uri],
            "token_endpoint_auth_method": method,
            "application_type": "web" if redirect_uri.startswith("https:") else "native",
            "scope": scope,
        }
    )


def method_to_register(authority: AuthorizationServer) -> str:
    return _method(authority, _METHODS_TO_REGISTER)


def explained(code: str, answer: Mapping[str, object], secrets: Iterable[str] = ()) -> str:
    """Return the code, and the answer's `error_description` in quotes, so that it can't pose as our own words."""
    # Supabase, like most web frameworks, calls it "message".
    said = answer.get("error_description") or answer.get("message")
    if not isinstance(said, str) or not said.strip():
        return code
    line = " ".join(Secrets(secrets).scrub(said[:20_000]).replace('"', "'").split())
    return f'{code}: "{visible(line[:_LONGEST_DESCRIPTION])}"'


def error_code(answer: Mapping[str, object]) -> str:
    """Return OAuth's `error`, if it looks like one."""
    said = answer.get("error")
    return said if isinstance(said, str) and re.fullmatch(r"[a-z_]{1,40}", said) else ""


def _method(authority: AuthorizationServer, usable: tuple[str, ...]) -> str:
    offered = authority.metadata.token_endpoint_auth_methods_supported or usable
    return next((method for method in usable if method in offered), usable[0])


def _failure(response: httpx2.Response, secrets: Iterable[str], grant: str) -> SignInError:
    code, why = error_code(_fields(response)), _why(response, secrets)
    # Some servers refuse with HTTP 200. A 403 without OAuth's `error` is more likely a firewall's.
    refused = response.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED) or (
        code and response.status_code in (HTTPStatus.OK, HTTPStatus.FORBIDDEN)
    )
    if not refused or code in _PASSING_ERRORS:
        return SignInError(phrase("The sign-in server failed ({why}). Try again later.", why=why))
    if grant == "client_credentials":
        return SignInError(
            phrase('The sign-in server refused ({why}). Ask an admin to check "oauth".', why=why)
        )
    return SignInNeeded(
        phrase("The server refused the sign-in ({why}). Start again for a new link.", why=why)
    )


def _fields(response: httpx2.Response) -> Mapping[str, object]:
    try:
        fields = response.json()
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _why(response: httpx2.Response, secrets: Iterable[str] = ()) -> str:
    fields = _fields(response)
    return explained(error_code(fields) or f"HTTP {response.status_code}", fields, secrets)
