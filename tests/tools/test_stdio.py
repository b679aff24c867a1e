import json
import logging
import shlex
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from collmbo_bot.core.tools import Outcome
from collmbo_bot.tools.client.transport import parse_message
from tests.fakes.mcp_servers.resident import resident
from tests.harness.toolbox import QUICK, StubCaller, ToolboxUnderTest, eventually

# Answers every request with an empty result that suits them all. It starts faster than the SDK does.
TINY = """
import json, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        about = dict(name="tiny", version="1")
        result = dict(protocolVersion="2025-11-25", capabilities={}, serverInfo=about, tools=[])
        print(json.dumps(dict(jsonrpc="2.0", id=request["id"], result=result)), flush=True)
time.sleep(120)
"""
WRAPPED = {"command": "sh", "args": ["-c", shlex.join([sys.executable, "-c", TINY]) + "; true"]}


def running(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


def test_a_chatty_child_starts_once_with_only_its_own_environment_and_restarts_after_a_crash(
    caplog, monkeypatch
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-ours")
    with ToolboxUnderTest(hermes=resident("--chatty", API_TOKEN="its-own-7Hq2x9Lk")) as host:
        first = host.ready().call("pid-0").text
        assert host.call("pid-0").text == first
        environment = json.loads(host.call("environment-0").text)
        assert environment["API_TOKEN"] == "[secret]"
        assert "SLACK_BOT_TOKEN" not in environment
        assert host.call("greet-0", StubCaller(name="Aki")).text == "Hello, Aki"

        assert host.call("crash-0").outcome is Outcome.UNKNOWN
        assert int(eventually(lambda: (r := host.call("pid-0")).outcome is Outcome.OK and r.text)) != int(
            first
        )
    assert "hermes: resident is starting [secret]" in caplog.text
    assert "✅ ready" in caplog.text


def test_a_question_that_could_be_anyones_is_put_to_nobody():
    with ToolboxUnderTest(hermes=resident("--legacy")) as host:
        assert host.ready().call("greet-0", StubCaller(name="Aki")).text == "Hello, Aki"

        bystander, asker = StubCaller(name="Bo"), StubCaller(name="Aki")
        work = host.begin("work-0", bystander, seconds=30)
        assert bystander.progressed.wait(10)
        assert "Make this call again on its own" in host.call("greet-0", asker).text
        assert bystander.questions == asker.questions == []

        bystander.given_up.set()
        assert work.result().outcome is Outcome.UNKNOWN
        assert host.call("was_cancelled-0").text == "True"
        # The call that was given up might be running still, and this question might be its own.
        assert host.call("greet-0", asker).text.startswith("cancel")
        assert asker.questions == []


def test_no_wrapper_or_server_is_left_after_any_of_three_stops():
    for _ in range(3):
        before = set(psutil.Process().children(recursive=True))
        with ToolboxUnderTest(stubborn=WRAPPED) as host:
            host.ready()
            started = set(psutil.Process().children(recursive=True)) - before
        assert len(started) == 3
        eventually(lambda: not running(started))  # noqa: B023


@pytest.mark.slow
def test_no_child_outlives_a_bot_that_is_killed():
    program = (
        "from tests.harness.toolbox import ToolboxUnderTest\n"
        f"with ToolboxUnderTest(stubborn={WRAPPED!r}) as host: host.ready(); print(flush=True); input()"
    )
    root = resident()["env"]["PYTHONPATH"]
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root
    ) as bot:
        bot.stdout.readline()
        started = psutil.Process(bot.pid).children(recursive=True)
        bot.kill()
    assert len(started) == 3
    eventually(lambda: not running(started))


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "no-such-program"}, 'the command "no-such-program" was not found'),
        ({"command": "sh", "cwd": "/no/such/folder"}, '"cwd" is not a folder'),
        ({"command": __file__}, "cannot be run: Permission denied"),
        (
            {
                "command": "sh",
                "args": ["-c", "printf 'No folder /data for %s\\n    at main\\n' $KEY >&2; exit 1"],
                "env": {"KEY": "q7Xk29LmZp04RtVb"},
            },
            "ended with status 1. It said: No folder /data for [secret]",
        ),
        ({"command": "sh", "args": ["-c", "exit 7"]}, "ended with status 7"),
        ({"command": "sh", "args": ["-c", "sleep 60 & exit 7"]}, "ended with status 7"),
        ({"command": "yes"}, "over 20,000 lines that are not MCP"),
        ({"command": "cat", "args": ["/dev/zero"]}, "limit of 32 MB"),
    ],
)
def test_a_child_that_cannot_serve_is_down_for_a_plain_reason(entry, reason):
    with ToolboxUnderTest(broken=entry) as host:
        [status] = host.statuses(30)
        assert status.state == "down"
        assert reason in status.reason


def test_a_child_that_keeps_dying_is_restarted_ever_more_slowly(tmp_path):
    starts = tmp_path / "starts"
    starts.touch()
    note = f"import time; print(time.time(), file=open({str(starts)!r}, 'a'), flush=True)"
    delays = replace(QUICK, first_retry=0.05, longest_restart=30)
    with ToolboxUnderTest(dying={"command": sys.executable, "args": ["-Sc", note]}, delays=delays):
        eventually(lambda: starts.read_text().count("\n") >= 5)
    times = [float(line) for line in starts.read_text().split()]
    assert times[4] - times[3] >= 0.4


def test_a_flood_on_stderr_is_cut_short_in_the_log_and_the_child_still_serves(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("collmbo_bot.tools.client.transport_stdio.STRAY_SECONDS", 600)
    flood = "import sys; sys.stderr.write('a line of noise\\n' * 200_000)\n"
    with ToolboxUnderTest(noisy={"command": sys.executable, "args": ["-c", flood + TINY]}) as host:
        host.ready()
        eventually(lambda: "skipping the rest" in caplog.text)
    assert caplog.text.count("a line of noise") == 1_000


def test_an_emoji_that_a_server_cut_in_half_costs_only_itself():
    line = r'{"jsonrpc": "2.0", "id": 1, "result": {"text": "\ud83d\ude00 cut \ud83d"}}'
    assert parse_message(line).message.result == {"text": "😀 cut ?"}


# Lists its tools once, and from then on refuses to.
BUSY = """
import json, sys
lists = 0
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        lists += request["method"] == "tools/list"
        about = dict(name="busy", version="1")
        reply = dict(result=dict(protocolVersion="2025-11-25", capabilities={}, serverInfo=about, tools=[]))
        if lists > 1:
            reply = dict(error=dict(code=1, message="Busy"))
            print("refusal", lists, file=sys.stderr, flush=True)
        print(json.dumps(dict(jsonrpc="2.0", id=request["id"], **reply)), flush=True)
"""


def test_a_child_that_is_too_busy_to_list_its_tools_again_is_kept(caplog):
    caplog.set_level(logging.INFO)
    with ToolboxUnderTest(
        busy={"command": sys.executable, "args": ["-Sc", BUSY]}, delays=replace(QUICK, relist=0.01)
    ):
        eventually(lambda: "refusal 4" in caplog.text)
