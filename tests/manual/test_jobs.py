"""The pages on skills and triggers, followed from Slack with their own examples."""

import pytest

from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.manual.pages import fenced


@pytest.fixture
def tracker():
    server = McpServer()
    server.tool(lambda title: f"Filed: {title}", name="create_issue")
    with server:
        yield server


def test_the_skills_pages_two_files_reach_the_model(start_bot, tmp_path):
    folder = tmp_path / "skills/expenses"
    folder.mkdir(parents=True)
    for name, text in zip(("SKILL.md", "limits.md"), fenced("docs/skills.md", "markdown"), strict=True):
        (folder / name).write_text(text)
    steps = call("load_skill", name="expenses"), call("load_skill", name="expenses", file="limits.md")

    asked = start_bot(SKILLS=tmp_path / "skills").dm("What may I spend on a hotel?", *steps).finish()

    assert "read limits.md" in asked.results[0]
    assert "15,000 yen a night" in asked.results[1]


def test_the_triggers_pages_rule_lets_an_alert_make_a_write_with_no_card(start_bot, tracker):
    (policy,) = fenced("docs/triggers.md", "yaml")
    bot = start_bot(servers={"tracker": tracker}, POLICY=policy)
    bot.slack.post("Test alert", app="Datadog", silent=True)
    bot.ask(
        "Whenever Datadog posts, file it.", call("create_trigger", task="File it.", app="Datadog")
    ).approve()
    bot.model.will(call("create_issue-0", title="Disk full"), say("Done."))

    alert = bot.slack.post("Disk full", app="Datadog")

    alert.wait_for_message(lambda message: "Done." in message.text)
    assert bot.model.requests[-1].results == ["Filed: Disk full"]
