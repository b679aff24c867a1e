"""From a server's refusal to the authorization server that can lift it."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Self, TypeVar
from urllib.parse import unquote, urljoin

import httpx2
from mcp.client.auth import utils as sdk
from mcp.shared.auth import OAuthMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from pydantic import AnyHttpUrl, BaseModel, ConfigDict, Field

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.config import ClientConfig
from collmbo_bot.oauth.http_client import OAuthHttpClient

D = TypeVar("D", bound=BaseModel)
_LINKS_FOR_PEOPLE = ("service_documentation", "op_policy_uri", "op_tos_uri")


class Record(BaseModel):
    """A value that is stored. It may hold secrets, so it never prints what it holds."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str | None, object]]:
        return []

    def packed(self) -> bytes:
        return self.model_dump_json().encode()


class Challenge(Record):
    """What a server's WWW-Authenticate header asks for."""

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


class AuthorizationServer(Record):
    metadata: OAuthMetadata
    # What tokens are asked for (RFC 8707). Empty if the operator says to send none.
    resource: str
    # The MCP server is on the internet, so none of these addresses may be private.
    public: bool


class ProtectedResource(BaseModel):
    """A server's RFC 9728 document. The SDK's model refuses a resource such as Entra ID's api://…."""

    model_config = ConfigDict(url_preserve_empty_path=True)

    # GitLab gives a list.
    resource: str | list[str]
    authorization_servers: list[AnyHttpUrl] = Field(min_length=1)
    scopes_supported: list[str] = []


def discover(
    web: OAuthHttpClient,
    url: str,
    challenge: Challenge,
    config: ClientConfig = ClientConfig(),  # noqa: B008
) -> tuple[AuthorizationServer, str | None]:
    """Find the authorization server of the MCP server at `url`, and the scope to ask it for."""
    public = web.is_public(url)
    places = sdk.build_protected_resource_metadata_discovery_urls(challenge.metadata_url, url)
    protected = _first(web, places, ProtectedResource, public=public)
    resource = _resource(url, protected, config)
    # Before 2025-06-18, a server was its own authorization server.
    named = [str(each) for each in protected.authorization_servers] if protected else [urljoin(url, "/")]
    metadata = _metadata(web, named, config, public=public)
    # Entra ID and Cognito check S256, but list no methods. It is sent whatever the list says.
    if "S256" not in (metadata.code_challenge_methods_supported or ["S256"]):
        raise SignInError(
            phrase("The sign-in server does not offer PKCE with S256, which MCP requires. Tell an admin.")
        )
    if public and metadata.authorization_endpoint.scheme != "https":
        raise SignInError(phrase("The sign-in page does not use HTTPS. Tell an admin."))
    # Never all that the authorization server knows, which is the SDK's last resort.
    listed = " ".join(protected.scopes_supported) if protected else ""
    scope = challenge.scope if challenge.step_up else " ".join(config.scopes) or challenge.scope
    return AuthorizationServer(metadata=metadata, resource=resource, public=public), scope or listed or None


def _resource(url: str, protected: ProtectedResource | None, config: ClientConfig) -> str:
    """Return what to ask tokens for. A server that could name any resource would get tokens meant for another."""
    own = resource_url_from_server_url(url)
    named = protected.resource if protected else own.partition("?")[0]
    names = [named] if isinstance(named, str) else named
    fitting = [each for each in names if each == config.resource or _covers(each, own)]
    if protected and not fitting:
        raise SignInError(
            phrase(
                "The server's sign-in is for another address than the configured one: {resource}. If that is "
                'right, an admin can set "oauth": {{"resource": …}} to it.',
                resource=visible(names[0][:200]),
            )
        )
    if config.resource is not None:
        return config.resource
    return max(fitting or names, key=len)


def _covers(resource: str, url: str) -> bool:
    try:
        return check_resource_allowed(url, str(httpx2.URL(resource)))
    except (ValueError, httpx2.InvalidURL):
        return False


def _metadata(web: OAuthHttpClient, named: list[str], config: ClientConfig, *, public: bool) -> OAuthMetadata:
    """Return the description of one of the `named` authorization servers, or of the operator's endpoints."""
    address = next((each for each in named if _is_among(each, config.issuers)), named[0])
    places = [
        place
        for issuer in (address, *config.issuers)
        for place in sdk.build_oauth_authorization_server_metadata_discovery_urls(issuer, issuer)
    ]
    given = [config.server_metadata_url] if config.server_metadata_url else places
    found = _first(web, given, OAuthMetadata, public=public)
    # A document at the operator's own address says whose it is. Any other must be of the issuer that was named.
    expected = config.issuers or [str(found.issuer) if found and config.server_metadata_url else address]
    if found and _is_among(str(found.issuer), expected) and _has_endpoints(found, config):
        return found
    if config.token_url:
        page = config.authorization_url or config.token_url
        issuer = config.issuers[0] if config.issuers else urljoin(page, "/").rstrip("/")
        return OAuthMetadata.model_validate(
            {"issuer": issuer, "authorization_endpoint": page, "token_endpoint": config.token_url}
        )
    if found is None:
        raise SignInError(
            phrase(
                "The server does not say where to sign in. Ask an admin to check its URL, or to set its key."
            )
        )
    raise SignInError(
        phrase(
            "The sign-in server goes by another name than expected: {issuer}. If that is right, an admin "
            'can set "oauth": {{"issuer": …}} to it.',
            issuer=visible(unquote(str(found.issuer))[:200]),
        )
    )


def _has_endpoints(metadata: OAuthMetadata, config: ClientConfig) -> bool:
    """Whether it has those that the operator named, if any."""
    page, token_url = str(metadata.authorization_endpoint), str(metadata.token_endpoint)
    return config.authorization_url in ("", page) and config.token_url in ("", token_url)


def _is_among(issuer: str, names: Iterable[str]) -> bool:
    # Entra ID's issuer for all tenants holds "{tenantid}", which the URL's parser escapes.
    return any(sdk.issuers_match(unquote(issuer), unquote(name)) for name in names)


def _first(web: OAuthHttpClient, urls: Iterable[str], kind: type[D], *, public: bool) -> D | None:
    """Return the first document found, less its empty fields and its links for people, which may be relative."""
    for url in dict.fromkeys(urls):
        try:
            response = web.send(sdk.create_oauth_metadata_request(url), public=public)
            if response.status_code == HTTPStatus.OK:
                fields = response.json().items()
                return kind.model_validate({k: v for k, v in fields if v and k not in _LINKS_FOR_PEOPLE})
        except (ValueError, AttributeError, RecursionError, httpx2.InvalidURL):
            continue
        if response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise SignInError(
                phrase(
                    "The sign-in server answered with HTTP {status_code}. Try again later.",
                    status_code=response.status_code,
                )
            )
    return None
