import json
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from collmbo_bot.app import App
from collmbo_bot.commands import policy as commands
from collmbo_bot.core.messages import AssistantMessage, Completion, Text
from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import ToolSpec
from collmbo_bot.guard.policy.drafting import draft_policy
from collmbo_bot.settings import SetupError, parse_settings
from tests.contracts.recipes import recipe
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, fail, say
from tests.harness import collmbo
from tests.store.steps import BROKER, begin, order_of

CAP = """\
rules:
  - name: Cap
    tool: place_order
    limit: {sum: size_usd, max: 500, per: month}
tests:
  - {tool: place_order, arguments: {size_usd: 300}, expect: ask}
  - {name: second, tool: place_order, arguments: {size_usd: 300}, expect: deny, rule: Cap}
"""


@pytest.fixture(scope="module")
def broker():
    server = McpServer()

    @server.tool(read_only=False)
    def place_order(symbol: str, size_usd: float) -> str:
        return "filled"

    with server:
        yield server


@pytest.fixture
def model(monkeypatch):
    with FakeModel("openai") as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def app_with(tmp_path, broker, request):
    def build(**variables):
        common = {"MCP_SERVER_URL": broker.url, "DATABASE_URL": f"sqlite:///{tmp_path}/db"}
        app = App(parse_settings(common | variables))
        request.addfinalizer(app.close)
        return app

    return build


def test_check_stops_at_a_mistake_with_one_line(tmp_path):
    (tmp_path / "policy.yaml").write_text(CAP.replace("limit", "limt"))

    done = collmbo("policy", "check", cwd=tmp_path, env={"POLICY": "policy.yaml"})

    assert done.returncode == 1
    assert done.stderr == 'POLICY: line 4: "limt" is not a known key. Did you mean limit?\n'


def test_check_loads_no_heavy_library_and_makes_no_database(tmp_path):
    done = collmbo("policy", "check", cwd=tmp_path, env={"POLICY": CAP, "PYTHONPROFILEIMPORTTIME": "1"})

    assert (
        done.stdout
        == f"The policy is valid. Rules: 1. Tests: 2.\nVersion: {sha256(CAP.strip().encode()).hexdigest()}\n"
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in loaded
    assert not loaded & {"litellm", "sqlalchemy", "mcp", "jsonschema", "slack_sdk"}
    assert list(tmp_path.iterdir()) == []


def test_no_command_passes_a_policy_that_is_not_there(app_with):
    for command in commands.check, commands.test, lambda app: commands.replay(app, None):
        with pytest.raises(SetupError, match="POLICY is not set"):
            command(app_with())


def test_check_with_tools_fails_on_a_rule_that_guards_nothing(app_with, capsys):
    commands.check(app_with(POLICY=CAP), tools=True)
    assert "Every rule matches a tool." in capsys.readouterr().out

    with pytest.raises(SetupError, match='"Cap" names the argument "size"'):
        commands.check(app_with(POLICY=CAP.replace("sum: size_usd", "sum: size")), tools=True)


def test_examples_run_in_order_and_a_failure_says_what_happened(app_with, capsys):
    assert commands.test(app_with(POLICY=CAP))
    assert capsys.readouterr().out.startswith('ok    1 "place_order": ask\n')
    assert not commands.test(app_with(POLICY=CAP.replace("500", "600")))
    assert 'FAIL  2 "second": expected deny by "Cap", got ask. No rule decides' in capsys.readouterr().out


def test_an_example_that_another_rule_decides_fails(app_with):
    text = "rules: [{name: a, then: deny}, {name: b, then: ask}]\ntests: [{tool: t, expect: deny, rule: b}]"

    assert not commands.test(app_with(POLICY=text))


def test_having_no_examples_is_not_a_pass(app_with):
    with pytest.raises(SetupError, match="no tests"):
        commands.test(app_with(POLICY="rules: []"))


def test_a_draft_comes_from_the_real_schemas_and_is_mended_before_it_is_shown(app_with, model, capsys):
    drafts = [CAP.replace("limit", "limt"), CAP.replace("sum: size_usd", "sum: size"), CAP]
    model.will(*(say(f"Here:\n```yaml\n{text}```\nEnjoy.") for text in drafts))

    commands.draft(app_with(**model.env), "at most 500 a month")

    first, second, third = model.requests
    assert '"size_usd": {' in first.system
    assert not first.tools
    assert "Did you mean limit?" in second.messages[-1].text
    assert 'names the argument "size"' in third.messages[-1].text
    assert capsys.readouterr().out == CAP


def test_a_draft_that_stays_wrong_is_shown_only_as_comments(app_with, model, capsys):
    model.respond_with(lambda request: say(CAP.replace("500", "600")))

    with pytest.raises(SetupError, match="Test 2 expects deny"):
        commands.draft(app_with(**model.env), "at most 500 a month")

    assert len(model.requests) == 3
    assert {line[0] for line in capsys.readouterr().out.splitlines()} == {"#"}


def test_a_draft_that_was_cut_short_is_not_trusted_and_schemas_give_way_to_names():
    prompts = []

    def complete(prompt):
        prompts.append(prompt)
        yield Text(CAP)
        return Completion(AssistantMessage(CAP), cut_short=len(prompts) == 1)

    schema = {"properties": {"size_usd": {}}}
    tools = [
        Tool(BROKER, name, ToolSpec(name, f"About {name}. " + "word " * 200, schema), read_only=False)
        for name in ("withdraw", "place_order")
    ]

    draft = draft_policy(SimpleNamespace(input_tokens=800, complete=complete), tools, "cap place_order")

    assert (draft.problems, len(prompts)) == ([], 2)
    shown = [text in prompts[0].system for text in ("About place_order", '"withdraw"', "About withdraw")]
    assert shown == [True, True, False]


def test_nothing_is_drafted_for_no_tools(app_with):
    with pytest.raises(SetupError, match="No server offers a tool"):
        commands.draft(app_with(MCP_SERVER_URL=""), "anything")


def test_a_model_that_fails_ends_a_draft_with_one_line(app_with, model):
    model.will(fail(401, "bad key"))

    with pytest.raises(SetupError):
        commands.draft(app_with(**model.env), "anything")


def test_replay_shows_which_past_orders_a_new_limit_would_have_stopped(app_with, broker, tmp_path, capsys):
    app = app_with()
    env = {"MCP_SERVER_URL": broker.url, "DATABASE_URL": app.settings.database_url}
    env["POLICY"] = "rules: [{name: At the keyboard, person: you, channel: terminal, then: allow}]"
    for _ in range(2):
        done = collmbo("call", "place_order-0", '{"symbol": "BTC", "size_usd": 300}', cwd=tmp_path, env=env)
        assert done.returncode == 0, done.stderr
    (tmp_path / "new.yaml").write_text(CAP.replace("month", "hour"))
    sent = len(broker.calls)

    commands.replay(app, tmp_path / "new.yaml")

    first, second, summary = capsys.readouterr().out.splitlines()
    assert " you " in first
    assert 'place_order" ran -> ask.' in first
    assert 'ran -> deny. The rule "Cap" refuses' in second
    assert summary == "Past calls: 2. Allow: 0. Ask: 1. Deny: 1, of which 1 ran."
    assert len(broker.calls) == sent


def test_replay_tells_a_write_that_never_went_from_one_whose_answer_is_awaited(app_with, capsys):
    app = app_with(POLICY="rules: [{name: Never, then: deny}]")
    begin(app.database, "a")
    sent = begin(app.database, "b")
    sent.intend([order_of(sent)], lambda _: None)

    commands.replay(app, None)

    first, second, summary = capsys.readouterr().out.splitlines()
    assert 'UALICE "broker/order" did not run -> deny' in first
    assert 'UALICE "broker/order" ran -> deny' in second
    assert summary.endswith("Deny: 2, of which 1 ran.")


def test_schema_prints_the_published_schema(capsys):
    commands.schema()

    published = Path(__file__).parents[2] / "docs" / "policy.schema.json"
    assert json.loads(capsys.readouterr().out) == json.loads(published.read_text())


def test_check_with_tools_fails_on_a_fact_that_could_never_be_read(app_with):
    policy = """
freeze: {spare: close_postion}
rules:
  - name: Worth
    facts: {quote: {tool: get_qoute}, echo: {tool: place_order, arguments: {ticker: symbol}}}
    values: {worth: qty * quote.last}
"""
    with pytest.raises(SetupError) as raised:
        commands.check(app_with(POLICY=policy), tools=True)

    for fault in (
        'get_qoute", and there is no such tool',
        "which is not read-only",
        'which has no argument "ticker"',
        'which needs the argument "symbol"',
        'names the argument "qty"',
        'The freeze spares "close_postion"',
    ):
        assert fault in str(raised.value)


def test_the_alpaca_recipe_passes_its_own_tests_which_show_their_values(app_with, capsys):
    assert commands.test(app_with(POLICY=recipe("Alpaca")["policy.yaml"]))
    assert "ask (worth: 2,305; market_open: true; share_of_equity: 0.057625)" in capsys.readouterr().out
