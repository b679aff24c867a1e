import logging

import pytest

from collmbo_bot.core.surface import Declined
from collmbo_bot.core.turns import Request
from collmbo_bot.engine.notices import BUSY
from collmbo_bot.slack.inbound.listener import PROBES_A_MINUTE
from tests.fakes.slack import MINIMAL_EVENTS, MINIMAL_SCOPES


def test_a_burst_of_mentions_each_delivered_four_times_is_stored_once_each(slack, rig):
    slack.duplicate_events = True
    threads = [slack.mention(f"question {number}") for number in range(50)]

    assert {request.key for request in rig.stored()} == {f"{slack.channel.id}:{each.ts}" for each in threads}


def test_a_message_that_could_not_be_stored_is_delivered_again(slack, rig):
    slack.redeliver_after, rig.turn_service.failures = 0.3, 1
    slack.dm("hello")

    assert rig.read().posts[-1].text == "hello"
    assert rig.turn_service.failures == 0


def test_the_scopes_and_events_of_the_older_app_are_enough(slack, start):
    slack.scopes, slack.events = MINIMAL_SCOPES, MINIMAL_EVENTS
    rig = start()
    slack.mention(f"see <#{slack.channel.id}>")

    turn_context = rig.read()
    assert (turn_context.requester.name, turn_context.tools_allowed) == ("alice", True)
    assert [call for call in slack.calls if call.error] == []


def test_an_edit_is_answered_only_if_it_adds_the_mention(slack, rig):
    old = slack.mention("from before the database", silent=True)
    old.root.edit(f"<@{slack.bot.id}> a typo mended")
    assert rig.stored() == []

    slack.post("what time is it?").root.edit(f"<@{slack.bot.id}> what time is it?")
    assert rig.read().posts[0].text == "@collmbo what time is it?"


@pytest.mark.parametrize("listening", [True, False])
def test_a_reply_that_is_edited_to_add_the_mention_gets_exactly_one_answer(slack, rig, listening):
    thread = slack.mention("hello")
    rig.request()
    if not listening:
        thread.reply("<!here> look at this")
    reply = thread.reply("and tomorrow?")
    first = rig.request()
    reply.edit(f"<@{slack.bot.id}> and tomorrow?")

    answering, silent = (first, rig.request()) if listening else (rig.request(), first)
    post = rig.read(answering).posts[-1]
    assert (post.key, post.text) == (answering.key, "@collmbo and tomorrow?")
    assert rig.read(silent) == Declined()


def test_unrelated_threads_are_never_stored_and_cost_one_look_at_most(slack, rig):
    for thread in (slack.post("new"), slack.post("older than the process", silent=True)):
        for number in range(3):
            slack.wait_until_acknowledged()
            thread.reply(f"chatter {number}")

    assert rig.stored() == []
    assert len(slack.calls_to("conversations.replies")) == 1


def test_a_thread_that_began_with_a_mention_before_the_database_is_followed(slack, rig):
    thread = slack.mention("long ago", silent=True)
    slack.redeliver_after = 0.3
    slack.fail("conversations.replies", status=500, times=2)
    thread.reply("and now?", user=slack.add_user("bob"))

    assert [post.text for post in rig.read().posts] == ["@collmbo long ago", "and now?"]


def test_a_second_bot_that_says_noted_is_ignored_and_the_next_person_is_answered(slack, rig):
    thread = slack.mention("hello")
    rig.request()
    thread.reply("Hello.", user=slack.bot)
    thread.reply("noted", user=slack.add_user("scribe", bot=True))
    assert len(rig.stored()) == 1

    thread.reply("and me?", user=slack.add_user("bob"))
    assert rig.read().requester.name == "bob"


def test_once_people_talk_to_each_other_it_waits_for_a_mention(slack, rig):
    thread, bob = slack.mention("hello"), slack.add_user("bob")
    rig.request()
    thread.reply(f"<@{bob.id}> what do you think?")
    thread.reply("fine by me", user=bob)

    assert rig.read() == Declined()
    assert len(rig.stored()) == 2


def test_a_workflow_that_mentions_it_in_an_attachment_gets_a_turn_with_no_requester(slack, rig):
    slack.post("", app="Alerts", attachments=[{"text": f"<@{slack.bot.id}> disk full"}])

    turn_context = rig.read()
    assert (turn_context.requester, turn_context.posts[0].author) == (None, "Alerts (app)")


def test_past_the_backlog_the_person_is_told_once(slack, rig):
    rig.turn_service.busy = True
    thread = slack.mention("hello")

    assert thread.wait_for_answer() == BUSY.text
    assert rig.turn_service.dismissed.get(timeout=30) in rig.turn_service.requests
    slack.wait_until_acknowledged()
    rig.bot.close()
    assert len(thread.bot_messages) == 1


def test_events_that_it_has_no_use_for_are_acknowledged_without_noise(slack, rig, caplog):
    slack.events |= {"reaction_added"}
    slack.workspace.emit("reaction_added", {"type": "reaction_added", "user": slack.user.id})
    slack.post("joined", subtype="channel_join")
    slack.post("oops").root.delete()

    assert rig.stored() == []
    # Threads that other tests left behind log here too.
    ours = [record for record in caplog.records if record.name in ("collmbo_bot.slack.bot", "slack_bolt")]
    assert [record for record in ours if record.levelno >= logging.WARNING] == []


def test_chatter_in_an_old_thread_that_slack_will_not_show_is_let_go(slack, rig):
    slack.fail("conversations.replies", error="missing_scope", times=None)
    slack.post("long ago", silent=True).reply("chatter")

    assert rig.stored() == []


def test_a_thread_whose_mention_went_to_another_process_is_followed(slack, rig):
    thread = slack.post("a plan")
    slack.wait_until_acknowledged()
    mention = thread.reply("is it good?", mention=True, silent=True)
    rig.turn_service.requests["theirs"] = Request(
        "theirs", f"{slack.channel.id}:{thread.ts}", "", None, float(mention.ts)
    )

    thread.reply("and why?")

    assert rig.read().posts[-1].text == "and why?"


def test_past_the_backlog_people_who_talk_to_each_other_are_not_interrupted(slack, rig):
    thread = slack.mention("hello", silent=True)
    thread.reply("<!here> thoughts?", silent=True)
    rig.turn_service.busy = True

    thread.reply("fine by me")

    rig.turn_service.dismissed.get(timeout=30)
    assert thread.bot_messages == []


THROUGH_AN_APP = {"bot_id": "B0RELAY", "app_id": "A0RELAY", "bot_profile": {"name": "Relay"}}


@pytest.mark.parametrize(
    "stamp", [THROUGH_AN_APP, {"app_id": "A0RELAY"}, {"bot_id": None}, {"subtype": "new_kind_of_post"}]
)
def test_a_person_stays_a_person_whatever_they_write_through(slack, rig, stamp):
    slack.dm("hello", **stamp)

    turn_context = rig.read()
    assert (turn_context.requester.name, turn_context.posts[-1].author) == (
        "alice",
        f"alice ({slack.user.id})",
    )


def test_the_footer_that_names_a_persons_app_does_not_address_that_app(slack, rig):
    thread, relay = slack.mention("hello"), slack.add_user("relay", bot=True)
    rig.request()
    footer = {"type": "context", "elements": [{"type": "mrkdwn", "text": f"*Sent using* <@{relay.id}>"}]}
    body = {"type": "section", "text": {"type": "mrkdwn", "text": "and then?"}}
    thread.reply("and then?", blocks=[body, footer], **THROUGH_AN_APP)

    assert rig.read().requester.name == "alice"


def test_an_author_whom_slack_does_not_confirm_as_a_person_gets_no_persons_rights(slack, rig):
    slack.fail("users.info", status=503, times=None)
    slack.mention("hello", **THROUGH_AN_APP)

    assert rig.request().requester is None


@pytest.mark.parametrize(
    "notice",
    [
        {"user": "USLACK"},
        {"user": "USLACKBOT", "subtype": "slackbot_response"},
        {"subtype": "channel_topic"},
        {"subtype": "reminder_add"},
        {"subtype": "new_kind_of_notice"},
    ],
)
def test_slacks_own_notices_start_no_turn_even_in_a_dm_and_with_a_mention(slack, rig, notice):
    event = {"type": "message", "channel": slack.dm_channel().id, "user": slack.user.id, "ts": "1.000001"}
    with slack.changing():
        slack.workspace.emit("message.im", event | {"text": f"<@{slack.bot.id}> was archived"} | notice)

    assert rig.stored() == []


def test_chatter_in_many_old_threads_is_acknowledged_and_leaves_the_quota_to_answers(slack, rig):
    slack.quotas = True
    for number in range(120):
        slack.post(f"old {number}", silent=True).reply("chatter")
    assert rig.stored() == []
    assert len(slack.calls_to("conversations.replies")) <= PROBES_A_MINUTE

    slack.post("the plan", silent=True).reply("is it good?", mention=True)

    assert rig.read().posts[0].text == "the plan"


def test_chatter_is_acknowledged_while_slack_is_down(slack, rig):
    slack.fail("conversations.replies", status=503, times=None)
    slack.post("long ago", silent=True).reply("chatter")

    assert rig.stored() == []


def test_a_reply_without_a_mention_gets_no_answer_if_its_thread_cannot_be_read(slack, rig):
    thread = slack.mention("hello")
    rig.request()
    thread.reply("<!here> thoughts?")
    slack.fail("conversations.replies", status=429, retry_after=60)
    thread.reply("fine by me", user=slack.add_user("bob"))

    assert rig.read() == Declined()


def test_people_who_talk_on_in_the_bots_thread_cost_one_read_until_any_process_takes_a_mention(slack, rig):
    thread = slack.mention("hello")
    rig.request()
    thread.reply("<!here> thoughts?")
    for number in range(20):
        thread.reply(f"chatter {number}")
        assert rig.read() == Declined()
    assert len(slack.calls_to("conversations.replies")) == 1

    thread.reply("and you?", mention=True)
    rig.request()
    thread.reply("and why?")

    assert rig.read().posts[-1].text == "and why?"


def test_a_reply_that_was_passed_over_in_doubt_is_answered_once_an_edit_adds_the_mention(slack, rig):
    slack.fail("conversations.replies", error="missing_scope")
    reply = slack.mention("long ago", silent=True).reply("and now?")
    assert rig.stored() == []

    slack.duplicate_events = True
    reply.edit(f"<@{slack.bot.id}> and now?")

    (request,) = rig.stored()
    assert rig.read(request).posts[-1].text == "@collmbo and now?"
