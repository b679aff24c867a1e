"""ALLOWED_USERS and ALLOWED_CHANNELS through the real `collmbo run`, on a bot whose database is not kept."""

import os
from types import SimpleNamespace

import pytest

from collmbo_bot.slack.actions.freeze import LOST_AT_DEPLOY
from collmbo_bot.slack.people.access_check import NOT_HERE, NOT_LISTED
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.harness import Bot
from tests.slack.test_guarded import travel_server

# Holds up the loading of tools until the test has opened the pipe.
SLOW_TO_LOAD = '''
open("go").close()

def now() -> str:
    """The time."""
'''


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    (folder / "slow_to_load.py").write_text(SLOW_TO_LOAD)
    os.mkfifo(folder / "go")
    with FakeSlack() as slack, FakeModel("openai") as model, travel_server() as server:
        world = SimpleNamespace(slack=slack, model=model, server=server)
        world.boss, world.bob = slack.add_user("boss", admin=True), slack.add_user("bob")
        world.partner = slack.add_user("partner", external=True)
        world.joint = slack.add_channel("joint", shared=True)
        slack.add_group("desk", [slack.user])
        variables = {
            "MCP_SERVER_URL": server.url,
            "TOOLS_MODULE_NAME": "slow_to_load",
            "ALLOWED_USERS": f"@desk, {world.partner.id}",
            "ALLOWED_CHANNELS": f"{slack.channel.id} {world.joint.id}",
            "POLICY": "rules: [{name: No interns, tool: quote, group: interns, then: deny}]",
            # Only its presence is read while no write is sent.
            "ECS_CONTAINER_METADATA_URI_V4": slack.base_url,
        }
        slack.add_group("interns")
        slack.fail("usergroups.list", error="missing_scope", times=None)
        slack.scopes -= {"files:write"}
        with Bot(folder, slack, model, **variables) as bot:
            world.bot = bot
            slack.wait_until_connected(timeout=90)
            world.early_freeze = slack.command("/collmbo", "freeze", user=world.boss).wait_for_reply()
            world.early_log = bot.log
            slack.command("/collmbo", "unfreeze", user=world.boss).wait_for_reply()
            (folder / "go").write_text("")
            bot.ready().wait_for_log("is up")
            model.will(call("quote-0"), say("No tools."))
            world.blind = [slack.mention("a quote", user=user) for user in (world.partner, slack.user)]
            world.blind_answers = [thread.wait_for_answer() for thread in world.blind]
            world.blind_calls = list(server.calls)
            slack.mend()
            yield world


@pytest.fixture
def world(shared):
    shared.model.reset()
    shared.model.respond_with(lambda _: say("Hello."))
    yield shared
    shared.bot.wait_until_idle()


def test_an_unlisted_admin_can_freeze_before_tools_have_loaded_and_learns_that_a_deploy_undoes_it(world):
    assert "All writes are frozen" in world.early_freeze.text
    assert LOST_AT_DEPLOY in world.early_freeze.text
    assert "Collmbo is ready" not in world.early_log


def test_while_groups_cannot_be_read_no_tool_runs_and_nobody_gets_in_by_a_group(world):
    assert world.blind_calls == []
    [note] = world.slack.wait_for(
        lambda: [each for each in world.slack.ephemerals if each.only_for is world.partner]
    )
    assert "could not read Slack's user groups (missing_scope)" in note.text
    assert "can't tell whether I may help you" in world.blind_answers[1]


def test_only_the_listed_people_are_answered(world):
    slack = world.slack
    workflow = slack.mention("hello", app="Workflow")

    assert slack.mention("hello").wait_for_answer() == "Hello."
    for user in (world.bob, world.boss):
        assert slack.mention("hello", user=user).wait_for_answer() == NOT_LISTED
    assert (len(world.model.requests), workflow.bot_messages) == (1, [])


def test_only_the_listed_channels_are_served(world):
    slack, other = world.slack, world.slack.add_channel("random")

    assert slack.mention("hello", channel=other).wait_for_answer() == NOT_HERE
    assert slack.dm("hello").wait_for_answer() == NOT_HERE
    assert slack.command("/collmbo", "prompts", channel=other).wait_for_reply().text == NOT_HERE
    assert world.model.requests == []


def test_a_named_outsider_gets_tools_in_a_named_shared_channel(world):
    world.model.will(call("quote-0"))
    world.slack.mention("a quote", user=world.partner, channel=world.joint).wait_for_answer()

    assert world.model.requests[-1].results == ["12 dollars"]


def test_an_app_that_may_not_post_files_is_offered_no_tool_that_makes_one(world):
    world.slack.mention("a chart, please").wait_for_answer()

    assert world.model.requests[0].tools.keys() & {"quote-0", "attach_file", "draw_chart"} == {"quote-0"}


def test_the_list_binds_clicks_commands_and_the_home_tab(world):
    slack = world.slack
    world.model.will(call("book-0"))
    thread = slack.mention("book")
    thread.wait_for_card().click("Deny", user=world.bob)

    assert thread.wait_for_ephemeral().text == NOT_LISTED
    assert slack.command("/collmbo", "grants", user=world.bob).wait_for_reply().text == NOT_LISTED
    assert slack.open_home(world.bob).text == NOT_LISTED
    assert slack.open_home(world.boss).buttons == ["Freeze", "Choose dates"]
