"""Whatever stops `collmbo run` from starting, `collmbo doctor` names."""

import json

import pytest
import sqlalchemy as sa

from collmbo_bot.app import App
from collmbo_bot.commands.doctor import examine
from collmbo_bot.commands.tools import list_tools
from collmbo_bot.settings import parse_settings
from tests.fakes.mcp_servers.scripted import McpServer
from tests.guard.receipts.books import KEY, order

# No test here sets these, which spares it Slack and a model.
UNSET = ("SLACK_BOT_TOKEN is not set", "SLACK_APP_TOKEN is not set", "LLM_MODEL is not set")


@pytest.fixture
def app(tmp_path):
    sound = {"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db", "SECRET_KEY": KEY}
    return lambda **variables: App(parse_settings(sound | variables))


@pytest.fixture
def errors(app, capsys):
    def errors(**variables):
        with app(**variables) as examined:
            assert not examine(examined)
        lines = capsys.readouterr().out.splitlines()
        return [line for line in lines if line.startswith("error") and not any(s in line for s in UNSET)]

    return errors


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ALLOWED_USERS", "alice"),
        ("PUBLIC_URL", "https://bot.example"),
        ("REDACT_USER_DEFINED_PATTERN", "("),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("SECRET_KEY", "short"),
        ("DATABASE_URL", "sqlite:////dev/null/bot.db"),
        ("POLICY", "rules: [{then: perhaps}]"),
        ("POLICY", "servers: {brokr: dry-run}"),
        ("CHANNELS", "C012AB3CD: {servers: [brokr]}"),
        ("MCP_CONFIG", "{"),
        ("MCP_CONFIG", json.dumps({"mcpServers": {"notes": {"command": "no-such-program"}}})),
    ],
)
def test_a_wrong_setting_is_named_once(errors, name, value):
    (line,) = errors(REDACTION_ENABLED="true", **{name: value})

    assert name in line


def test_a_key_that_the_database_was_not_written_with_is_named(errors):
    assert errors() == []

    (line,) = errors(SECRET_KEY="another-" * 4)

    assert "encrypted with another key" in line


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("DELETE FROM marks WHERE name = 'receipts'", "receipts"),
        ("CREATE TRIGGER full BEFORE UPDATE ON marks BEGIN SELECT * FROM gone; END", "free space"),
    ],
)
def test_a_database_that_can_take_no_receipt_is_named(app, errors, damage, named):
    with app() as bot:
        receipts = bot.receipts
        with bot.database.write() as transaction:
            receipts.append(transaction, order(1))
            transaction.execute(sa.text(damage))

    assert named in errors()[0]


@pytest.mark.parametrize("command", [examine, list_tools])
def test_the_suggested_read_only_line_works_as_it_is_printed(app, capsys, command):
    def output(**variables):
        with app(MCP_CONFIG=json.dumps({"mcpServers": {"my shop": {"url": shop.url}}}), **variables) as bot:
            command(bot)
            reads = [
                tool.name for tool in bot.toolbox.catalogue().tools if tool.read_only and not tool.contained
            ]
        return capsys.readouterr().out, reads

    with McpServer() as shop:
        for name in "get_stock", "list_orders", "place_order":
            shop.tool(lambda: "", name=name)
        line = output()[0].partition("MCP_READ_ONLY_TOOLS=")[2].partition("\n")[0]
        text, reads = output(MCP_READ_ONLY_TOOLS=line)

    assert sorted(reads) == ["get_stock", "list_orders"]
    assert "MCP_READ_ONLY_TOOLS" not in text
