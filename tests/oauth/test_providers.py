"""The recipes of docs/sign-in.md, each against a stand-in with its provider's habits."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.clock import SYSTEM_CLOCK
from tests.fakes.clock import ShiftedClock
from tests.fakes.hosted import providers
from tests.fakes.hosted.authorization import Refused
from tests.fakes.hosted.providers import ProtectedServer
from tests.harness.toolbox import eventually
from tests.manual.pages import fenced

PUBLIC_URL = "https://bot.example"
CALLBACK = f"{PUBLIC_URL}/oauth/callback"


@pytest.fixture
def follow(start):
    """Starts a bot with a recipe, moved to the stand-in. None among the `changes` to "oauth" removes a key."""

    def follow(title, server, application=None, **changes):
        (text,) = fenced("docs/sign-in.md", "json", title)
        text = re.sub(
            r"https://(login.microsoftonline|auth.atlassian|mcp.slack).com", server.auth.origin, text
        )
        text = text.replace("https://HOST/mcp", server.url)
        (entry,) = json.loads(text)["mcpServers"].values()
        oauth = {key: value for key, value in (entry.pop("oauth", {}) | changes).items() if value is not None}
        entry |= {"url": server.url} | ({"oauth": oauth} if oauth else {})
        given = application or server.auth.add_application(CALLBACK)
        variables = dict(zip(re.findall(r"\$\{(\w+)", text), given, strict=False))
        return start({"server": entry}, PUBLIC_URL=PUBLIC_URL, **variables)

    return follow


def sign_in(bot, server):
    """Through the bot's own page."""
    link = bot.begin("alice")
    _, code = bot.accounts.arrive(urlsplit(server.auth.consent(link.url, "alice")).query)
    bot.accounts.finish("alice", code)


def looks(bot, tool="look-0"):
    return bot.call("alice", tool).text == "You sent [secret]"


@pytest.mark.parametrize(
    ("title", "provider"),
    [
        ("Microsoft Entra ID", providers.Entra),
        ("Amazon Cognito", providers.Cognito),
        ("Google", providers.Google),
        ("Atlassian", providers.Atlassian),
        ("Atlassian", providers.AtlassianWithPath),
        ("Notion", providers.Notion),
        ("GitHub", providers.GitHub),
        ("Slack", providers.Slack),
        ("Slack", providers.SlackUnderItsOtherName),
    ],
)
def test_a_sign_in_outlasts_its_tokens_and_so_does_the_next(follow, title, provider):
    with ProtectedServer(provider) as server:
        bot = follow(title, server)
        for _ in range(2):
            sign_in(bot, server)
            assert looks(bot)
            for _ in range(2):
                server.auth.expire("alice")
                assert looks(bot)
            bot.accounts.disconnect("alice", bot.identity)

        assert (server.auth.rejections, server.auth.refreshes) == ([], 4)


@pytest.mark.parametrize(
    "issuer", [None, "https://elsewhere.example", ["https://a.example", "https://b.example"]]
)
def test_another_issuer_is_refused_and_named_unless_the_operator_expects_that_very_one(follow, issuer):
    with ProtectedServer(providers.Atlassian) as server:
        bot = follow("Atlassian", server, issuer=issuer)
        with pytest.raises(SignInError, match=f'expected: {server.auth.origin}. .*"issuer"'):
            bot.begin("alice")


def test_another_resource_is_refused_unless_the_operator_names_that_very_one(follow):
    with ProtectedServer(providers.Cognito) as server:
        server.auth.resource = server.auth.protected["resource"] = "api://orders"
        for resource in (None, False, "api://other"):
            with pytest.raises(SignInError, match="another address than the configured one: api://orders"):
                follow("Amazon Cognito", server, resource=resource).begin("alice")

        sign_in(bot := follow("Amazon Cognito", server, resource="api://orders", scopes=["openid"]), server)
        assert looks(bot)


def test_cognitos_scopes_under_a_short_name_work_only_without_a_resource(follow):
    scopes = ["openid", "RESOURCE_SERVER/read"]
    with ProtectedServer(providers.Cognito) as server:
        with pytest.raises(Refused, match="must be assigned to the requested resource"):
            sign_in(follow("Amazon Cognito", server, scopes=scopes), server)

        sign_in(bot := follow("Amazon Cognito", server, scopes=scopes, resource=False), server)
        assert looks(bot)


def test_a_list_of_resources_is_read_and_checked_like_one(follow):
    with ProtectedServer(providers.Cognito) as server:
        server.auth.protected["resource"] = ["api://other"]
        with pytest.raises(SignInError, match="another address than the configured one: api://other"):
            follow("Amazon Cognito", server).begin("alice")

        server.auth.protected["resource"] = ["api://other", server.auth.origin, server.url]
        sign_in(bot := follow("Amazon Cognito", server), server)

        assert (looks(bot), server.auth.query["resource"]) == (True, server.url)


def test_odd_fields_that_the_bot_does_not_use_stop_no_sign_in(follow):
    class Odd(providers.Notion):
        def _register(self, given):
            answer = super()._register(given)
            fields = answer if isinstance(answer, dict) else json.loads(answer.body)
            return fields | {"scope": ["read"], "logo_uri": "/logo.png", "client_id_issued_at": "2026-01-01"}

    with ProtectedServer(Odd) as server:
        server.auth.metadata["service_documentation"] = "/docs"
        sign_in(bot := follow("Notion", server), server)

        assert looks(bot)


@pytest.mark.parametrize("key", ["issuer", "authServerMetadataUrl", "tokenUrl"])
def test_the_operator_can_say_where_to_sign_in_if_the_server_does_not(follow, key):
    with ProtectedServer(providers.Cognito) as server:
        auth = server.auth
        auth.protected.clear()
        changes = {
            "issuer": {key: auth.metadata["issuer"]},
            "authServerMetadataUrl": {key: auth.origin + auth.document},
            "tokenUrl": {
                key: auth.metadata["token_endpoint"],
                "authorizationUrl": auth.metadata["authorization_endpoint"],
            },
        }
        sign_in(bot := follow("Amazon Cognito", server, **changes[key]), server)

        assert looks(bot)


def test_slacks_search_is_neither_offered_nor_asked_for_and_its_outage_ends_no_sign_in(follow):
    tools = ("slack_read_thread", "slack_search_public", "slack_search_public_and_private")
    with ProtectedServer(providers.Slack, tools) as server:
        sign_in(bot := follow("Slack", server), server)
        assert {name for name in bot.offered("alice") if "slack" in name} == {"slack_read_thread-0"}
        assert "search" not in server.auth.query["scope"]

        server.auth.expire("alice")
        server.auth.outage = 200
        assert not bot.call("alice", "slack_read_thread-0").sign_in
        server.auth.outage = None
        assert looks(bot, "slack_read_thread-0")


def test_a_new_client_secret_signs_nobody_out(follow):
    with ProtectedServer(providers.Entra) as server:
        client_id, _ = application = server.auth.add_application(CALLBACK)
        sign_in(follow("Microsoft Entra ID", server, application), server)
        server.auth.secrets[client_id] = "the-next-secret"
        server.auth.expire("alice")

        assert looks(follow("Microsoft Entra ID", server, (client_id, "the-next-secret")))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_that_takes_only_loopback_works_though_the_bot_has_a_public_url(start, host):
    with ProtectedServer(providers.Vercel) as server:
        server.auth.hosts = [host]
        bot = start({"vercel": {"url": server.url}}, PUBLIC_URL=PUBLIC_URL)
        for person in ("alice", "bob"):
            link = bot.begin(person)
            address = server.auth.consent(link.url, person)
            assert (link.proof, urlsplit(address).hostname) == ("address", host)
            bot.accounts.finish(person, address)

        assert looks(bot)
        assert len(server.auth.clients) == 1


def test_a_server_that_registers_no_scopes_is_asked_for_them_in_the_link(start):
    with ProtectedServer(providers.Keycloak) as server:
        start({"keycloak": {"url": server.url}}).sign_in("alice", server.auth)

        assert [each.scopes for each in server.auth.consents] == [["read"]]


def test_a_snippets_callback_port_gives_the_redirect_uri_that_its_client_is_registered_with(follow):
    with ProtectedServer(providers.Slack) as server:
        application = server.auth.add_application("http://localhost:3118/callback")
        bot = follow("Slack", server, application, callbackPort=3118)
        link = bot.begin("alice")
        bot.accounts.finish("alice", server.auth.consent(link.url, "alice"))

        assert (link.proof, looks(bot)) == ("address", True)


def test_a_providers_description_is_quoted_at_each_step_without_our_secret(follow):
    with ProtectedServer(providers.Vercel) as server:
        server.auth.hosts = []
        with pytest.raises(SignInError, match='invalid_redirect_uri: "These redirect URIs are not approved'):
            follow("Notion", server).begin("alice")

    with ProtectedServer(providers.Cognito) as server:
        bot = follow("Amazon Cognito", server, (server.auth.add_application(CALLBACK)[0], "a-wrong-secret"))
        with pytest.raises(SignInError, match=r'invalid_client: "The secret \[secret\] is wrong'):
            sign_in(bot, server)

        state = dict(parse_qsl(urlsplit(bot.begin("alice").url).query))["state"]
        with pytest.raises(SignInError, match="invalid_scope: \"No 'phone' here"):
            bot.accounts.arrive(f"state={state}&error=invalid_scope&error_description=No+%22phone%22%0Ahere.")


def test_a_shared_server_gets_one_token_for_everyone_and_a_new_one_when_it_is_refused(follow):
    with ProtectedServer(providers.Cognito) as server:
        bot = follow("One account for everyone", server)
        assert [bot.call(who, "look-0").text for who in ("alice", None)] == ["You sent [secret]"] * 2
        (first,) = server.auth.consents

        server.auth.expire(first.user)

        assert looks(bot)
        assert (len(server.auth.consents), server.auth.rejections, bot.accounts.of("alice")) == (2, [], [])


def test_a_shared_token_is_renewed_before_it_ends(follow, monkeypatch):
    with ProtectedServer(providers.Entra) as server:
        bot = follow("Microsoft Entra ID", server, grantType="client_credentials", params=None)
        monkeypatch.setattr(SYSTEM_CLOCK, "now", ShiftedClock(3590).now)

        assert looks(bot)
        assert [each.access == server.last_token for each in server.auth.consents] == [False, True]


def test_a_shared_servers_wrong_secret_is_the_reason_shown_and_is_not_tried_over_and_over(follow):
    with ProtectedServer(providers.Cognito) as server:
        bot = follow("One account for everyone", server, (server.auth.add_application()[0], "a-wrong-secret"))
        eventually(lambda: server.refusals > 5)

        (status,) = bot.toolbox.statuses(0)
        assert (status.state, server.auth.rejections) == ("down", ["invalid_client"])
        assert 'invalid_client: "The secret [secret] is wrong' in status.reason
