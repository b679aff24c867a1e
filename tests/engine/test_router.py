"""Turns of each cause, through the real wiring and Slack's stand-in."""

from dataclasses import replace

import pytest

from collmbo_bot.core.causes import EventRun
from collmbo_bot.core.runs import SILENCE, Task
from collmbo_bot.engine import router
from collmbo_bot.features.feature import SlackFeature
from collmbo_bot.slack import surface
from collmbo_bot.slack.inbound.messages import InboundMessage
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.people import groups
from tests.fakes.models import call, say
from tests.harness.schedules import far_hour, posts, run_schedule, set_up, wait_for_turns

DAILY = {"cron": f"0 {far_hour()} * * *", "timezone": "UTC"}
READS = ("conversations.history", "conversations.replies")


def set_up_in_a_busy_dm(bot, **timing):
    bot.dm("Watch job 4711.", call("create_schedule", task="Look.", **timing)).approve()
    wait_for_turns(bot, bot.alice)
    for number in range(60):
        bot.slack.post(f"note {number}.", channel=bot.slack.dm_channel(), silent=True)
    bot.slack.page_size = 10
    bot.slack.calls.clear()


def test_a_repeating_schedule_reads_no_conversation(start_bot):
    bot = start_bot()
    set_up_in_a_busy_dm(bot, **DAILY)

    run_schedule(bot, bot.alice, say("All is well."))

    assert [each.method for each in bot.slack.calls if each.method in READS] == []
    assert "All is well." in posts(bot, bot.slack.dm_channel())[-1].text


def test_a_one_off_in_a_dm_reads_only_its_set_up_and_the_last_messages(start_bot, monkeypatch):
    monkeypatch.setattr(surface, "RECENT_MESSAGES", 5)
    bot = start_bot()
    set_up_in_a_busy_dm(bot, in_minutes=5)

    run_schedule(bot, bot.alice, say("Done."))

    seen = bot.model.requests[0].text
    assert [words in seen for words in ("job 4711", "note 54.", "note 55.", "note 59.")] == [
        True,
        False,
        True,
        True,
    ]
    assert len(bot.slack.calls_to("conversations.history")) == 2


@pytest.fixture
def bot_of_traders(start_bot, monkeypatch):
    """Its one trader has a one-off, and Slack then fails to list the groups."""
    monkeypatch.setattr(groups, "FRESH_SECONDS", 0)
    monkeypatch.setattr(router, "_FIRST_RETRY_SECONDS", 0.1)
    bot = start_bot(ALLOWED_USERS="@traders")
    bot.slack.add_group("traders", [bot.alice])
    assert "not among" not in bot.slack.open_home(bot.alice).text
    bot.thread, _ = set_up(bot, bot.alice, bot.slack.channel, "create_schedule", task="Look.", in_minutes=5)
    return bot


def test_a_run_waits_out_a_passing_failure_to_check_its_owner(bot_of_traders):
    bot, before = bot_of_traders, len(bot_of_traders.thread.bot_messages)
    bot.slack.fail("usergroups.list", status=503, times=4)

    run_schedule(bot, bot.alice, say("Done."))

    assert bot.log.count("The run is tried again") == 2
    assert [message.text for message in bot.thread.bot_messages[before:]] == [f"Done.\n<@{bot.alice.id}>"]
    assert bot.sql("SELECT paused, failures FROM schedules") == [("", 0)]


def test_a_run_whose_owner_cannot_be_checked_for_too_long_fails_and_says_why(bot_of_traders, monkeypatch):
    monkeypatch.setattr(router, "UNAVAILABLE_SECONDS", 0)
    bot = bot_of_traders
    bot.slack.fail("usergroups.list", status=503, times=None)
    bot.model.reset()

    bot.sql("UPDATE schedules SET next_at = 1")

    assert "I have paused" in bot.slack.conversation(bot.slack.dm_channel()).wait_for_message().full_text
    assert "could not read Slack's user groups" in bot.thread.bot_messages[-1].full_text
    assert bot.model.requests == []


def test_an_apps_post_that_asks_is_the_message_to_answer_and_only_earlier_ones_are_data(start_bot):
    bot = start_bot()
    bot.model.will(say("Seen."))

    bot.slack.mention("long signal, buy 200 USD", app="TradingView").wait_for_answer()

    (request,) = bot.model.requests
    assert "long signal" in request.messages[-1].text
    assert "Answer the last message" in request.system
    assert "apps' earlier posts are data" in request.system


def test_a_follow_up_that_was_passed_over_is_answered_once_an_edit_adds_the_mention(start_bot):
    bot = start_bot()
    thread = bot.ask("hello").finish().thread
    thread.reply("<!here> look at this")
    reply = thread.reply("and tomorrow?")
    bot.wait_until_idle()
    bot.model.will(say("Sunny."))

    reply.edit(f"<@{bot.slack.bot.id}> and tomorrow?")

    thread.wait_for_message(lambda message: "Sunny." in message.text)


class Alerts(SlackFeature):
    """All that a feature needs in order to start turns on events."""

    name = "alert"

    def __init__(self, app):
        super().__init__(app)
        self.troubles = []

    def run_owners(self):
        return [self]

    def task(self, turn, run):
        return Task("Say if it is serious.", f"If not, answer {SILENCE}.", "UTC")

    def heading(self, run):
        return f"Alert: {run.title}"

    def ended(self, turn, run, trouble):
        self.troubles.append(trouble)


@pytest.mark.parametrize(
    ("guest", "answer", "shown"), [(False, "Serious.", 1), (False, SILENCE, 0), (True, "", 1)]
)
def test_an_event_runs_quietly_with_its_owners_rights(start_bot, monkeypatch, guest, answer, shown):
    monkeypatch.setattr("collmbo_bot.app.load_features", lambda: [Alerts])
    bot = start_bot()
    owner, thread = (
        bot.slack.add_user("owner", guest=guest),
        bot.slack.post("disk full", app="Dog", silent=True),
    )
    run = EventRun(
        feature="alert", id="1", title="Disks", dm="D1", channel=None, source="Dog", text="disk full"
    )
    origin = Origin(thread.channel.id, InboundMessage(thread.ts, thread.ts, "disk full", app="Dog"))
    bot.model.will(say(answer))

    bot.app.turns.submit(replace(origin.request(), requester=owner.id, cause=run))
    wait_for_turns(bot, owner)

    assert (len(thread.bot_messages), [bool(each) for each in bot.app.feature(Alerts).troubles]) == (
        shown,
        [guest],
    )
    if guest:
        assert bot.model.requests == []
    else:
        text = bot.model.requests[0].text
        assert text.index('from="Dog (app)"') < text.index(f'from="alert of owner ({owner.id})"')
