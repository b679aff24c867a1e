import pytest

from collmbo_bot.core.approvals import Vote
from collmbo_bot.core.events import Resumable
from collmbo_bot.slack.actions.stops import says_stop
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.people.access_check import MEMBERS_ONLY
from collmbo_bot.slack.views.cards import resume_card


@pytest.mark.parametrize(
    ("markup", "about", "stops"),
    [
        ("<@UBOT> *ＳＴＯＰ*, please.", {"person": "U1"}, True),
        ("stop at 500", {"person": "U1"}, False),
        ("<@U2> stop", {"person": "U1", "to_others": True}, False),
        ("stop", {"person": "U1", "lead_in": True}, False),
        ("stop", {"app": "Alerts"}, False),
    ],
)
def test_only_the_word_alone_from_a_person_to_the_bot_means_stop(markup, about, stops):
    assert says_stop(InboundMessage("2.0", "1.0", markup, **about)) is stops


@pytest.mark.parametrize("mention", [False, True])
def test_a_stop_that_is_delivered_again_does_not_become_a_request(slack, rig, mention):
    thread = slack.mention("a long story")
    first = rig.request()
    stop = thread.reply("stop", mention=mention)
    slack.wait_until_acknowledged()

    with slack.changing():
        slack.workspace.emit("message.channels", stop.wire() | {"channel": thread.channel.id})

    assert (rig.stored(), rig.turn_service.stopped) == ([first], {first.key})


def test_a_mention_alone_stops_nothing_because_another_process_may_get_the_message(slack, rig):
    thread = slack.mention("a long story")
    first = rig.request()
    slack.events = {"app_mention"}

    thread.reply("stop", mention=True)

    assert (rig.stored(), rig.turn_service.stopped) == ([first], set())


def test_retry_never_counts_for_a_guest(slack, rig):
    rig.turn_service.resume = lambda *_: Vote.COUNTED
    thread = rig.show(resume_card(Resumable("turn", 0, failed=True)))
    card = thread.wait_for_card()
    card.click("Retry", user=slack.add_user("visitor", guest=True))
    assert thread.wait_for_ephemeral().text == MEMBERS_ONLY

    card.click("Retry")

    slack.wait_for(lambda: card.message.full_text == "Taken up again.")
