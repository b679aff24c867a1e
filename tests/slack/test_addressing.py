import pytest

from collmbo_bot.core.surface import Declined
from collmbo_bot.slack.inbound.addressing import APP_TURNS_PER_THREAD, ENOUGH_OF_APPS, reason_not_to_answer
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin


def judge(script, dm=False):
    """Posts by a, b, app or me. "!" mentions the bot, "@" someone else."""
    thread = []
    for ts, post in enumerate(script.split()):
        who = post.rstrip("!@")
        author = {"app": {"app": "app"}, "me": {"mine": True}}.get(who, {"person": who})
        thread.append(InboundMessage(str(ts), "0", "", to_me="!" in post, to_others="@" in post, **author))
    return reason_not_to_answer(Origin("D1" if dm else "C1", thread[-1]), thread[-1], thread[:-1])


@pytest.mark.parametrize(
    "script",
    ["a!", "a b a!@", "a! me a", "a! me b a b", "a!@ b", "app! me a", "a! me a@ b b! me a", "a b! me b me b"],
)
def test_it_answers(script):
    assert judge(script) is None


@pytest.mark.parametrize(
    "script",
    [
        "a",
        "a a",
        "a! me",
        "a! me a@",
        "a! me a@ b",
        "a! me a@ b a",
        "a b! me a",
        "a b! me a b",
        "a b! me b@ b",
    ],
)
def test_it_keeps_quiet(script):
    assert judge(script) == Declined()


@pytest.mark.parametrize("start", ["a!", "b a!"])
def test_a_second_bot_is_not_answered_and_does_not_end_the_conversation(start):
    assert judge(f"{start} me app") == Declined()
    assert judge(f"{start} me app@ a") is None


def test_every_dm_from_a_person_is_answered():
    assert judge("a@", dm=True) is None
    assert judge("app", dm=True) == Declined()


def test_apps_get_so_many_turns_in_a_thread_then_one_notice_and_people_still_get_theirs():
    full = "app! me " * APP_TURNS_PER_THREAD
    assert judge(full.removesuffix("me ")) is None
    assert judge(full + "app!") == Declined(ENOUGH_OF_APPS)
    assert judge(full + "app! me app!") == Declined()
    assert judge(full + "app! a") is None
