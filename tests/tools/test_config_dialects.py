"""Entries in the forms that other clients' documentation gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.oauth.config import ClientConfig
from collmbo_bot.settings import SetupError
from collmbo_bot.tools.config import Remote, Stdio
from tests.tools.test_config import ANY_JSON, URL, load, one

BEARER = {"Authorization": "Bearer t0ken"}
CODEX = f"""
model = "any"
[mcp_servers.docs]
url = "{URL}"
bearer_token_env_var = "TOKEN"
http_headers = {{ X-Region = "eu" }}
env_http_headers = {{ X-Team = "TEAM", X-Unset = "UNSET" }}
tool_timeout_sec = 45
startup_timeout_sec = 20
disabled_tools = ["drop"]

[mcp_servers.files]
command = "npx"
env_vars = ["TEAM"]
[mcp_servers.files.env]
MODE = "quiet"
"""


def bridge(*args, **rest):
    return {"command": "npx", "args": ["-y", "mcp-remote@latest", URL, *args], **rest}


@pytest.mark.parametrize(
    ("entry", "endpoint"),
    [
        (
            {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:TOKEN}"}},
            Remote(URL, BEARER, "auto"),
        ),
        ({"httpUrl": URL, "headers": {"Authorization": "Bearer $TOKEN"}}, Remote(URL, BEARER)),
        ({"httpUrl": URL, "headers": {"Authorization": "Bearer ${input:api-key}"}}, Remote(URL, BEARER)),
        ({"transport": {"type": "streamable-http", "url": URL}}, Remote(URL)),
        (
            bridge("--header", "Authorization:${AUTH}", env={"AUTH": "Bearer ${TOKEN}"}),
            Remote(URL, BEARER, "auto"),
        ),
        (bridge("--transport", "sse-only", type="stdio"), Remote(URL, {}, "sse")),
        ({"command": f"npx -y mcp-remote {URL}"}, Remote(URL, {}, "auto")),
        (
            {"command": "docker", "args": ["run", "mcp-remote", URL]},
            Stdio("docker", ("run", "mcp-remote", URL)),
        ),
        (
            {"type": "local", "command": ["bun", "x"], "environment": {"A": "b"}},
            Stdio("bun", ("x",), {"A": "b"}),
        ),
        (
            {"command": "x", "env": {"A": "$TOKEN", "B": "a$TOKEN"}},
            Stdio("x", (), {"A": "t0ken", "B": "a$TOKEN"}),
        ),
        ({"url": URL, "requestInit": {"headers": BEARER}}, Remote(URL, BEARER, "auto")),
        ({"command": {"path": "x", "args": ["-y"], "env": {"A": "b"}}}, Stdio("x", ("-y",), {"A": "b"})),
        ({"command": "/My Tools/x"}, Stdio("/My Tools/x")),
    ],
)
def test_a_server_is_reached_as_its_snippet_means(entry, endpoint):
    assert one(entry, TOKEN="t0ken", INPUT_API_KEY="t0ken").endpoint == endpoint


@pytest.mark.parametrize(
    ("entry", "sign_in"),
    [
        ({"oauth": {"enabled": True}}, {}),
        ({"auth": "oauth"}, {}),
        ({"OAuthScopes": ["read"]}, {"scopes": ("read",)}),
        (
            {"oauth": {"clientId": "a", "callbackPort": 3118}},
            {"client_id": "a", "redirect_uri": "http://localhost:3118/callback"},
        ),
        ({"auth": {"CLIENT_ID": "a", "scopes": ["${SCOPE}"]}}, {"client_id": "a", "scopes": ("read",)}),
        ({"scopes": ["read"], "oauth_resource": "api://a"}, {"scopes": ("read",), "resource": "api://a"}),
        (
            {"oauth": {"audiences": ["a"], "redirectUri": "https://other.example/"}},
            {"parameters": {"audience": "a"}},
        ),
    ],
)
def test_people_sign_in_as_a_snippet_means(entry, sign_in):
    loaded = one({"url": URL} | entry, SCOPE="read").sign_in

    assert (loaded.declared, loaded.oauth) == (True, ClientConfig(**sign_in))


def test_oauth_that_is_not_enabled_is_off():
    assert one({"url": URL, "oauth": {"enabled": False}, "headers": BEARER}).sign_in is None


def test_mcp_remotes_options_are_kept_and_the_rest_is_named(caplog):
    client = ("--static-oauth-client-info", '{"client_id": "${ID}"}')
    config = one(
        bridge("9696", *client, "--disable-resource-parameter", "--ignore-tool", "drop*", "--debug"), ID="a"
    )

    redirect_uri = "http://localhost:9696/oauth/callback"
    assert config.sign_in.oauth == ClientConfig("a", resource="", redirect_uri=redirect_uri)
    assert not config.offers("drop_table")
    assert caplog.messages[0].endswith("connects to its URL itself. These have no effect: --debug.")


def test_codexs_toml_loads(tmp_path, caplog):
    (path := tmp_path / "config.toml").write_text(CODEX, newline="\r\n")

    docs, files = load(MCP_CONFIG=str(path), TOKEN="t0ken", TEAM="core")

    assert docs.endpoint == Remote(URL, BEARER | {"X-Region": "eu", "X-Team": "core"}, "auto")
    assert (docs.timeout, docs.offers("drop")) == (45, False)
    assert files.endpoint == Stdio("npx", (), {"TEAM": "core", "MODE": "quiet"})
    assert caplog.messages == ['MCP_CONFIG: server "docs": the key "startup_timeout_sec" has no effect here.']


@pytest.mark.parametrize(
    "text",
    [
        '{"$schema": "x", "mcp": {"a": {"type": "local", "command": ["x"], "enabled": true}}}',
        '{"context_servers": {"a": {"source": "custom", "command": "x"}}}',
        '{"a": {"command": "x"}}',
        '"a": {"command": "x"}',
    ],
)
def test_the_servers_are_found_wherever_a_client_keeps_them(text):
    assert [(c.server.name, c.endpoint) for c in load(MCP_CONFIG=text)] == [("a", Stdio("x"))]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"oauth": {"tokenParamName": "hunter2"}}, '"oauth.tokenParamName" has no effect'),
        ({"oauth": {"redirectUri": "https://other.example/hunter2"}}, '"oauth.redirectUri" has no effect'),
        ({"authProviderType": "google_credentials"}, '"authProviderType" has no effect'),
        ({"auth": {"type": "bearer", "token": "hunter2"}}, '"auth" has no effect'),
        ({"headers": {"X-Key": "$UNSET"}}, "not set, so it is passed on as written"),
        ({"trust": True}, "use a policy"),
    ],
)
def test_what_is_ignored_is_said_without_its_value(caplog, entry, said):
    one({"url": URL} | entry)

    assert said in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("oauth", "advice"),
    [
        ({"params": {"code_challenge_method": "plain"}}, "which the bot sets itself"),
        ({"grantType": "password"}, "\"oauth.grantType\" must be 'authorization_code' or"),
        ({"grantType": "client_credentials", "clientId": "a"}, "needs .*clientSecret"),
        ({"grantType": "client_credentials", "clientId": "${user:ID}", "clientSecret": "b"}, "neither"),
        ({"tokenUrl": URL}, "give both"),
        ({"issuer": "example.com"}, '"oauth.issuer" must be a URL'),
        ({"isuer": URL}, 'Did you mean "issuer"'),
        ({"clientId": "${input:secret-key}"}, "Set INPUT_SECRET_KEY"),
    ],
)
def test_a_wrong_way_to_sign_in_stops_the_start_with_advice(oauth, advice):
    with pytest.raises(SetupError, match=advice):
        one({"url": URL, "oauth": oauth}, SECRET_KEY="k" * 32)


KEYS = ["url", "command", "args", "env", "headers", "transport", "auth", "oauth", "scopes", "excludeTools"]
KEYS += ["environment", "bearer_token_env_var", "env_http_headers", "env_vars"]


@given(
    st.sampled_from([{}, bridge("--ignore-tool", "x")]),
    st.dictionaries(st.sampled_from(KEYS), ANY_JSON, max_size=3),
)
def test_any_such_entry_loads_or_gets_an_error_that_names_it(base, entry):
    try:
        said = one(base | entry).server.name
    except SetupError as error:
        said = str(error)

    assert "broker" in said


def test_a_key_that_is_given_twice_with_the_same_value_is_no_mistake():
    [config] = load(MCP_CONFIG='{"a": {"command": "x", "disabled": false, "disabled": false}}')

    assert config.endpoint == Stdio("x")
