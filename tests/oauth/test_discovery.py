"""Names resolve through a table and requests end in a function, so nothing here opens a connection."""

import httpx2
import pytest

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.oauth.client import Client, Tokens
from collmbo_bot.oauth.discovery import Challenge, discover
from collmbo_bot.oauth.web import Web

URL = "https://mcp.example/mcp"
# Any address that counts as public.
PUBLIC = "93.184.216.34"


class Internet:
    def __init__(self, inside, issuer="https://auth.example", **metadata):
        self.inside, self.issuer, self.metadata, self.requests = inside, issuer, metadata, []
        self.web = Web(self.resolve, httpx2.MockTransport(self.answer))

    def resolve(self, host):
        return self.inside if host == "inside.example" else [PUBLIC]

    def answer(self, request):
        self.requests.append(request)
        if "moved" in request.url.path:
            return httpx2.Response(302, headers={"location": "https://inside.example/"})
        if "protected-resource" in request.url.path:
            return httpx2.Response(200, json={"resource": URL, "authorization_servers": [self.issuer]})
        endpoints = {f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token")}
        document = {"issuer": self.issuer, "code_challenge_methods_supported": ["S256"]} | endpoints
        return httpx2.Response(200, json=document | self.metadata)

    @property
    def reached(self):
        return {request.url.host for request in self.requests}


@pytest.mark.parametrize(
    "inside", [["127.0.0.1"], ["::1"], ["::ffff:127.0.0.1"], ["64:ff9b::7f00:1"], [PUBLIC, "127.0.0.1"]]
)
def test_discovery_never_follows_a_public_server_to_a_private_address(inside):
    for internet, challenge in [
        (Internet(inside), Challenge(metadata_url="https://inside.example/document")),
        (Internet(inside, issuer="https://inside.example"), Challenge()),
    ]:
        with pytest.raises(SignInError, match="private address"):
            discover(internet.web, URL, challenge)
        assert internet.reached <= {PUBLIC}


def test_nor_do_registration_refresh_and_revocation():
    kinds = ("token", "registration", "revocation")
    internet = Internet(["127.0.0.1"], **{f"{kind}_endpoint": "https://inside.example/" for kind in kinds})
    authority, _ = discover(internet.web, URL, Challenge())
    client, tokens = Client.given(authority, "id"), Tokens(access="a", refresh="r")
    with pytest.raises(SignInError, match="private address"):
        Client.registered(internet.web, authority, "https://bot.example/", None)
    with pytest.raises(SignInError, match="private address"):
        client.refresh(internet.web, tokens)
    assert not client.revoke(internet.web, tokens)
    assert internet.reached == {PUBLIC}


def test_a_request_goes_to_the_address_that_was_checked_and_follows_no_redirect():
    internet = Internet(["127.0.0.1"])
    discover(internet.web, URL, Challenge(metadata_url="https://mcp.example/moved"))
    last = internet.requests[-1]
    assert internet.reached == {PUBLIC}
    assert (last.headers["host"], last.extensions["sni_hostname"]) == ("auth.example", "auth.example")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"issuer": "http://auth.example"}, "without HTTPS"),
        ({"authorization_endpoint": "http://auth.example/"}, "does not use HTTPS"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "where to sign in"),
        ({"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({"padding": "x" * 1_000_001}, "too long"),
    ],
)
def test_an_unsafe_sign_in_server_is_refused_with_the_reason(changes, said):
    with pytest.raises(SignInError, match=said):
        discover(Internet([], **changes).web, URL, Challenge())
