import pytest

from collmbo_bot.core.turns import Turn
from collmbo_bot.slack.actions.shares import GONE
from collmbo_bot.slack.people.access_check import NOT_HERE
from collmbo_bot.slack.views.cards import share_card


def share(rig, *, stored=True):
    """The private thread and the one where it was asked."""
    asked = rig.slack.post("my balance?", silent=True)
    rig.turn_service.private_answer = ("You hold 12.", f"{asked.channel.id}:{asked.ts}") if stored else None
    private = rig.show(share_card("turn"), rig.slack.dm_channel())
    private.wait_for_card().click("Share")
    return private, asked


@pytest.mark.parametrize(("stored", "channels", "note"), [(False, "", GONE), (True, "dm", NOT_HERE)])
def test_nothing_is_shared_once_the_answer_is_gone_or_its_channel_is_not_served(
    start, stored, channels, note
):
    rig = start(ALLOWED_CHANNELS=channels)
    private, _ = share(rig, stored=stored)

    assert private.wait_for_ephemeral().text == note
    assert rig.stored() == []


def test_a_shared_answer_is_a_turn_that_posts_it_in_the_thread(rig):
    _, asked = share(rig)
    rig.bot.surface.reply(Turn("turn", rig.request()), lambda _: None).finish()

    assert asked.wait_for_answer().endswith("You hold 12.")
