from dataclasses import replace

import pytest

from collmbo_bot.core.questions import Field, Question
from collmbo_bot.core.toolbox import ServerPrompt
from collmbo_bot.core.tools import Outcome, Server
from collmbo_bot.slack.actions.prompts import GONE, NOT_HERE
from collmbo_bot.slack.people.access_check import MEMBERS_ONLY
from tests.fakes.slack.interactions import Card

REVIEW = ServerPrompt(
    Server("git", "git-1"), "review", Question("Review a branch", (Field("branch", "Branch"),))
)


def run_prompt(rig, text, channel=None):
    slack = rig.slack
    rig.toolbox.offered, rig.toolbox.text = [REVIEW], text
    listing = slack.command("/collmbo", "prompts", channel=channel).wait_for_reply()
    clicked = Card(listing, slack.user).click("Start")
    slack.wait_for_modal().submit({"Branch": "main"})
    return clicked


@pytest.mark.parametrize("text", ["", "help", "no such thing"])
def test_help_is_private_and_lists_the_subcommands(slack, rig, text):
    reply = slack.command("/collmbo", text).wait_for_reply()

    assert "/collmbo prompts" in reply.text
    assert reply.only_for is slack.user


def test_the_home_tab_says_how_to_ask(slack, rig):
    assert f"Mention <@{slack.bot.id}>" in slack.open_home().text


def test_a_guest_cannot_list_prompts(slack, rig):
    guest = slack.add_user("visitor", guest=True)

    assert slack.command("/collmbo", "prompts", user=guest).wait_for_reply().text == MEMBERS_ONLY


def test_hundreds_of_prompts_can_be_searched(slack, rig):
    rig.toolbox.offered = [ServerPrompt(REVIEW.server, f"task-{n}", Question("x" * 900)) for n in range(300)]

    assert "275 more" in slack.command("/collmbo", "prompts").wait_for_reply().text
    assert slack.command("/collmbo", "Prompts\u3000TASK-299").wait_for_reply().buttons == ["Start"]


def test_a_prompt_is_posted_for_all_to_see_and_runs_as_its_persons_turn(slack, rig):
    run_prompt(rig, "Review {branch} & tell <!channel>")

    request = rig.request()
    posted = slack.conversation().wait_for_message(lambda message: not message.only_for)
    assert "Review main & tell <!channel>" in posted.text
    assert posted.pings == [f"@{slack.user.id}"]
    assert request.key == f"{slack.channel.id}:{posted.ts}"
    turn_context = rig.read(request)
    assert (turn_context.requester.id, turn_context.posts[0].text) == (
        slack.user.id,
        "Review main & tell <!channel>",
    )


def test_a_long_prompt_arrives_whole_and_runs_once(rig):
    text = "A line of the prompt.\n" * 1_100 + "End."
    run_prompt(rig, text)

    assert "".join(post.text for post in rig.read().posts) == text
    assert len(rig.stored()) == 1


def test_a_prompt_in_a_shared_channel_gets_no_tools(slack, rig):
    run_prompt(rig, "Review", slack.add_channel("partners", shared=True))

    assert not rig.read().tools_allowed


def test_a_prompt_where_the_bot_hears_nothing_asks_for_an_invitation(slack, rig):
    assert (
        run_prompt(rig, "Review", slack.add_channel("other", member=False)).wait_for_reply().text == NOT_HERE
    )


def test_a_servers_failure_is_told_without_its_secrets(rig):
    rig.toolbox.outcome = Outcome.FAILED
    told = run_prompt(rig, "No answer from https://git.example/mcp/hunter2hunter2").wait_for_reply().text

    assert "could not give the prompt" in told
    assert "hunter2" not in told


def test_a_prompt_from_someones_own_account_starts_in_their_dm(slack, rig):
    rig.toolbox.offered = [ServerPrompt(Server("bank", "bank-1"), "audit", Question(""), private=True)]
    rig.toolbox.text = "Audit my 1,234 dollars."

    Card(slack.command("/collmbo", "prompts").wait_for_reply(), slack.user).click("Start")

    assert rig.request().channel == slack.dm_channel().id
    assert slack.conversation().bot_messages == []


def test_a_prompt_that_is_too_long_to_post_is_refused_with_its_size(slack, rig):
    assert "100,001 characters" in run_prompt(rig, "x" * 100_001).wait_for_reply().text
    assert slack.conversation().bot_messages == []


def test_someone_who_could_not_be_checked_starts_no_prompt(slack, start):
    slack.scopes -= {"users:read"}

    assert "I can't start a prompt" in run_prompt(start(), "Review").wait_for_reply().text


def test_a_prompt_whose_form_has_changed_is_not_filled_in_by_position(slack, rig):
    rig.toolbox.offered = [REVIEW]
    listing = Card(slack.command("/collmbo", "prompts").wait_for_reply(), slack.user)
    listing.click("Start")
    form = slack.wait_for_modal()

    rig.toolbox.offered = [replace(REVIEW, form=Question("Review a tag", (Field("tag", "Tag"),)))]

    form.submit({"Branch": "main"})
    assert form.text == listing.click("Start").wait_for_reply().text == GONE


def test_a_secret_in_a_prompt_is_not_posted(slack, rig):
    run_prompt(rig, f"Review with {slack.app_token}")

    text = rig.read().posts[0].text
    assert text.startswith("Review with ")
    assert slack.app_token not in text
