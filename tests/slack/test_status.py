"""What a person sees before the first word: the thread's status, and private notes."""

import pytest

from collmbo_bot.core.messages import Text
from collmbo_bot.slack import surface
from collmbo_bot.slack.outbound.delays import SendDelays

METHOD = "assistant.threads.setStatus"


@pytest.mark.parametrize("ask", ["mention", "dm"])
def test_a_status_shows_and_is_renewed_until_the_first_word(slack, rig, ask, monkeypatch):
    monkeypatch.setattr(surface, "SendDelays", lambda: SendDelays(status_renewal=0.05))
    thread = getattr(slack, ask)("think hard")
    _, reply = rig.begin()

    slack.wait_for(lambda: len(slack.calls_to(METHOD)) > 1)
    assert thread.channel.status(thread.ts) == "is thinking…"
    reply.show(Text("Yes."))

    slack.wait_for(lambda: slack.calls_to(METHOD)[-1].args["status"] == "")
    reply.finish()
    assert (thread.wait_for_answer(), thread.channel.status(thread.ts)) == ("Yes.", "")


@pytest.mark.parametrize("end", ["finish", "abandon"])
def test_a_turn_that_says_nothing_leaves_no_status(slack, rig, end):
    thread = slack.mention("think hard")
    _, reply = rig.begin()
    slack.wait_for(lambda: thread.channel.status(thread.ts))

    getattr(reply, end)()

    slack.wait_for(lambda: not thread.channel.status(thread.ts))


def test_a_status_that_slack_refuses_costs_the_answer_nothing(slack, rig):
    slack.fail(METHOD, status=429, retry_after=600)
    thread = slack.mention("think hard")
    _, reply = rig.begin()
    slack.wait_for(lambda: slack.calls_to(METHOD))

    reply.show(Text("Yes."))
    reply.finish()

    assert thread.wait_for_answer() == "Yes."


@pytest.mark.parametrize("has_replies", [False, True])
def test_a_private_note_is_seen_whether_or_not_its_thread_has_replies(slack, rig, has_replies):
    slack.fail("users.info", status=503, times=None)
    if has_replies:
        (thread := slack.post("context", silent=True)).reply("help", mention=True)
    else:
        thread = slack.mention("help")

    rig.begin()

    note = slack.wait_for_ephemeral()
    assert "no tools" in note.text
    assert note.thread_ts == (thread.ts if has_replies else None)
