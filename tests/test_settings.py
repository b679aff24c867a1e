import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.settings import MAX_FILE_BYTES, SetupError, load_settings, parse_settings
from tests import settings_pages


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})

    def load(saved, **environment):
        os.environ.update(environment)
        (tmp_path / ".env").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return load_settings()

    return load


def test_the_environment_wins_over_the_file_unless_it_is_empty(load):
    settings = load("LLM_MODEL=saved\nPORT=1\nOPENAI_API_KEY=k\n", LLM_MODEL="given", PORT="")

    assert (settings.llm_model, settings.port) == ("given", 1)
    assert (os.environ["OPENAI_API_KEY"], os.environ["LITELLM_OFFLINE_MODE"]) == ("k", "true")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_file_as_windows_saves_it_reads_the_same(load, encoding):
    settings = load("LLM_MODEL=gpt\r\nSYSTEM_PROMPT_TEMPLATE=丁寧に答えてください\r\n".encode(encoding))

    assert (settings.llm_model, settings.system_prompt_template) == ("gpt", "丁寧に答えてください")


@pytest.mark.parametrize(
    "line", ["POLICY policy.yml", 'POLICY="policy.yml', "POLICY: policy.yml", "POLICY＝p.yml"]
)
def test_a_line_that_cannot_be_read_is_named_and_not_skipped(load, line):
    with pytest.raises(SetupError, match=r"\.env: line 4 is not NAME=value"):
        load(f"# Mine\nPORT=1\n\n{line}\n")


@pytest.mark.parametrize(
    ("saved", "advice"),
    [(b"#" * (MAX_FILE_BYTES + 1), "is over 5,000,000 bytes"), (b"\x89PNG\0\0\0\r\xff", "Save it as UTF-8")],
    ids=["huge", "binary"],
)
def test_the_wrong_kind_of_file_is_refused_and_not_read_in_part(load, saved, advice):
    with pytest.raises(SetupError, match=advice):
        load(saved)


def test_a_value_that_the_locale_cannot_hold_is_named(load, monkeypatch):
    class Ascii(dict):
        def setdefault(self, name, value):
            return super().setdefault(name, value.encode("ascii").decode())

    monkeypatch.setattr(os, "environ", Ascii())

    with pytest.raises(SetupError, match=r"SYSTEM_PROMPT_TEMPLATE: .*LANG=C\.UTF-8"):
        load("SYSTEM_PROMPT_TEMPLATE=丁寧に\n")


@pytest.mark.parametrize(("value", "exported"), [("temperature", None), ("True", "True")])
def test_litellm_sees_its_drop_switch_but_not_our_list(load, value, exported):
    assert load(f"LITELLM_DROP_PARAMS={value}\n").litellm_drop_params == (value,)
    assert os.environ.get("LITELLM_DROP_PARAMS") == exported


def test_quotes_that_docker_passes_on_are_no_part_of_a_value():
    settings = parse_settings({"LLM_MODEL": '"gpt"', "PORT": "''", "SYSTEM_PROMPT_TEMPLATE": '"a" or "b"'})

    assert (settings.llm_model, settings.port, settings.system_prompt_template) == ("gpt", None, '"a" or "b"')


def test_only_sqlite_on_ecs_is_forgotten_at_a_deploy():
    ecs, postgres = {"ECS_AGENT_URI": "set"}, {"DATABASE_URL": "postgresql://db/x"}

    assert [parse_settings(each).has_ephemeral_database for each in (ecs, ecs | postgres, {})] == [
        True,
        False,
        False,
    ]


def test_the_example_file_loads_as_it_is_and_with_its_defaults_written_out(load):
    example = settings_pages.env_example()
    uncommented = "\n".join(
        line.lstrip("#") if line[1:2].isupper() else line for line in example.splitlines()
    )

    assert load(uncommented).model_dump(exclude="environment") == parse_settings({}).model_dump(
        exclude="environment"
    )


@pytest.mark.parametrize("page", settings_pages.PAGES)
def test_the_pages_say_what_the_code_declares(page):
    written = (settings_pages.ROOT / page).read_text()

    assert written == settings_pages.PAGES[page](), "Run python -m tests.settings_pages"


def test_litellm_model_is_another_name_for_the_model():
    assert parse_settings({"LITELLM_MODEL": "gemini/gemini-3-pro"}).llm_model == "gemini/gemini-3-pro"


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["{}", " {} ", '"{}"', " '{}' ", "|{}", "{}| "])))
)
def test_spaces_quotes_and_empty_entries_leave_the_servers_as_they_are(entries):
    urls = [f"http://127.0.0.1:800{number}/mcp?a=b" for number, _ in entries]
    written = "|".join(form.format(url) for url, (_, form) in zip(urls, entries, strict=True))

    assert parse_settings({"MCP_SERVER_URL": written}).mcp_server_url == tuple(urls)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("MCP_SERVER_URL", "http://a/mcp|b.example/s3cr3t", "entry 2 has no http:// or https://"),
        ("MCP_SERVER_URL", "http://a/s3cr3t,http://b/mcp", 'Separate the URLs with "|"'),
        ("SLACK_BOT_TOKEN", "xapp-1-s3cr3t", "must start with xoxb-"),
        ("SLACK_APP_TOKEN", "xoxb-s3cr3t", "must start with xapp-"),
        ("DATABASE_URL", "mysql://u:s3cr3t@h/d", "postgresql://"),
        ("LLM_TIMEOUT_SECONDS", "30s", "must be a valid number"),
        ("LLM_TEMPERATURE", "nan", "finite"),
        ("PORT", "99999", "less than 65536"),
        ("PUBLIC_URL", "http://s3cr3t.example", "Only localhost may do without HTTPS"),
        ("TOOLS_MODULE_NAME", "../s3cr3t.py", "a module in the working directory"),
        ("LOG_LEVEL", "loud", "'DEBUG'"),
    ],
)
def test_a_wrong_value_gets_one_line_that_names_the_setting_and_quotes_nothing(name, value, advice):
    with pytest.raises(SetupError) as raised:
        parse_settings({name: value})

    (line,) = str(raised.value).splitlines()
    assert line.startswith(f"{name}: ")
    assert advice in line
    assert "s3cr3t" not in line


def test_dotenv_holds_the_text_of_a_file_and_ranks_between_the_environment_and_the_file(load):
    text = "\ufeffALLOWED_USERS=U1\r\nPORT=2\r\nLLM_MODEL=text\r\n"

    settings = load("PORT=1\n", DOTENV=text, LLM_MODEL="given")

    assert (settings.allowed_users, settings.port, settings.llm_model) == (("U1",), 2, "given")


@pytest.mark.parametrize(
    "name", ["GROQ_API_KEY", "GITHUB_PAT", "AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK"]
)
def test_a_providers_key_and_the_databases_password_count_as_secrets(name):
    given = {"DATABASE_URL": "postgresql://me:password@db/x", "SECRET_KEY": "new,old", "LLM_MAX_TOKENS": "9"}

    secrets = parse_settings(given | {name: "key"}).secret_values()

    assert set(secrets) == {"key", "password", "new,old", "new", "old"}


@pytest.mark.parametrize(
    ("passed_on", "meant"),
    [
        ('"sk-abc"', "sk-abc"),
        ("'sk-abc' # mine\r", "sk-abc"),
        ('"{\\"a\\": 1}"', '{"a": 1}'),
        ("it's", "it's"),
        ('""', None),
    ],
)
def test_a_providers_library_gets_a_value_without_the_quotes_that_docker_passes_on(load, passed_on, meant):
    load("", OPENAI_API_KEY=passed_on)

    assert os.environ.get("OPENAI_API_KEY") == meant


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            'MCP_CONFIG={\n  "mcpServers": {}\n}',
            "MCP_CONFIG on line 2 goes on over several lines. Put single",
        ),
        ('MCP_CONFIG=\n{"mcpServers": {}}', "MCP_CONFIG on line 2 goes on over several lines"),
        ("POLICY=rules:\n  - tool: x", "POLICY on line 2 goes on over several lines"),
        ("KEY=-----BEGIN KEY-----\nabc\n-----END KEY-----", "KEY on line 2 goes on over several lines"),
        ('MCP_CONFIG="{\n  "mcpServers": {}\n}"', "JSON of MCP_CONFIG on line 2 is in double quotes"),
        ("ＰＯＬＩＣＹ=p.yml", "line 2 has a full-width or invisible character"),
    ],
)
def test_a_value_that_the_file_cannot_hold_as_written_gets_its_cause(load, lines, cause):
    with pytest.raises(SetupError, match=cause):
        load(f"PORT=1\n{lines}\n")


def test_json_in_single_quotes_may_take_several_lines_and_keeps_its_variables(load):
    config = '{\n  "key": "${LATER}", "cwd": "${userHome}"\n}'

    assert load(f"MCP_CONFIG='{config}'\nLATER=1\n").mcp_config == config


def test_a_proxy_is_spelt_for_every_library_and_is_not_used_for_neighbours(load, tmp_path):
    (tmp_path / "servers.json").write_text('{"mcpServers": {"a": {"url": "http://crm:80/mcp"}}}')
    servers = "MCP_SERVER_URL=http://mcp-proxy:8000/mcp|https://example.com/mcp\nMCP_CONFIG=servers.json\n"

    load(servers, HTTP_PROXY="proxy.example:3128", NO_PROXY="*.corp.example; wiki")

    proxies = {os.environ[name] for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")}
    direct = set(os.environ["no_proxy"].split(","))
    assert proxies == {"http://proxy.example:3128"}
    assert {".corp.example", "wiki", "localhost", "127.0.0.1", "mcp-proxy", "crm"} <= direct
    assert not {"example.com", "example"} & direct


def test_one_certificate_setting_serves_every_library_and_a_missing_file_is_named(load, tmp_path):
    with pytest.raises(SetupError, match="REQUESTS_CA_BUNDLE: there is no such file"):
        load("REQUESTS_CA_BUNDLE=ca.pem\n")
    (tmp_path / "ca.pem").touch()

    load("")

    assert {os.environ[name] for name in ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")} == {
        "ca.pem"
    }


def test_the_settings_print_no_secret():
    names = ("SECRET_KEY", "MCP_CONFIG", "METRICS_TOKEN", "OPENAI_API_KEY")
    settings = parse_settings(
        dict.fromkeys(names, "s3cr3t")
        | {"SLACK_BOT_TOKEN": "xoxb-s3cr3t", "DATABASE_URL": "postgresql://a:s3cr3t@db/a"}
        | {"MCP_SERVER_URL": "https://example.com/u/s3cr3t/mcp"}
    )

    assert "s3cr3t" not in f"{settings!r} {settings}"


def test_the_environments_secrets_are_told_from_its_names_for_things():
    settings = parse_settings(
        {
            "HTTPS_PROXY": "http://me:one%40s3cr3t@proxy.example",
            "OTEL_EXPORTER_OTLP_HEADERS": "team=platform,Authorization=Bearer%20two-s3cr3t",
            "VERTEX_CREDENTIALS": '{"project_id": "my-project", "private_key": "three-s3cr3t"}',
            "STRIPE_KEY": "sk_live_four",
            "JIRA_PROJECT_KEY": "PLATFORM2",
            "CACHE_KEY": "user-sessions",
            "S3_OBJECT_KEY": "reports/2026.csv",
            "SSH_PRIVATE_KEY": "/home/bot/.ssh/id_rsa",
            "PWD": "/Users/Me/Collmbo",
        }
    )

    found = set(settings.secret_values())

    assert found >= {"one@s3cr3t", "two-s3cr3t", "three-s3cr3t", "sk_live_four"}
    assert all("s3cr3t" in secret or secret == "sk_live_four" for secret in found)
