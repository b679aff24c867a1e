import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.tools.config import Remote, Stdio, load_servers

URL = "https://example.com/mcp"
SAVED = """\
// 取引用
{
  "inputs": [],
  "servers": {
    "相場": {"type": "http", "url": "https://example.com/mcp", /* paper */ },
    "files": {"command": "npx", "args": ["-y", "C:\\\\表", 8080,], "env": {"DEBUG": true}},
  },
}
"""


def load(servers=None, secrets=None, **environment):
    config = {} if servers is None else {"MCP_CONFIG": json.dumps({"mcpServers": servers})}
    return load_servers(parse_settings(config | environment), secrets or Secrets())


def one(entry, **environment):
    [config] = load({"broker": entry}, **environment)
    return config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_loads_however_it_was_saved_and_is_left_unchanged(tmp_path, encoding, newline):
    data = SAVED.replace("\n", newline).encode(encoding)
    (path := tmp_path / "mcp.json").write_bytes(data)

    assert [(config.server.name, config.endpoint) for config in load(MCP_CONFIG=str(path))] == [
        ("相場", Remote(URL)),
        ("files", Stdio("npx", ("-y", "C:\\表", "8080"), {"DEBUG": "true"})),
    ]
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    "text",
    [
        '"mcpServers": {"a": {"command": "x"}},',
        '{"editor.tabSize": 2, "mcp": {"servers": {"a": {"command": "x"}}}}',
        '// mine\n{"mcpServers": {"a": {"command": "x", "autoApprove": [], "cwd": null}}}',
    ],
)
def test_a_pasted_block_or_a_whole_settings_file_loads(text):
    assert [config.endpoint for config in load(MCP_CONFIG=text)] == [Stdio("x")]


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": URL}, "auto"),
        ({"httpUrl": URL}, "http"),
        ({"url": URL, "type": "streamableHttp"}, "http"),
        ({"url": URL, "type": "streamable-http"}, "http"),
        ({"url": URL, "transportType": "SSE"}, "sse"),
        ({"url": "https://example.com/sse/"}, "sse"),
    ],
)
def test_each_clients_way_to_name_a_transport_is_understood(entry, transport):
    assert one(entry).endpoint.transport == transport


@pytest.mark.parametrize(
    ("timeout", "seconds"), [(None, 900), (600, 600), (3000, 3000), (7200, 7200), (60_000, 60)]
)
def test_a_timeout_is_seconds_unless_it_can_only_be_milliseconds(timeout, seconds):
    assert one({"url": URL, "timeout": timeout}).timeout == seconds


def test_variables_are_filled_in_once():
    args = ["${A}", "${env:A}", "${B:-none}", "${B:-}", "${A:-none}", "${NESTED}", "$A", "${userHome}/x"]

    config = one({"command": "x", "args": args}, A='"a\\', NESTED="${A}", HOME="/h")

    assert config.endpoint.args == ('"a\\', '"a\\', "none", "", '"a\\', "${A}", "$A", "/h/x")


def test_a_child_gets_its_own_variables_and_the_basics_but_none_of_our_keys(tmp_path):
    (saved := tmp_path / "child.env").write_text("MODE=file\nLEVEL=2\n")
    entry = {"command": "x", "env": {"MODE": "analyze", "TZ": None}, "envFile": str(saved)}

    config = one(entry, PATH="/bin", TZ="UTC", SLACK_BOT_TOKEN="xoxb-1", OPENAI_API_KEY="k", AWS_PROFILE="p")

    assert config.endpoint.env == {"PATH": "/bin", "MODE": "analyze", "LEVEL": "2"}


def test_a_server_that_is_turned_off_keeps_its_index_and_needs_no_variables():
    servers = {"a": {"url": "${UNSET}", "disabled": True}, "b": {"enabled": False}, "c": {"url": URL}}

    configs = load(servers, MCP_SERVER_URL="http://localhost:8000/servers/fetch/mcp|http://me:pw@Host:81/mcp")

    assert [(c.server.name, c.index) for c in configs] == [("fetch", 0), ("host:81", 1), ("c", 4)]


@given(st.permutations(["http://h/a", "http://h/b", "http://h/servers/x/mcp", "http://i/servers/y/mcp"]))
def test_reordering_the_urls_changes_no_name_or_identity(urls):
    def servers(order):
        return {
            getattr(c.endpoint, "url", ""): c.server
            for c in load({"x": {"command": "x"}}, MCP_SERVER_URL="|".join(order))
        }

    assert servers(urls) == servers(sorted(urls))
    assert len({server.name for server in servers(urls).values()}) == 5


def test_an_identity_survives_a_new_token_but_not_a_new_address():
    old, rotated, moved = (
        one({"url": url, "headers": {"Authorization": token}}).server.identity
        for url, token in [(URL, "a"), (URL, "b"), (f"{URL}2", "a")]
    )

    assert old == rotated != moved


def test_a_server_can_name_its_idempotency_parameter():
    assert one({"url": URL, "idempotencyParameter": "client_order_id"}).key_parameter == "client_order_id"


def test_leaving_a_tool_out_beats_including_it():
    config = one({"url": URL, "includeTools": ["get_*", "buy"], "excludeTools": ["get_keys"]})

    assert [t for t in ("get_price", "get_keys", "buy", "sell") if config.offers(t)] == ["get_price", "buy"]
    assert not one({"url": URL, "includeTools": []}).offers("buy")


@pytest.mark.parametrize(
    ("patterns", "tool", "hints", "read_only"),
    [
        ("", "get_price", (None, None), False),
        ("", "get_price", (True, None), True),
        ("", "get_price", (True, True), False),
        ("broker/get_*", "get_price", (None, None), True),
        ("broker/get_*", "get_out", (None, True), False),
        ("other/*", "get_price", (None, None), False),
        ("*/get_*", "orders/get_out", (None, None), False),
    ],
)
def test_only_a_hint_or_a_pattern_makes_a_tool_read_only(patterns, tool, hints, read_only):
    assert one({"url": URL}, MCP_READ_ONLY_TOOLS=patterns).read_only(tool, *hints) is read_only


def test_secrets_are_masked_and_harmless_words_are_not():
    secrets = Secrets()
    headers = {
        "Authorization": "Bearer plain-bearer",
        "Accept": "application/json",
        "Cookie": "a=b; token=plain-cookie",
    }
    env = {
        "API_KEY": "plain-api-key",
        "DB": "postgresql://reporting:plain%40password@db/warehouse",
        "OPENAPI_MCP_HEADERS": '{"Authorization": "Bearer plain-nested"}',
        "ODD_NAME": "q7Xk29LmZp04RtVb",
        "MODE": "production",
        "AUTH": "disabled",
        "REGION": "ap-northeast-1",
        "JIRA_PROJECT_KEY": "PLATFORM",
        "SITE": "https://example.com/confluence",
        "TEAM_ID": "T01A2B3C4D5E6",
    }
    args = ["awslabs.aws-documentation-mcp-server", "--token", "plain-argument", "--root=/srv/documents"]
    servers = {"a": {"url": f"{URL}?apikey=plain-query&view=everything", "headers": headers}}
    servers["b"] = {"command": "uvx", "args": args, "env": env}

    configs = load(servers, secrets, MCP_SERVER_URL="https://example.com/u/avmcp_plain/mcp")

    hidden = ["plain-bearer", "plain-api-key", "plain@password", "plain-nested", "q7Xk29LmZp04RtVb"]
    hidden += [
        "plain-cookie",
        "plain-argument",
        "plain-query",
        "avmcp_plain",
        "https://example.com/u/avmcp_plain/mcp",
    ]
    assert {secrets.mask(value) for value in hidden} == {"[secret]"}
    kept = " ".join([*list(env.values())[4:], args[0], args[3], URL, "application/json reporting everything"])
    assert secrets.mask(kept) == kept
    assert "plain" not in repr(configs)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ('"hunter2"', "must be an object"),
        ("{}", 'either "url" or "command"'),
        ('{"url": "https://h/hunter2", "command": "x"}', "only one"),
        ('{"url": "h/hunter2"}', '"url" must be a URL'),
        ('{"httpUrl": "http://h:hunter2/"}', '"httpUrl" must be a URL'),
        ('{"command": "C:\\new\\tools"}', "each backslash twice"),
        ('{"url": "https://h/mcp", "events": "hunter2"}', '"events" must be a URL'),
        ('{"url": "https://h/mcp", "events": "https://other/hunter2"}', "the same credentials"),
        ('{"type": "stdio"}', '"command" is missing'),
        ('{"type": "ws", "url": "ws://h"}', '"type" must be'),
        ('{"command": "x", "args": "hunter2"}', '"args" must be a list'),
        ('{"command": "x", "env": {"K": ["hunter2"]}}', '"env.K" must be'),
        ('{"command": "x", "env": {"K": "hunter2", "K": ""}}', '"K" is there twice'),
        ('{"command": "x", "timeout": "hunter2"}', '"timeout" must be a valid number'),
        ('{"command": "x", "timeout": true}', '"timeout" must be a valid number'),
        ('{"command": "x", "exclude_tools": []}', 'Did you mean "excludeTools"'),
        ('{"command": "x", "excludeTools": [], "disabledTools": ["buy"]}', "mean the same"),
        ('{"command": "x", "envFile": "/no/such/file"}', '"envFile": cannot read'),
        ('{"command": "${NOPE}"}', "NOPE}, which is not set"),
        ('{"command": "x", "env": {"K": "${input:key}"}}', "set MY_VARIABLE in .env"),
        ('{"url": "http://h", "headers": {"K": "hunter2\\nX: 1"}}', '"headers" holds a line break'),
        ('{"command": "x"}, "broker": {"command": "y"}', "used twice"),
    ],
)
def test_an_error_is_one_line_that_names_the_server_and_quotes_no_value(entry, advice):
    with pytest.raises(SetupError, match=advice) as error:
        load(MCP_CONFIG=f'{{"mcpServers": {{"broker": {entry}}}}}')

    assert str(error.value).startswith('MCP_CONFIG: server "broker": ')
    assert "hunter2" not in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("environment", "advice"),
    [
        ({"MCP_CONFIG": '{"mcpServers": {\n"a": hunter2}}'}, "not valid JSON at line 2"),
        ({"MCP_CONFIG": '{"mcpServers": {"a": {"command": "C:\\Users"}}}'}, "lone backslash"),
        ({"MCP_CONFIG": '{"a":' * 5000}, "not valid JSON"),
        ({"MCP_CONFIG": '{"mcpservers": {}}'}, "found no servers"),
        ({"MCP_CONFIG": "{" + "a: 1," * 50_000 + "}"}, "over 200,000 characters"),
        ({"MCP_CONFIG": "missing.json"}, "cannot read the file"),
        ({"MCP_SERVER_URL": f"{URL}|http://"}, "entry 2 must be a URL"),
        ({"MCP_SERVER_URL": f"{URL}|{URL}"}, "entries 1 and 2 are the same"),
        ({"MCP_CONFIG": '{"servers": {}, "servers": {}}'}, '"servers" is there twice'),
        ({"MCP_CONFIG": '{"servers": {"collmbo": {"command": "x"}}}'}, "name can't be used"),
        ({"MCP_READ_ONLY_TOOLS": "get_*"}, "server/tool"),
    ],
)
def test_a_wrong_setting_says_how_to_mend_it(environment, advice):
    with pytest.raises(SetupError, match=advice):
        load(**environment)


def test_a_key_that_has_no_effect_is_named_in_the_log(caplog):
    one({"url": URL, "login": {"password": "hunter2"}, "autoApprove": ["buy"]})

    assert caplog.messages == [
        'MCP_CONFIG: server "broker": the key "login" has no effect here.',
        'MCP_CONFIG: server "broker": "autoApprove" has no effect here. To skip approval, use a policy.',
    ]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.just(URL),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
KEYS = st.sampled_from(["url", "command", "args", "env", "headers", "type", "timeout", "cwd", "disabled"])


@given(st.dictionaries(KEYS, ANY_JSON, max_size=3))
def test_any_entry_loads_or_gets_one_line(entry):
    try:
        said = [config.server.name for config in load({"broker": entry})] or ["broker"]
    except SetupError as error:
        said = str(error).splitlines()

    assert len(said) == 1
    assert "broker" in said[0]


def test_an_invisible_difference_keeps_no_rule_or_exclusion_from_matching():
    [config] = load({"カ\u3099ス": {"url": URL, "excludeTools": [" buy\u00a0"]}})

    assert (config.server.name, config.offers("buy")) == ("\u30acス", False)


def test_an_empty_file_says_what_to_write(tmp_path):
    (path := tmp_path / "mcp.json").write_text("\n")

    with pytest.raises(SetupError, match="found no servers"):
        load(MCP_CONFIG=str(path))
