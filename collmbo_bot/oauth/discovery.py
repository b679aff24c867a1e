"""From a server's refusal to the authorization server that can lift it."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Self, TypeVar
from urllib.parse import urljoin

import httpx2
from mcp.client.auth import utils as sdk
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from pydantic import BaseModel, ConfigDict, ValidationError

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.web import Web

Document = TypeVar("Document", bound=BaseModel)


class Record(BaseModel):
    """A value that is stored. It may hold secrets, so it never prints what it holds."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str | None, object]]:
        return []

    def packed(self) -> bytes:
        return self.model_dump_json().encode()


class Challenge(Record):
    metadata_url: str | None = None
    scope: str | None = None
    # The token is good, but not for this.
    step_up: bool = False

    @classmethod
    def of(cls, response: httpx2.Response) -> Self | None:
        """None unless the response asks for a bearer token, or for more scope."""
        step_up = sdk.extract_field_from_www_auth(response, "error") == "insufficient_scope"
        bearer = "bearer" in response.headers.get("www-authenticate", "").lower()
        status = response.status_code
        if not (
            (status == HTTPStatus.UNAUTHORIZED and bearer) or (status == HTTPStatus.FORBIDDEN and step_up)
        ):
            return None
        return cls(
            metadata_url=sdk.extract_resource_metadata_from_www_auth(response),
            scope=sdk.extract_scope_from_www_auth(response),
            step_up=step_up,
        )


class Authority(Record):
    metadata: OAuthMetadata
    # What tokens are asked for (RFC 8707).
    resource: str
    # The MCP server is on the internet, so none of these addresses may be private.
    public: bool


def discover(web: Web, url: str, challenge: Challenge) -> tuple[Authority, ProtectedResourceMetadata | None]:
    public, resource = web.is_public(url), resource_url_from_server_url(url)
    places = sdk.build_protected_resource_metadata_discovery_urls(challenge.metadata_url, url)
    protected = _first(web, places, ProtectedResourceMetadata, public=public)
    if protected and not check_resource_allowed(resource, str(protected.resource)):
        raise SignInError(
            phrase("The server's sign-in is for another address than the configured one. Tell an admin.")
        )
    # Before 2025-06-18, a server was its own authorization server.
    issuer = str(protected.authorization_servers[0]) if protected else None
    places = sdk.build_oauth_authorization_server_metadata_discovery_urls(issuer, url)
    metadata = _first(web, places, OAuthMetadata, public=public)
    if metadata is None:
        raise SignInError(
            phrase(
                "The server does not say where to sign in. Ask an admin to check its URL, or to set its key."
            )
        )
    if not sdk.issuers_match(str(metadata.issuer), issuer or urljoin(url, "/")):
        raise SignInError(
            phrase("The sign-in server goes by another name than the server gave. Tell an admin.")
        )
    if "S256" not in (metadata.code_challenge_methods_supported or ()):
        raise SignInError(
            phrase("The sign-in server does not offer PKCE with S256, which MCP requires. Tell an admin.")
        )
    if public and metadata.authorization_endpoint.scheme != "https":
        raise SignInError(phrase("The sign-in page does not use HTTPS. Tell an admin."))
    resource = str(protected.resource) if protected else resource.partition("?")[0]
    return Authority(metadata=metadata, resource=resource, public=public), protected


def _first(web: Web, urls: Iterable[str], kind: type[Document], *, public: bool) -> Document | None:
    for url in dict.fromkeys(urls):
        try:
            response = web.send(sdk.create_oauth_metadata_request(url), public=public)
            if response.status_code == HTTPStatus.OK:
                return kind.model_validate_json(response.content)
        except (ValidationError, httpx2.InvalidURL):
            continue
        if response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise SignInError(
                phrase(
                    "The sign-in server answered with HTTP {status_code}. Try again later.",
                    status_code=response.status_code,
                )
            )
    return None
