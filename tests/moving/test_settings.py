import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.app import App
from collmbo_bot.commands import chat
from collmbo_bot.engine.prompt_builder import filled
from collmbo_bot.settings import SetupError, parse_settings
from tests.fakes.hosted.algovesta.oauth import OAuthAlgoVesta
from tests.harness.sign_ins import caller
from tests.moving.page import FILES, PAGE

YML = FILES["config/mcp.yml"]
TOKEN = "tickets-token-1"


@pytest.fixture
def with_yml(tmp_path):
    def with_yml(text, **variables):
        (tmp_path / "mcp.yml").write_text(text)
        return App(parse_settings({"TICKETS_TOKEN": TOKEN} | variables, mcp_yml=tmp_path / "mcp.yml"))

    return with_yml


def config_warnings(**variables):
    return list(App(parse_settings(variables, dotenv_names=variables)).config_warnings())


def test_the_servers_of_mcp_yml_follow_those_of_mcp_config(with_yml):
    app = with_yml(
        YML, MCP_CONFIG='{"mcpServers": {"a": {"command": "a"}}}', MCP_READ_ONLY_TOOLS="Public?Docs/*"
    )
    _, docs, tickets, wiki = app.servers

    assert [(c.index, c.server.name) for c in app.servers] == list(
        enumerate(["a", "Public Docs", "Tickets", "Wiki"])
    )
    assert docs.read_only("search", None, None)
    assert (docs.sign_in, tickets.sign_in) == (None, None)
    assert tickets.endpoint.headers == {"Authorization": f"Bearer {TOKEN}"}
    assert app.secrets.mask(TOKEN) == "[secret]"
    assert (wiki.sign_in.declared, wiki.sign_in.private, wiki.sign_in.oauth.scopes) == (True, True, ("read",))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("TICKETS_TOKEN", "OTHER", '"Tickets": "token_env" names OTHER'),
        ("TICKETS_TOKEN", "ghp_pasted", '"Tickets": "token_env" must name'),
        ("auth_type: none", "auth_type: basic", '"Public Docs": "auth_type"'),
        ("https://wiki", "wiki", '"Wiki": "url"'),
        ("scopes:", "scope:", '"Wiki": unknown key "scope"'),
        ("[read]", "[{a: b}]", '"Wiki": "scopes"'),
        ("name: Wiki", "name: Tickets", '"Tickets": "name" is used twice'),
        ("- name: Wiki", "  name: Wiki", 'line 9: "name" is there twice'),
        ("name: Wiki", "name: collmbo", '"name" is reserved'),
        ("name: Wiki", "name: ''", 'server 3: "name" is missing'),
        ("wiki.example.com/mcp", "wiki.example.com/${KEY}", '"Wiki": "url" takes no'),
        (YML, "servers: 3", 'write "servers:"'),
        ("servers:", "server:", 'Did you mean "servers"'),
        ("    url", "\turl", "line 3"),
    ],
)
def test_a_mistake_in_mcp_yml_names_its_server_and_key(with_yml, old, new, words):
    with pytest.raises(SetupError, match=rf"\Aconfig/mcp.yml: .*{words}.*\Z"):
        len(with_yml(YML.replace(old, new)).servers)


def test_a_user_federation_server_serves_only_someone_who_has_signed_in(with_yml, tmp_path):
    with OAuthAlgoVesta() as server:
        text = f"servers: [{{name: Wiki, url: '{server.url}', auth_type: user_federation, scopes: [read]}}]"
        with with_yml(text, DATABASE_URL=f"sqlite:///{tmp_path}/bot.db", SECRET_KEY="k" * 32) as app:
            link = app.accounts.begin("U1", app.servers[0].server.identity, {})
            app.accounts.finish("U1", server.auth.consent(link.url, "U1"))
            own, other = (
                app.toolbox.catalogue(each).find("get_portfolio_context-0") for each in ("U1", "U2")
            )

            assert (own.private, other) == (True, None)
            assert app.toolbox.send(own, {}, caller("U1")).outcome == "ok"
            assert [consent.scopes for consent in server.auth.consents] == [["read"]]


def test_each_agentcore_key_is_named(with_yml):
    keys = ["workload_name", "agentcore_region", "auth_session_duration_minutes", "oauth_callback_url"]
    app = with_yml("".join(f"{key}: 1\n" for key in keys) + YML + "    agentcore_provider: wiki\n")

    assert re.findall(r'"(\w+)" has no effect', " ".join(app.config_warnings())) == [
        *keys,
        "agentcore_provider",
    ]


def test_no_server_can_share_the_name_of_the_local_tools(with_yml):
    with pytest.raises(SetupError, match="'Local' has the name"):
        len(with_yml(YML.replace("Wiki", "Local"), TOOLS_MODULE_NAME="office").servers)


def listed(words):
    rows = [row.split("|")[1] for row in PAGE.splitlines() if f"| {words}" in row]
    return re.findall(r"`([A-Z_]+)`", " ".join(rows))


@pytest.mark.parametrize("name", listed("No effect"))
def test_a_setting_without_effect_is_named(name):
    assert [warning.split(".")[0] for warning in config_warnings(**{name: "1"})] == [
        f"{name} has no effect here"
    ]


@pytest.mark.parametrize("old", listed("They work"))
def test_an_old_name_works_and_is_told_its_new_one(old):
    value = "1" if old.startswith("LITELLM") else "false"
    (warning,) = config_warnings(**{old: value})
    new = re.search(r"Rename it (\w+)", warning)[1]

    def read(variables):
        return getattr(parse_settings(variables), new.lower())

    assert read({old: value}) == read({new: value}) != read({})


def test_a_near_miss_in_dotenv_is_named_and_other_programs_variables_are_not():
    others = dict.fromkeys(
        ["OPENAI_API_KEY", "AWS_SECRET_KEY", "PGHOST", "SLACK_USER_TOKEN", "LITELLM_MODEL"], "x"
    )

    assert config_warnings(POLCY="a", ALLOWED_USER="b", **others) == [
        ".env: POLCY is not a setting. Did you mean POLICY?",
        ".env: ALLOWED_USER is not a setting. Did you mean ALLOWED_USERS?",
    ]


def test_the_demo_has_none_of_the_users_tools(with_yml, monkeypatch):
    seen = []
    monkeypatch.setattr(
        chat,
        "converse",
        lambda app, *_: seen.append((app.configuration.server_names, app.configuration.channels)),
    )

    chat.demo(with_yml(YML, TOOLS_MODULE_NAME="office", VECTOR_STORE_IDS="vs_1", CHANNELS="C012AB3CD: {}"))

    assert seen == [(["broker"], {})]


@given(st.lists(st.sampled_from(["{{", "}}", "{bot_user_id}", "bot_user_id", " "])).map("".join))
def test_a_template_that_str_format_takes_reads_the_same(template):
    assert filled(template, "U1") == template.format(bot_user_id="U1")
