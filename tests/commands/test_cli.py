"""The `collmbo` command, as a person types it."""

import json
import subprocess
import sys

import pytest

from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, fail, say
from tests.fakes.slack import FakeSlack
from tests.harness import collmbo, environment
from tests.programs import free_port

# Each start of the command costs seconds, so a plain run has one test of each command.
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with McpServer(path="/servers/desk/mcp") as server:
        server.tool(read_only=True, name="quote")(lambda symbol: f"{symbol}は64000ドル")
        server.tool(name="order")(lambda usd: f"filled {usd}")
        yield server


def test_the_demo_runs_from_piped_input_with_no_settings_and_leaves_nothing_behind(tmp_path):
    typed = "What is the price of BTC?\nBuy 2 AAPL\ny\nBuy 1 BTC\nShow my portfolio\n"

    done = collmbo("demo", cwd=tmp_path, typed=typed, env={"TMPDIR": tmp_path})

    assert (done.returncode, done.stderr) == (0, "")
    for shown in (
        "scripted",
        "$64,000.00",
        "worth: 461",
        "Approve",
        "64,000.",
        "receipt",
        "Bought 2 AAPL",
        "was refused",
        "$4,539.00",
    ):
        assert shown in done.stdout
    assert list(tmp_path.iterdir()) == []


@slow
def test_the_demo_uses_your_model_but_not_your_servers(tmp_path, server):
    with FakeModel("anthropic") as model:
        model.will(call("get_portfolio-0"), say("You have cash."))

        done = collmbo(
            "demo", cwd=tmp_path, env=model.env | {"MCP_SERVER_URL": server.url}, typed="what have I?\n"
        )

    assert "You have cash." in done.stdout
    assert "5000" in model.requests[1].results[0]
    assert "quote-0" not in model.requests[0].tools


def test_chat_reads_its_settings_from_the_file_and_remembers_the_conversation(tmp_path, server):
    with FakeModel("gemini") as model:
        saved = model.env | {"MCP_SERVER_URL": f'" {server.url} |"'}
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in saved.items()))
        model.will(call("quote-0", symbol="BTC"), say("64000ドルです。"), say("BTCです。"))

        done = collmbo("chat", cwd=tmp_path, typed="いくら?\n何が?\n")

    assert (done.returncode, done.stderr) == (0, "")
    assert "BTCです。" in done.stdout
    assert "BTCは64000ドル" in model.requests[2].results[0]


def test_tools_lists_what_is_offered_and_names_a_server_that_is_down(tmp_path, server):
    down = f"http://127.0.0.1:{free_port()}/u/Zk8Qw2Lp9Xv4Rt7Bn5Md/mcp"

    done = collmbo("tools", cwd=tmp_path, env={"MCP_SERVER_URL": f"{down}|{server.url}"})

    assert all(shown in done.stdout for shown in ("down", "desk", "quote-1", "order-1"))
    assert "Zk8Qw2" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "typed", "code", "out", "error"),
    [
        pytest.param(["quote-0", '{"symbol": "BTC"}'], "", 0, "BTCは64000ドル\n", "", marks=slow),
        (["order-0", '{"usd": "5"}'], "y\n", 0, "filled 5\n", "Approve"),
        pytest.param(["order-0", '{"usd": "5"}'], "", 1, "", "denied", marks=slow),
        pytest.param(["quote-0", "{symbol: BTC}"], "", 1, "", "not a JSON object", marks=slow),
        pytest.param(["quote"], "", 1, "", "Did you mean quote-0?", marks=slow),
    ],
)
def test_call_prints_the_result_alone_and_asks_before_a_write(
    tmp_path, server, arguments, typed, code, out, error
):
    done = collmbo("call", *arguments, cwd=tmp_path, env={"MCP_SERVER_URL": server.url}, typed=typed)

    assert (done.returncode, done.stdout) == (code, out)
    assert error in done.stderr


def test_doctor_passes_a_sound_set_up(tmp_path, server):
    with FakeSlack() as slack, FakeModel("openai") as model:
        model.will(say("Hi"))

        done = collmbo("doctor", cwd=tmp_path, env=environment(slack, model, MCP_SERVER_URL=server.url))

    assert done.returncode == 0, done.stdout
    assert {line.split()[0] for line in done.stdout.splitlines()} == {"ok"}
    assert "Server desk" in done.stdout


@slow
def test_doctor_names_every_fault_at_once(tmp_path):
    config = json.dumps({"mcpServers": {"notes": {"command": "no-such-program"}}})
    with FakeSlack() as slack, FakeModel("openai") as model:
        model.will(fail(401, "bad key"))
        wrong = {
            "SLACK_BOT_TOKEN": "xoxb-wrong",
            "MCP_CONFIG": config,
            "DATABASE_URL": "sqlite:////dev/null/x.db",
        }

        done = collmbo("doctor", cwd=tmp_path, env=environment(slack, model, wrong))

    errors = "\n".join(line for line in done.stdout.splitlines() if line.startswith("error"))
    assert done.returncode == 1
    assert all(
        named in errors for named in ("SLACK_BOT_TOKEN", "DATABASE_URL", "no-such-program", "LLM_MODEL")
    )


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set"),
        ({"LLM_MODEL": ""}, "LLM_MODEL is not set"),
        pytest.param({"SLACK_APP_TOKEN": "xapp-wrong"}, "SLACK_APP_TOKEN", marks=slow),
        ({"MCP_SERVER_URL": "localhost:8000"}, "MCP_SERVER_URL: entry 1"),
        pytest.param({"POLICY": "servers: {brokr: dry-run}"}, "brokr", marks=slow),
        pytest.param({"OPENAI_API_KEY": "", "OPENAI_API_BASE": ""}, "OPENAI_API_KEY", marks=slow),
    ],
)
def test_a_wrong_setting_stops_start_up_with_one_line(tmp_path, wrong, named):
    with FakeSlack() as slack, FakeModel("openai") as model:
        done = collmbo("run", cwd=tmp_path, env=environment(slack, model, wrong, LOG_LEVEL="warning"))

    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert named in line


def test_manifest_prints_json_and_a_link_without_loading_anything_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "collmbo_bot", "manifest"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert json.loads(done.stdout)["settings"]["socket_mode_enabled"]
    assert "https://api.slack.com/apps?new_app=1" in done.stderr
    assert not any(heavy in done.stderr for heavy in ("litellm", "sqlalchemy", "slack_sdk", "strands"))
