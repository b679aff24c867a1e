"""Our side of the conversation with one authorization server."""

import re
import time
from base64 import b64encode
from http import HTTPStatus
from typing import Self
from urllib.parse import quote

import httpx2
from mcp.client.auth import PKCEParameters
from mcp.client.auth import utils as sdk
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import ValidationError

from collmbo_bot.core.accounts import SignInError, SignInNeeded
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.discovery import Authority, Record
from collmbo_bot.oauth.web import Web

_METHODS = ("none", "client_secret_basic", "client_secret_post")
# A token is renewed this long before its end, or at nine tenths of a shorter life.
_MARGIN_SECONDS = 60


class Tokens(Record):
    access: str
    refresh: str | None = None
    renew_at: float | None = None
    scope: str | None = None


class Client(Record):
    authority: Authority
    id: str
    secret: str = ""
    method: str = "none"

    @classmethod
    def given(cls, authority: Authority, client_id: str, secret: str = "") -> Self:
        method = _method(authority, _METHODS[1:]) if secret else "none"
        return cls(authority=authority, id=client_id, secret=secret, method=method)

    @classmethod
    def registered(cls, web: Web, authority: Authority, redirect_uri: str, scope: str | None) -> Self:
        if not authority.metadata.registration_endpoint:
            raise SignInError(
                phrase(
                    'The server takes only clients that are registered beforehand. Ask an admin to set "oauth": '
                    '{{"clientId": …}} for it.'
                )
            )
        asked = description(redirect_uri, _method(authority, _METHODS), scope)
        request = sdk.create_client_registration_request(authority.metadata, asked, "")
        response = web.send(request, public=authority.public)
        try:
            given = OAuthClientInformationFull.model_validate_json(response.content)
        except ValidationError:
            raise SignInError(
                phrase("The server would not register this bot ({why}). Tell an admin.", why=_why(response))
            ) from None
        method = given.token_endpoint_auth_method or (
            _method(authority, _METHODS[1:]) if given.client_secret else "none"
        )
        return cls(authority=authority, id=given.client_id, secret=given.client_secret or "", method=method)

    def link(self, redirect_uri: str, state: str, pkce: PKCEParameters, scope: str | None) -> str:
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": redirect_uri,
            "state": state,
            "code_challenge": pkce.code_challenge,
            "code_challenge_method": "S256",
            "resource": self.authority.resource,
            "scope": scope,
            # OpenID Connect grants offline access only so.
            "prompt": "consent" if "offline_access" in (scope or "").split() else None,
        }
        page = httpx2.URL(str(self.authority.metadata.authorization_endpoint))
        return str(page.copy_merge_params({name: value for name, value in query.items() if value}))

    def redeem(self, web: Web, code: str, verifier: str, redirect_uri: str, scope: str | None) -> Tokens:
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        return self._tokens(web, form | {"redirect_uri": redirect_uri}, Tokens(access="", scope=scope))

    def refresh(self, web: Web, tokens: Tokens) -> Tokens:
        return self._tokens(
            web, {"grant_type": "refresh_token", "refresh_token": tokens.refresh or ""}, tokens
        )

    def revoke(self, web: Web, tokens: Tokens) -> bool:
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

    def _tokens(self, web: Web, form: dict[str, str], before: Tokens) -> Tokens:
        endpoint = str(self.authority.metadata.token_endpoint)
        response = self._post(web, endpoint, form | {"resource": self.authority.resource})
        try:
            given = OAuthToken.model_validate_json(response.content)
        except ValidationError:
            given = None
        if given and re.fullmatch(r"[!-~]+", given.access_token):
            life = given.expires_in
            return Tokens(
                access=given.access_token,
                refresh=given.refresh_token or before.refresh,
                renew_at=time.time() + life - min(_MARGIN_SECONDS, life / 10) if life else None,
                scope=given.scope or before.scope,
            )
        # Some servers refuse with HTTP 200. A 403 without OAuth's `error` is more likely a firewall's.
        refused = response.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED) or (
            _error(response) and response.status_code in (HTTPStatus.OK, HTTPStatus.FORBIDDEN)
        )
        if refused and _error(response) not in ("temporarily_unavailable", "server_error"):
            raise SignInNeeded(
                phrase(
                    "The server refused the sign-in ({why}). Start again for a new link.", why=_why(response)
                )
            )
        raise SignInError(phrase("The sign-in server failed ({why}). Try again later.", why=_why(response)))

    def _post(self, web: Web, url: str, form: dict[str, str]) -> httpx2.Response:
        headers, form = {"accept": "application/json"}, form | {"client_id": self.id}
        if self.method == "client_secret_basic":
            pair = f"{quote(self.id, safe='')}:{quote(self.secret, safe='')}"
            headers["authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        elif self.method == "client_secret_post":
            form["client_secret"] = self.secret
        return web.send(httpx2.Request("POST", url, data=form, headers=headers), public=self.authority.public)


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


def error_code(said: object) -> str:
    """OAuth's `error` if it looks like one. Free text may quote a token, or pose as our own words."""
    return said if isinstance(said, str) and re.fullmatch(r"[a-z_]{1,40}", said) else ""


def _method(authority: Authority, usable: tuple[str, ...]) -> str:
    offered = authority.metadata.token_endpoint_auth_methods_supported or usable
    return next((method for method in usable if method in offered), usable[0])


def _error(response: httpx2.Response) -> str:
    try:
        return error_code(response.json().get("error"))
    except (ValueError, AttributeError, RecursionError):
        return ""


def _why(response: httpx2.Response) -> str:
    return _error(response) or f"HTTP {response.status_code}"
