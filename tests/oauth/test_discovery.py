"""Names resolve through a table and requests end in a function, so nothing here opens a connection."""

from base64 import b64encode
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl

import httpx2
import pytest

from collmbo_bot.core.accounts import SignInError, SignInNeeded
from collmbo_bot.oauth.client import Client, Tokens
from collmbo_bot.oauth.discovery import Challenge, discover
from collmbo_bot.oauth.http_client import OAuthHttpClient

URL = "https://mcp.example/mcp"
# Any address that counts as public.
PUBLIC = "93.184.216.34"


class Internet:
    status = 200

    def __init__(self, inside, issuer="https://auth.example", **metadata):
        self.inside, self.issuer, self.metadata, self.requests = inside, issuer, metadata, []
        self.web = OAuthHttpClient(self.resolve, httpx2.MockTransport(self.answer))

    def resolve(self, host):
        return self.inside if host == "inside.example" else [PUBLIC]

    def answer(self, request):
        self.requests.append(request)
        if "moved" in request.url.path:
            return httpx2.Response(302, headers={"location": "https://inside.example/"})
        if "protected-resource" in request.url.path:
            return httpx2.Response(
                self.status, json={"resource": URL, "authorization_servers": [self.issuer]}
            )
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


def test_a_document_about_another_server_or_issuer_is_refused():
    with pytest.raises(SignInError, match="another address"):
        discover(Internet([]).web, "https://other.example/mcp", Challenge())
    internet = Internet([])
    internet.metadata["issuer"] = "https://other.example"
    with pytest.raises(SignInError, match="another name"):
        discover(internet.web, URL, Challenge())


def test_an_outage_is_not_taken_for_a_server_without_a_document():
    internet = Internet([])
    internet.status = 503
    with pytest.raises(SignInError, match="HTTP 503"):
        discover(internet.web, URL, Challenge())


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        ({}, "registered beforehand"),
        ({"registration_endpoint": "https://auth.example/new"}, "would not register"),
    ],
)
def test_a_server_that_registers_no_client_says_what_to_do(metadata, said):
    internet = Internet([], **metadata)
    authority, _ = discover(internet.web, URL, Challenge())
    with pytest.raises(SignInError, match=said):
        Client.registered(internet.web, authority, "https://bot.example/", None)


@pytest.mark.parametrize(
    ("method", "header", "field"),
    [
        ("client_secret_basic", f"Basic {b64encode(b'id:a%3Ab').decode()}", None),
        ("client_secret_post", None, "a:b"),
    ],
)
def test_a_clients_secret_goes_in_the_one_way_that_the_server_takes(method, header, field):
    offered = {"token_endpoint_auth_methods_supported": [method], "access_token": "new"}
    internet = Internet([], **offered)
    authority, _ = discover(internet.web, URL, Challenge())

    tokens = Client.given(authority, "id", "a:b").refresh(internet.web, Tokens(access="a", refresh="r"))

    sent = internet.requests[-1]
    form = dict(parse_qsl(sent.content.decode()))
    assert (sent.headers.get("authorization"), form.get("client_secret")) == (header, field)
    assert (tokens.access, tokens.refresh) == ("new", "r")


def test_a_request_that_may_have_arrived_is_not_sent_to_the_hosts_next_address():
    tried = []

    def fail(request):
        tried.append(request.url.host)
        raise httpx2.ConnectError("") if len(tried) == 1 else httpx2.ReadTimeout("")

    web = OAuthHttpClient(lambda _: ["127.0.0.1", "127.0.0.2", "127.0.0.3"], httpx2.MockTransport(fail))
    with pytest.raises(SignInError, match="cannot be reached"):
        web.send(httpx2.Request("POST", "https://auth.example/token"), public=False)
    assert tried == ["127.0.0.1", "127.0.0.2"]


@pytest.mark.parametrize(
    ("status", "body", "kind", "said"),
    [
        (200, {"access_token": "a\r\nX: 1"}, SignInError, "(HTTP 200)"),
        (400, {"error": "temporarily_unavailable"}, SignInError, "(temporarily_unavailable)"),
        (403, {}, SignInError, "(HTTP 403)"),
        (200, {"error": "invalid_grant"}, SignInNeeded, "(invalid_grant)"),
        (400, {"error": "Call 555 to go on"}, SignInNeeded, "(HTTP 400)"),
    ],
)
def test_only_a_refusal_ends_a_sign_in_and_no_free_text_of_it_is_repeated(status, body, kind, said):
    internet = Internet([])
    client = Client.given(discover(internet.web, URL, Challenge())[0], "id")
    web = OAuthHttpClient(
        internet.resolve, httpx2.MockTransport(lambda _: httpx2.Response(status, json=body))
    )

    with pytest.raises(SignInError) as raised:
        client.refresh(web, Tokens(access="a", refresh="r"))

    assert (raised.type, said in str(raised.value)) == (kind, True)


def test_not_even_a_private_server_leads_to_a_link_local_address():
    internet = Internet(["fe80::1"])
    with pytest.raises(SignInError, match="private address"):
        internet.web.send(httpx2.Request("GET", "https://inside.example/"), public=False)
    assert internet.requests == []


def test_an_answer_that_trickles_meets_a_time_limit(monkeypatch):
    monkeypatch.setattr(
        "collmbo_bot.oauth.http_client.time", SimpleNamespace(monotonic=count(step=60).__next__)
    )
    with pytest.raises(SignInError, match="too slow"):
        discover(Internet([]).web, URL, Challenge())
