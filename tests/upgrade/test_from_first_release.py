"""A database that the first release wrote opens whole. Only commands and Slack are used, on both sides."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.features.feeds.test_from_slack import WatchedAlgoVesta
from tests.harness import Bot, collmbo, environment

FIRST_RELEASE = "10c1ece"
POLICY = "rules: [{name: Weekly cap, tool: pay, limit: {sum: dollars, max: 100, per: week}}]"


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The variables that make `collmbo` run that commit's code."""
    folder = tmp_path_factory.mktemp("first_release")
    command = ["git", "archive", FIRST_RELEASE, "collmbo_bot"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    variables = {"PYTHONPATH": str(folder)}
    where = [sys.executable, "-P", "-c", "import collmbo_bot; print(collmbo_bot.__file__)"]
    assert subprocess.check_output(where, env=environment(variables), text=True).startswith(str(folder))
    return variables


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    if request.param == "sqlite":
        return {}
    url = request.getfixturevalue("postgres").new_database()
    return {"DATABASE_URL": url, "SECRET_KEY": "k7Qm2xV9pL4sT8wZ1cB6nH3jR5yD0fGa7Qm2xV9pL4s"}


@pytest.mark.slow
def test_cards_totals_sign_ins_schedules_feeds_and_receipts_outlast_the_upgrade(
    tmp_path, first_release, database
):
    bank = McpServer()

    @bank.tool(read_only=False)
    def pay(dollars: int) -> str:
        return "paid"

    with FakeSlack(timeout=40) as slack, FakeModel("openai") as model, bank, WatchedAlgoVesta() as broker:
        account = broker.open_account()
        mine = {"url": broker.link("${user:KEY}"), "events": broker.link("${user:KEY}", "events")}
        servers = {"bank": {"url": bank.url}, "mine": mine | {"userValues": {"KEY": "Your key"}}}
        settings = database | {"POLICY": POLICY, "MCP_CONFIG": json.dumps({"mcpServers": servers})}
        steps = {
            "pay sixty": call("pay-0", dollars=60),
            "pay thirty": call("pay-0", dollars=30),
            "pay twenty": call("pay-0", dollars=20),
            "follow my fills": call("follow_feed", server="mine"),
            "remind me": call("create_schedule", task="Water the plants.", in_minutes=1),
            "show my portfolio": call("get_portfolio_context-1"),
            "Water the plants.": say("Time to water."),
        }

        def respond(request):
            if results := request.messages[-1].results:
                return say(f"Result: {results[-1].text[:200]} Over.")
            return next(step for words, step in steps.items() if words in request.messages[-1].text)

        def result(thread):
            return thread.wait_for_message(lambda m: "Over." in m.text and not m.streaming).full_text

        def approved(words):
            thread = slack.mention(words)
            thread.wait_for_card().click("Approve")
            result(thread)
            return thread

        def fills():
            posts = slack.conversation(slack.dm_channel()).bot_messages
            return [post.full_text for post in posts if "mine: fill" in post.full_text]

        def receipts(*arguments, code=()):
            done = collmbo("receipts", *arguments, cwd=tmp_path, env=settings | dict(code))
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        model.respond_with(respond)
        with Bot(tmp_path, slack, model, settings, first_release) as old:
            old.ready()
            approved("pay sixty")
            slack.open_home().click("Connect")
            modal = slack.wait_for_modal()
            slack.wait_for(lambda: modal.labels)
            assert modal.submit({modal.labels[0]: broker.issue(account)}) == {}
            slack.wait_for(lambda: "Disconnect" in slack.homes[slack.user.id].buttons)
            approved("follow my fills")
            slack.wait_for(lambda: broker.listeners)
            account.emit("fill", order=1)
            slack.wait_for(fills)
            waiting = slack.mention("pay thirty")
            card = waiting.wait_for_card()
            approved("remind me")
            assert old.stop() == 0
        assert not [each for each in model.requests if "Water the plants." in each.messages[-1].text]
        *old_receipts, _ = receipts("export", code=first_release).splitlines()
        account.emit("fill", order=2)

        with Bot(tmp_path, slack, model, settings) as new:
            new.ready()
            card.click("Approve")
            assert "paid" in result(waiting)
            assert "Weekly cap" in result(slack.mention("pay twenty"))
            assert [each.arguments["dollars"] for each in bank.calls] == [60, 30]
            assert '"ok": true' in result(slack.dm("show my portfolio")).replace('":t', '": t')
            slack.wait_for(lambda: len(fills()) > 1)
            assert fills() == ["mine: fill\norder: 1", "mine: fill\norder: 2"]
            slack.timeout = 120
            slack.wait_for(lambda: any("Time to water." in m.text for m in slack.channel.messages.values()))
            assert new.stop() == 0
            assert [record for record in new.records if record["level"] == "ERROR"] == []
        assert len(old_receipts) == 3
        assert receipts("export").splitlines()[:3] == old_receipts
        receipts("verify")
