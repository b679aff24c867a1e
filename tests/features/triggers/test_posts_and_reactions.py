"""Triggers on an app's post and on a reaction, from Slack."""

import pytest

from collmbo_bot.commands.erase import erase
from collmbo_bot.core.runs import SILENCE
from collmbo_bot.features.triggers import firing
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import Reaction, Trigger
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.access import MINIMAL_EVENTS, MINIMAL_SCOPES
from tests.features.triggers.steps import refusal, runs, set_trigger, wait_for_pause, will
from tests.harness.command import collmbo
from tests.harness.schedules import posts


def on_alerts(bot, **arguments):
    """Return a new user and a new channel, in which Datadog's posts fire their trigger."""
    user, channel = bot.newcomer()
    bot.slack.post("hello", channel=channel, app="Datadog", silent=True)
    set_trigger(bot, user, channel, app="datadog", **arguments)
    return user, channel


def test_only_the_app_on_the_card_fires_it_and_a_repeated_event_fires_once(bot, monkeypatch):
    user, channel = bot.newcomer()
    first = bot.slack.post("hello", channel=channel, app="Datadog", silent=True).root
    card, _ = set_trigger(bot, user, channel, app="Datadog", contains="disk")
    will(bot, "Serious.")
    monkeypatch.setattr(bot.slack, "duplicate_events", True)

    bot.slack.post("disk full", channel=channel, app="Impostor", username="Datadog")
    bot.slack.post("disk full", channel=channel, user=user)
    bot.slack.post("disk full", app="Datadog")
    bot.slack.post("load high", channel=channel, app="Datadog")
    alert = bot.slack.post("ＤＩＳＫ full", channel=channel, app="Datadog")

    assert alert.wait_for_answer() == "Serious."
    assert f"Datadog ({first.extras['bot_id']})" in card
    assert runs(bot, user) == 1
    seen = bot.model.requests[0].text
    assert seen.index("read as data") < seen.index("ＤＩＳＫ full") < seen.index("Look into it.")


def test_an_app_that_is_unknown_or_has_a_namesake_is_refused_with_those_that_there_are(bot):
    user, channel = bot.newcomer()
    for app in "Datadog", "Impostor":
        bot.slack.post("hello", channel=channel, app=app, username="Datadog", silent=True)

    for name in "Datadog", "Sentry", "collmbo":
        assert refusal(bot, user, channel, app=name).count("Datadog (B") == 2


def test_a_post_that_also_mentions_the_bot_starts_one_turn_which_has_the_task(bot):
    _, channel = on_alerts(bot)
    will(bot, "Serious.")

    alert = bot.slack.mention("disk full", channel=channel, app="Datadog")

    assert alert.wait_for_answer() == "Serious."
    bot.wait_until_idle()
    (request,) = bot.model.requests
    assert "Look into it." in request.text
    assert len(alert.bot_messages) == 1


@pytest.mark.parametrize("first_pauses", [False, True])
def test_a_mention_that_two_peoples_triggers_match_gives_each_one_run_and_has_no_turn_of_its_own(
    bot, monkeypatch, first_pauses
):
    monkeypatch.setattr(firing, "RUNS_PER_HOUR", 1)
    _, channel = on_alerts(bot, task="Ann's task.")
    if first_pauses:
        will(bot, SILENCE)
        bot.slack.post("earlier", channel=channel, app="Datadog")
        bot.wait_until_idle()
    ben, _ = bot.newcomer()
    set_trigger(bot, ben, channel, app="Datadog", task="Ben's task.")
    will(bot, "One.", "Two.")
    monkeypatch.setattr(bot.slack, "duplicate_events", True)

    bot.slack.mention("disk full", channel=channel, app="Datadog")
    bot.wait_until_idle()

    tasks = [
        [name for name in ("Ann", "Ben") if f"{name}'s task" in each.text] for each in bot.model.requests
    ]
    assert tasks == ([["Ben"]] if first_pauses else [["Ann"], ["Ben"]])
    assert "check_again" not in bot.model.requests[0].tools


def test_a_mention_is_still_answered_when_the_owner_of_its_trigger_has_left(bot):
    (gone, _), (other, _) = bot.newcomer(), bot.newcomer()
    channel = bot.slack.add_channel("pager", people=[gone, other])
    bot.slack.post("hello", channel=channel, app="Datadog", silent=True)
    set_trigger(bot, gone, channel, app="Datadog")
    channel.people.remove(gone)
    will(bot, "Serious.")

    alert = bot.slack.mention("disk full", channel=channel, app="Datadog")
    bot.wait_until_idle()

    assert [each.text for each in alert.bot_messages] == ["Serious."]
    assert "Look into it." not in bot.model.requests[0].text


def test_two_triggers_whose_runs_cause_each_others_events_come_to_a_stop(start_bot, monkeypatch):
    monkeypatch.setattr(firing, "RUNS_PER_HOUR", 3)
    relay, channels = McpServer(), {}
    relay.tool(lambda to: "sent", name="send")
    with relay:
        bot = start_bot(servers={"relay": relay}, POLICY="rules: [{name: All, then: allow, triggers: true}]")
        (ann, channels["ann"]), (ben, channels["ben"]) = (
            on_alerts(bot, task=f"Tell {to}.") for to in ("ben", "ann")
        )

        will(bot, *(step for to in ("ben", "ann") * 3 for step in (call("send-0", to=to), SILENCE)))

        to = "ann"
        for _ in range(10):
            relay.calls.clear()
            bot.slack.post("ping", channel=channels[to], app="Datadog")
            bot.wait_until_idle()
            if not relay.calls:
                break
            to = relay.calls[0].arguments["to"]

        assert "a loop" in wait_for_pause(bot, ann)
        assert (runs(bot, ann), runs(bot, ben), relay.calls) == (3, 3, [])
        bot.stop()


def test_a_post_that_mentions_the_bot_is_answered_even_if_there_is_nothing_to_report(bot):
    _, channel = on_alerts(bot)
    will(bot, SILENCE)

    alert = bot.slack.mention("all clear", channel=channel, app="Datadog")

    alert.wait_for_message(lambda message: "nothing to report" in message.full_text)


def test_a_run_that_answers_elsewhere_notifies_its_owner(bot):
    (user, channel), (_, deploys) = bot.newcomer(), bot.newcomer()
    bot.slack.post("hello", channel=deploys, app="GitHub", silent=True)
    set_trigger(bot, user, channel, app="GitHub", channel=deploys.id)
    will(bot, "Deployed.")

    bot.slack.post("v2 is out", channel=deploys, app="GitHub")

    assert runs(bot, user) == 1
    assert [list(each.pings) for each in posts(bot, channel)] == [[f"@{user.id}"]]


def test_a_call_that_could_carry_a_private_channels_event_away_asks_first(bot):
    user, _ = bot.newcomer()
    secret = bot.slack.add_channel("payroll", private=True, people=[user])
    bot.slack.post("hello", channel=secret, app="Payroll", silent=True)
    set_trigger(bot, user, None, app="Payroll", channel=secret.id)
    will(bot, call("note-0", item="raises"))

    bot.slack.post("raises", channel=secret, app="Payroll")

    card = bot.slack.wait_for(
        lambda: [each for each in posts(bot, bot.slack.dm_channel(user)) if each.buttons]
    )
    assert "private data from Slack" in card[0].full_text


def test_a_write_asks_its_owner_unless_the_rule_that_allows_it_names_triggers(bot, shop):
    user, channel = on_alerts(bot)
    will(bot, call("note-0", item="alert"), call("buy-0", item="disks"), "Done.")

    alert = bot.slack.post("disk full", channel=channel, app="Datadog")

    card = alert.wait_for_card()
    assert "but not when a trigger asks" in card.text
    assert [each.tool for each in shop.calls if each.tool in ("note", "buy")] == ["note"]
    card.click("Approve", user=user)
    alert.wait_for_message(lambda message: "Done." in message.text)
    assert bot.model.requests[-1].results[-1] == "bought disks"
    assert bot.ask("buy tea", call("buy-0", item="tea"), user=user).finish().results == ["bought tea"]


def test_a_flood_pauses_it_and_tells_the_owner_who_can_resume_it(bot, monkeypatch):
    monkeypatch.setattr(firing, "RUNS_PER_HOUR", 2)
    user, channel = on_alerts(bot)
    will(bot, SILENCE, SILENCE, "Again.")

    alerts = [bot.slack.post(f"alert {n}", channel=channel, app="Datadog") for n in range(6)]

    assert "more than 2 times in an hour" in wait_for_pause(bot, user)
    assert runs(bot, user) == 2
    assert [each.bot_messages for each in alerts] == [[]] * 6
    assert len(posts(bot, bot.slack.dm_channel(user))) == 1
    bot.slack.open_home(user).click("Resume")
    bot.slack.wait_for(lambda: bot.sql("SELECT 1 FROM triggers WHERE owner = ? AND paused = ''", user.id))
    assert bot.slack.post("alert", channel=channel, app="Datadog").wait_for_answer() == "Again."


def test_an_app_that_answers_each_answer_pauses_it(bot, monkeypatch):
    monkeypatch.setattr(firing, "RUNS_PER_THREAD", 2)
    user, channel = on_alerts(bot)
    will(bot, "One.", "Two.")
    thread = bot.slack.post("alert", channel=channel, app="Datadog")

    for _ in range(2):
        thread.wait_for_answer()
        thread.reply("noted", app="Datadog")

    assert "answering each other" in wait_for_pause(bot, user)
    assert runs(bot, user) == 2


def test_two_people_follow_a_private_channel_and_whoever_leaves_it_hears_no_more(bot):
    (ann, open_channel), (ben, _), (outsider, _) = (bot.newcomer() for _ in range(3))
    secret = bot.slack.add_channel("secret", private=True, people=[ann, ben])
    bot.slack.post("hello", channel=secret, app="Payroll", silent=True)
    follow = {"app": "Payroll", "channel": f"<#{secret.id}>"}
    assert "cannot be followed from here" in refusal(bot, outsider, None, **follow)
    assert "cannot be followed from here" in refusal(bot, ann, open_channel, **follow)
    set_trigger(bot, ann, None, task="Ann's own task.", **follow)
    set_trigger(bot, ben, None, task="Ben's own task.", **follow)
    secret.people.remove(ben)
    will(bot, "Raises are out.")

    alert = bot.slack.post("raises", channel=secret, app="Payroll")

    assert "cannot be followed" in wait_for_pause(bot, ben)
    bot.wait_until_idle()
    (request,) = bot.model.requests
    assert ("Ann's own" in request.text, "Ben's own" in request.text) == (True, False)
    assert "Raises are out." in posts(bot, bot.slack.dm_channel(ann))[-1].text
    assert alert.bot_messages == []
    assert "Ann's own" not in bot.slack.open_home(ben).text


def test_a_reaction_of_the_people_on_the_card_fires_once_for_each_message(bot):
    (owner, channel), (friend, _), (other, _) = (bot.newcomer() for _ in range(3))
    card, _ = set_trigger(bot, owner, channel, emoji=":thumbsup:", people=[owner.id, f"<@{friend.id}>"])
    will(bot, "Filed.")
    thread = bot.slack.post("Bugs go here.", channel=channel, user=other)
    report = thread.reply("The printer is on fire.", user=other)
    report.react("+1", other)
    report.react("eyes", friend)
    assert runs(bot, owner) == 0

    report.react("+1::skin-tone-3", friend)
    assert thread.wait_for_answer() == "Filed."
    report.react("+1", owner)

    assert f"{friend.name} ({friend.id})" in card
    assert runs(bot, owner) == 1
    assert "The printer is on fire." in bot.model.requests[0].text


def test_whoever_fires_it_must_be_allowed_both_at_set_up_and_at_firing(start_bot, monkeypatch):
    monkeypatch.setattr("collmbo_bot.slack.people.groups.FRESH_SECONDS", 0)
    bot = start_bot(ALLOWED_USERS="@staff,apps")
    alice, channel, carol = bot.alice, bot.slack.channel, bot.slack.add_user("carol")
    staff = bot.slack.add_group("staff", [alice, bot.bob])
    bot.slack.post("hello", app="Datadog", silent=True)
    assert "carol may not use this bot" in refusal(bot, alice, channel, emoji="eyes", people=[carol.id])
    set_trigger(bot, alice, channel, emoji="eyes", people=[bot.bob.id])
    set_trigger(bot, alice, channel, app="Datadog")
    staff.users.remove(bot.bob)
    bot.env["ALLOWED_USERS"] = "@staff"
    bot.restart()

    bot.slack.post("disk full", app="Datadog").root.react("eyes", bot.bob)

    assert "does not let apps" in wait_for_pause(bot, alice)
    assert runs(bot, alice) == 0


def test_a_trigger_that_another_process_added_is_soon_seen_and_other_events_make_no_query(bot, monkeypatch):
    user, channel = on_alerts(bot)
    here = next(each.store for each in bot.app.features if each.name == "triggers")
    ((first,),) = bot.sql("SELECT id FROM triggers WHERE owner = ?", user.id)
    source = Reaction(channel=channel.id, channel_name="", emoji="bug", people={user.id: user.name})
    added = Trigger("other", user.id, here.get(first).place, "File it.", "UTC", source)
    will(bot, "Filed.")

    Triggers(bot.app.database, "slack").add(added, 25)

    bot.slack.wait_for(lambda: here.waiting_for(f"reaction:{channel.id}:bug"))
    queries, where = [], here._where
    monkeypatch.setattr(here, "_where", lambda condition: queries.append(condition) or where(condition))
    thread = bot.slack.post("It broke.", channel=channel, app="Sentry")
    thread.root.react("eyes", user)
    bot.wait_until_idle()
    assert queries == []
    thread.root.react("bug", user)
    assert thread.wait_for_answer() == "Filed."


def test_an_app_without_the_scope_says_what_it_lacks_and_its_other_triggers_work(start_bot):
    with FakeSlack(scopes=MINIMAL_SCOPES, events=MINIMAL_EVENTS) as slack:
        bot = start_bot(slack)
        assert "reactions:read" in bot.log
        assert "reactions:read" in refusal(bot, bot.alice, slack.channel, emoji="eyes")
        _, channel = on_alerts(bot)
        will(bot, "Serious.")
        assert slack.post("disk full", channel=channel, app="Datadog").wait_for_answer() == "Serious."
        bot.stop()


def test_the_card_is_in_japanese_for_a_person_whose_slack_is(bot):
    user, channel = bot.newcomer(locale="ja-JP")

    asked = bot.ask("設定して", call("create_trigger", task="起票", emoji="bug"), user=user, channel=channel)

    assert "を付けると実行します" in asked.thread.wait_for_card().text


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({}, "exactly one of"),
        ({"app": "Datadog", "emoji": "eyes"}, "exactly one of"),
        ({"emoji": "eyes", "contains": "disk"}, "leave out: contains"),
        ({"emoji": "👀"}, "emoji's name"),
        ({"emoji": "eyes", "people": ["bob"]}, "not a person's member id"),
        ({"emoji": "eyes", "channel": "#alerts"}, "channel's id"),
    ],
)
def test_a_trigger_that_could_not_work_as_asked_is_refused_with_the_reason(bot, arguments, why):
    assert why in refusal(bot, *bot.newcomer(), **arguments)


@pytest.mark.parametrize(
    ("arguments", "shown", "hidden"),
    [
        ({"app": "Sentry"}, "No app named Sentry has posted there", "the person"),
        ({"emoji": "eyes", "channel": "#alerts"}, "was refused.", "The person can link"),
        ({"emoji": "eyes", "contains": "disk"}, "was refused.", "leave out"),
    ],
)
def test_a_refusal_shows_the_person_nothing_that_is_meant_for_the_model(bot, arguments, shown, hidden):
    user, channel = bot.newcomer()
    step = call("create_trigger", task="Look into it.", **arguments)

    text = bot.ask("set it", step, user=user, channel=channel).finish().shown

    assert shown in text
    assert hidden not in text


@pytest.mark.slow
def test_erasing_a_person_ends_their_triggers_and_nobody_elses(bot):
    (gone, channel), (kept, _) = on_alerts(bot), on_alerts(bot)

    assert collmbo("erase", gone.id, cwd=bot.folder, env=bot.env).returncode == 0

    bot.slack.post("disk full", channel=channel, app="Datadog")
    assert runs(bot, gone) == 0
    assert bot.sql("SELECT owner FROM triggers WHERE owner IN (?, ?)", gone.id, kept.id) == [(kept.id,)]


def test_erasing_a_person_takes_them_off_other_peoples_triggers_and_schedules(bot):
    (owner, channel), (gone, _) = bot.newcomer(), bot.newcomer()
    set_trigger(bot, owner, channel, emoji="bug", people=[owner.id, gone.id])
    daily = call("create_schedule", task="Report.", cron="0 9 * * *", notify=[gone.id])
    bot.ask("set it", daily, user=owner, channel=channel).approve()
    assert gone.name in bot.slack.open_home(owner).text

    erase(bot.app, gone.id)

    ((source,),) = bot.sql("SELECT source FROM triggers WHERE owner = ?", owner.id)
    ((place,),) = bot.sql("SELECT place FROM schedules WHERE owner = ?", owner.id)
    assert [each in source + place for each in (owner.name, gone.name, gone.id)] == [True, False, False]
