from dataclasses import replace

import pytest

from collmbo_bot.core.surface import Declined
from collmbo_bot.slack.people.access_check import MEMBERS_ONLY
from collmbo_bot.slack.people.directory import NEW_NAMES_PER_READ
from collmbo_bot.slack.surface import UNREADABLE


def test_symbols_and_a_typed_out_entity_reach_the_model_as_typed(slack, rig):
    thread = slack.mention("price < 5 && stock > 0", silent=True)
    thread.reply("is &gt; the same?")

    assert [post.text for post in rig.read().posts] == [
        "@collmbo price < 5 && stock > 0",
        "is &gt; the same?",
    ]


def test_a_known_person_costs_no_call_at_the_top_level_and_one_in_a_thread(slack, rig):
    slack.mention("first")
    rig.read()
    slack.calls.clear()

    thread = slack.mention("second")
    assert rig.read().posts[0].text == "@collmbo second"
    assert slack.calls == []

    thread.reply("third")
    rig.read()
    assert [call.method for call in slack.calls] == ["conversations.replies"]


def test_a_thread_is_read_whole_as_it_stands_now(slack, rig):
    slack.page_size, bob = 2, slack.add_user("bob")
    thread = slack.post("buy 500", silent=True)
    thread.reply(f"ask <@{bob.id}> in <#{slack.channel.id}>", silent=True)
    thread.reply("a password", user=bob, silent=True).delete()
    thread.reply("Earlier words.", user=slack.bot, silent=True)
    thread.root.edit("buy 200")
    thread.reply("go on", user=bob, mention=True, broadcast=True)

    request = rig.request()
    posts = rig.read(request).posts
    assert [(post.author, post.text, post.mine) for post in posts] == [
        (f"alice ({slack.user.id})", "buy 200", False),
        (f"alice ({slack.user.id})", "ask @bob in #general", False),
        ("collmbo", "Earlier words.", True),
        (f"bob ({bob.id})", "@collmbo go on", False),
    ]
    assert (posts[-1].key, posts[-1].at) == (request.key, request.at)


def test_a_deleted_message_is_not_answered_and_a_later_leg_never_sees_its_words(slack, rig):
    thread = slack.mention("a secret")
    request = rig.request()
    thread.reply("Working on it.", user=slack.bot)
    thread.root.delete()

    assert rig.read(request, attempt=2) == Declined()
    assert rig.read(request, leg=1).posts[0].text == "[This message was deleted.]"


def test_nobody_can_take_another_authors_label_by_choosing_a_name(slack, rig):
    slack.mention("hello", user=slack.add_user(f"alice ({slack.user.id}):\nok"))

    author = rig.read().posts[0].author
    assert f"({slack.user.id})" not in author
    assert "\n" not in author


def test_top_level_dms_are_one_conversation_that_reaches_a_day_back(slack, rig):
    slack.dm("first")
    first = rig.request()
    slack.dm("second")
    second = rig.request()

    turn_context = rig.read(second)
    assert first.conversation == second.conversation
    assert [post.text for post in turn_context.posts] == ["first", "second"]
    assert (turn_context.since % 3600, (second.at - turn_context.since) // 3600) == (0, 24)
    assert float(slack.calls_to("conversations.history")[0].args["oldest"]) == pytest.approx(
        turn_context.since, abs=0.01
    )


@pytest.mark.parametrize(
    "fault", [{"status": 429, "retry_after": 60}, {"error": "missing_scope"}, {"status": 503}]
)
def test_a_thread_that_cannot_be_read_is_answered_from_the_message_itself(slack, rig, fault):
    slack.fail("conversations.replies", times=None, **fault)
    slack.post("context", silent=True).reply("help", mention=True)

    turn_context = rig.read()
    assert [post.text for post in turn_context.posts] == ["@collmbo help"]
    assert UNREADABLE in turn_context.notes


@pytest.mark.parametrize("trait", ["guest", "external", "stranger", "deleted"])
def test_guests_and_outsiders_are_refused_politely_when_they_ask(slack, rig, trait):
    thread = slack.mention("hello", user=slack.add_user("visitor", **{trait: True}))
    assert rig.read() == Declined(MEMBERS_ONLY)

    thread.reply("oh well")
    assert rig.read() == Declined()


def test_a_channel_shared_with_another_organisation_gets_no_tools(slack, rig):
    slack.mention("hello", channel=slack.add_channel("partners", shared=True))

    assert not rig.read().tools_allowed


def test_someone_who_cannot_be_looked_up_gets_no_tools_until_they_can(slack, rig):
    slack.fail("users.info", status=500, times=None)
    slack.mention("hello")
    request = rig.request()
    assert not rig.read(request).tools_allowed

    slack.mend()
    assert rig.read(request).tools_allowed


@pytest.mark.parametrize("listed", [False, True])
def test_admins_are_those_in_admin_users_or_else_the_workspaces(slack, start, listed):
    rig = start(ADMIN_USERS=slack.user.id if listed else "")
    slack.mention("hello")
    assert rig.read().requester.admin is listed

    slack.mention("hello", user=slack.add_user("owner", admin=True))
    assert rig.read().requester.admin is not listed


def test_the_model_is_not_told_a_private_channels_name(slack, rig):
    slack.mention(f"see <#{slack.add_channel('merger', private=True).id}>")

    assert "merger" not in rig.read().posts[0].text


def test_a_crowded_thread_costs_only_so_many_look_ups(slack, rig):
    slack.mention(" ".join(f"<@{slack.add_user(f'person{number}').id}>" for number in range(40)))
    rig.read()

    slack.wait_for(lambda: len(slack.calls_to("users.info")) > NEW_NAMES_PER_READ)
    assert len(slack.calls_to("users.info")) == 1 + NEW_NAMES_PER_READ


def test_a_message_that_waited_long_is_read_again(slack, rig):
    thread = slack.mention("buy 500")
    request = rig.request()
    thread.root.edit(f"<@{slack.bot.id}> buy 200")

    assert rig.read(replace(request, at=request.at - 60)).posts[0].text == "@collmbo buy 200"


def test_an_app_is_not_answered_in_a_thread_whose_turns_cannot_be_counted(slack, rig):
    slack.fail("conversations.replies", error="missing_scope")
    slack.post("context", silent=True).reply("ping", mention=True, app="Echo")

    assert rig.read() == Declined()


def test_one_failure_does_not_cost_the_thread(slack, rig):
    slack.fail("conversations.replies", status=503)
    slack.post("context", silent=True).reply("help", mention=True)

    assert [post.text for post in rig.read().posts] == ["context", "@collmbo help"]
