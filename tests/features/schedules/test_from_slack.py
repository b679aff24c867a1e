"""Schedules from the first message to the last post, with the configuration that docs/recipes.md gives."""

import json
import re
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from tests.contracts.recipes import recipe, settings
from tests.contracts.stand_ins.runners import Runners
from tests.fakes.hosted.algovesta.server import AlgoVesta
from tests.fakes.models import call, fail, say
from tests.fakes.slack.interactions import Card
from tests.harness import running_bot
from tests.harness.schedules import (
    connect,
    far_hour,
    fire,
    posts,
    quick_ticks,
    run_schedule,
    set_up,
    wait_for_turns,
)

NO_GRANTS = ["Approve", "Deny", "Edit", "Deny with reason", "Read in full"]
QUIET = say("**NOTHING_TO_REPORT**")
DAILY = {"task": "Check my positions.", "cron": f"0 {far_hour()} * * *", "timezone": "UTC"}
PRICE = call("get_realtime_price-0", symbol="SPY")
ORDER = {"symbol": "SPY", "direction": "long", "quantity": 2, "stop_loss": 590, "take_profit": 620}
BUY = call("place_order-1", venue="paper", symbol="BTCUSDT", side="buy", order_type="market", size_usd=100)
# As careless as a rule can be about schedules.
BLANKET = {"policy.yaml": "rules: [{name: Anything, server: collmbo, then: allow}]"}


@pytest.fixture(scope="module")
def algovesta():
    with AlgoVesta() as server:
        yield server


@pytest.fixture(scope="module")
def account(algovesta):
    return algovesta.open_account()


@pytest.fixture(scope="module")
def bot(tmp_path_factory, algovesta, account):
    root, module = f"PYTHONPATH={Path(__file__).parents[3]}", "tests.contracts.stand_ins.hermes"
    runners = Runners(tmp_path_factory.mktemp("path"))
    hermes = runners.script("hermes", "/usr/bin/env", root, sys.executable, "-m", module)
    servers = {
        "algovesta": {"url": algovesta.link(algovesta.issue(account))},
        "mine": {"url": algovesta.link("${user:KEY}"), "userValues": {"KEY": "Your key"}},
    }
    variables = settings(
        recipe("Hermes", {"/opt/hermes/server": hermes}),
        recipe("Hermes on a schedule"),
        {"mcp.json": json.dumps({"mcpServers": servers})},
        BLANKET,
    )
    budgets = {"budgets": {"per_person": {"tokens": 10**7}}}
    variables["POLICY"] = yaml.safe_dump(yaml.safe_load(variables["POLICY"]) | budgets)
    variables["ALLOWED_USERS"] = "members,@contractors"
    folder = tmp_path_factory.mktemp("bot")
    with running_bot(folder, variables, quick_ticks(folder), process=True, TZ="UTC") as bot:
        bot.contractors = bot.slack.add_group("contractors", [bot.slack.add_user("gus", guest=True)])
        bot.wait_for_log("hermes is up")
        yield bot


@pytest.fixture(autouse=True)
def _fresh_script(bot):
    bot.model.reset()


def test_the_card_names_the_zone_and_monday_in_tokyo_is_sunday_in_utc(bot):
    user, channel = bot.newcomer(tz="Asia/Tokyo")
    _, card = set_up(bot, user, channel, "create_schedule", task="Sum up the week.", cron="0 8 * * 1")
    ((next_at,),) = bot.sql("SELECT next_at FROM schedules WHERE owner = ?", user.id)

    assert "At 08:00 on Monday (Asia/Tokyo): first Mon" in card.text
    assert card.buttons == NO_GRANTS
    assert f"{datetime.fromtimestamp(next_at, UTC):%a %R}" == "Sun 23:00"

    run_schedule(bot, user, say("A calm week."))
    (post,) = posts(bot, channel)
    assert "Sum up the week." in bot.model.requests[0].messages[-1].text
    assert "Scheduled: Sum up the week." in post.full_text
    assert "A calm week." in post.text
    bot.sql("DELETE FROM schedules WHERE owner = ?", user.id)


def test_hermes_runs_unattended_cycles_and_only_one_that_trades_is_shown(bot):
    user, channel = bot.newcomer()
    cycles = {"cron": f"*/15 {far_hour()} * * MON-FRI", "timezone": "UTC"}
    set_up(bot, user, channel, "create_schedule", task="Trade SPY.", **cycles)

    run_schedule(bot, user, [say("Let me look."), PRICE], QUIET)
    assert posts(bot, channel) == []

    run_schedule(bot, user, PRICE, call("place_order-0", **ORDER), QUIET)
    (post,) = posts(bot, channel)
    *prices, placed = map(json.loads, bot.model.requests[-1].results)
    assert (len(prices), prices[-1]["cached"], placed) == (2, True, {"status": "simulated"})
    assert "place_order" in post.full_text
    assert "receipt" in post.full_text
    assert "NOTHING" not in post.full_text

    run_schedule(bot, user, call("place_order-0", **ORDER | {"quantity": 900}), QUIET)
    assert "Hermes cycles" in posts(bot, channel)[-1].full_text


def test_an_unattended_write_asks_even_where_a_grant_would_spare_the_card(bot, account):
    user, channel = bot.newcomer()
    thread, _ = set_up(bot, user, channel, "create_schedule", task="Buy the dip.", in_minutes=30)
    bot.model.will(BUY, say("Bought."))
    thread.reply("and buy now", mention=True)
    thread.wait_for_card().click("Allow in this thread")
    wait_for_turns(bot, user)

    fire(bot, user, BUY, say("Bought again."))
    card = thread.wait_for_card()
    assert (len(account.fills), card.buttons) == (1, NO_GRANTS)
    card.click("Approve")
    wait_for_turns(bot, user)
    assert len(account.fills) == 2
    assert "Bought again." in thread.bot_messages[-1].text


def test_a_backtest_job_is_followed_to_its_end_in_its_own_thread(bot):
    user, channel = bot.newcomer()
    start = call("backtest_my_signals-1", leverage=3)
    thread, _ = set_up(bot, user, channel, "create_schedule", start, task="Report on the job.", in_minutes=2)
    job_ref = json.loads(bot.model.requests[-1].results[0])["job_ref"]
    status, before = call("get_job_status-1", job_ref=job_ref), len(thread.bot_messages)

    for state in ("PENDING", "RUNNING"):
        run_schedule(bot, user, status, call("check_again", in_minutes=5), QUIET)
        assert job_ref in bot.model.requests[0].results[0]
        assert state in bot.model.requests[1].results[-1]
        assert len(thread.bot_messages) == before
    run_schedule(bot, user, status, say("The backtest is done."))

    assert "DONE" in bot.model.requests[1].results[-1]
    assert [each.text for each in thread.bot_messages[before:]] == [f"The backtest is done.\n<@{user.id}>"]
    assert "You have no schedules" in bot.slack.open_home(user).text


def test_the_model_is_offered_each_of_these_tools_only_where_it_can_be_used(bot):
    def offered(request):
        return request.tools.keys() & {"create_schedule", "list_schedules", "cancel_schedule", "check_again"}

    user, channel = bot.newcomer()
    set_up(bot, user, channel, "create_schedule", call("list_schedules"), task="Look.", in_minutes=5)
    first, listed, _ = map(offered, bot.model.requests)
    run_schedule(bot, user, QUIET)

    assert (first, listed - first) == ({"create_schedule", "list_schedules"}, {"cancel_schedule"})
    assert "check_again" in offered(bot.model.requests[0])


def test_a_run_cannot_create_a_schedule_and_the_attempt_is_shown(bot):
    user, channel = bot.newcomer()
    set_up(bot, user, channel, "create_schedule", **DAILY)
    run_schedule(bot, user, call("create_schedule", **DAILY), call("check_again", in_minutes=1), QUIET)

    assert "check_again" not in bot.model.requests[0].tools
    assert "Only a one-off" in bot.model.requests[-1].results[-1]
    assert "cannot set up schedules" in posts(bot, channel)[0].full_text
    assert len(bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id)) == 1


def test_a_schedule_that_keeps_failing_pauses_and_its_owner_resumes_and_cancels_it(bot):
    (user, channel), slack = bot.newcomer(), bot.slack
    set_up(bot, user, channel, "create_schedule", **DAILY)
    run_schedule(bot, user, fail(400, "no"))
    run_schedule(bot, user, call("get_realtime_price-0", symbol="UNLISTED"), QUIET)
    assert posts(bot, slack.dm_channel(user)) == []
    run_schedule(bot, user, fail(400, "no"))

    (told,) = posts(bot, slack.dm_channel(user))
    assert "I have paused your schedule “Check my positions.”" in told.full_text
    assert not any(post.buttons for post in posts(bot, channel))
    slack.open_home(user).click("Resume")
    slack.wait_for(lambda: "Next:" in slack.homes[user.id].text)
    run_schedule(bot, user, say("All is well."))
    assert "All is well." in posts(bot, channel)[-1].text

    assert "Check my" not in slack.command("/collmbo", "schedules").wait_for_reply().full_text
    listed = slack.command("/collmbo", "schedules", user=user).wait_for_reply()
    assert "Check my positions." in listed.full_text
    slack.open_home(user).click("Cancel")
    slack.wait_for(lambda: not bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id))


def test_the_model_lists_and_cancels_but_shows_no_channel_what_was_set_up_elsewhere(bot):
    user, channel = bot.newcomer()
    set_up(bot, user, channel, "create_schedule", **DAILY)
    ((schedule,),) = bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id)
    bot.model.will(call("list_schedules"), call("cancel_schedule", id=schedule), say("Not here."))
    bot.slack.mention("what have I got?", user=user).wait_for_message(lambda sent: "Not here" in sent.text)
    assert "1 set up elsewhere" in bot.model.requests[-1].results[0]
    assert "Check my" not in bot.model.requests[-1].text

    _, card = set_up(bot, user, channel, "cancel_schedule", call("list_schedules"), id=schedule)
    assert schedule in bot.model.requests[-1].results[0]
    assert "This ends: Check my positions." in card.text
    assert bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id) == []


def test_a_run_that_uses_a_personal_server_answers_only_in_its_owners_dm(bot, algovesta):
    user, channel = bot.newcomer()
    connect(bot, user, algovesta.issue(algovesta.open_account(balance=7654.0)))
    set_up(bot, user, channel, "create_schedule", **DAILY)
    portfolio, dm = call("get_portfolio_context-2"), bot.slack.dm_channel(user)

    run_schedule(bot, user, call("connect-2"), portfolio, QUIET)
    assert posts(bot, dm) == []
    run_schedule(bot, user, call("connect-2"), portfolio, say("You hold 7654."))

    assert "7654" not in bot.model.requests[0].text
    assert "7654" in bot.model.requests[2].results[-1]
    assert ["7654" in post.text for post in posts(bot, dm)] == [True]
    assert posts(bot, channel) == []

    bot.model.will(say("In cash."))
    thread = bot.slack.conversation(dm, posts(bot, dm)[0].ts)
    thread.reply("in what?", user=user)
    assert thread.wait_for_answer() == "In cash."
    assert "7654" in bot.model.requests[-1].results[-1]


@pytest.mark.parametrize(
    ("trait", "value"), [("member", False), ("archived", True), ("shared", True), ("people", [])]
)
def test_nothing_runs_for_a_channel_that_is_closed_opened_to_outsiders_or_left_by_the_owner(
    bot, trait, value
):
    user, channel = bot.newcomer()
    set_up(bot, user, channel, "create_schedule", task="Trade SPY.", in_minutes=5)
    setattr(channel, trait, value)

    assert "I have paused" in why_it_paused(bot, user)


def test_a_schedule_whose_unused_options_are_filled_with_blanks_gets_its_card(bot):
    user, _ = bot.newcomer()
    bot.model.will(
        call("create_schedule", **DAILY | {"at": "", "in_minutes": 0, "timezone": None}), say("Set.")
    )
    card = bot.slack.dm("every day", user=user).wait_for_card()
    card.click("Approve")
    wait_for_turns(bot, user)

    assert "in_minutes" not in card.text
    assert len(bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id)) == 1


def test_a_schedule_made_in_a_dm_answers_there(bot):
    user, _ = bot.newcomer()
    bot.model.will(call("create_schedule", **DAILY), say("Set."))
    card = bot.slack.dm("every day", user=user).wait_for_card()
    card.click("Approve")
    wait_for_turns(bot, user)
    run_schedule(bot, user, say("All is well."))

    assert "direct messages" in card.text
    assert "All is well." in posts(bot, bot.slack.dm_channel(user))[-1].text


def test_an_admin_cancels_anyones_schedule_but_reads_only_those_of_the_channel_at_hand(bot):
    (user, channel), (admin, _), slack = bot.newcomer(), bot.newcomer(admin=True), bot.slack
    set_up(bot, user, channel, "create_schedule", **DAILY)

    def listed(words, person, where):
        return slack.command("/collmbo", f"schedules {words}", user=person, channel=where).wait_for_reply()

    assert "Only an admin" in listed("here", bot.newcomer()[0], channel).full_text
    assert "Check my positions." in listed("here", admin, channel).full_text
    assert listed("here", admin, slack.channel).buttons == []
    elsewhere = listed(user.id, admin, slack.channel)
    assert "Check my" not in elsewhere.full_text

    Card(elsewhere, admin).click("Cancel")
    told = slack.conversation(slack.dm_channel(user)).wait_for_message()
    assert f"{admin.name}, an admin, has cancelled this: Check my positions." in told.full_text
    assert bot.sql("SELECT id FROM schedules WHERE owner = ?", user.id) == []


def why_it_paused(bot, user):
    """Fires their one-off, which must pause without asking the model."""
    bot.model.reset()
    bot.sql("UPDATE schedules SET next_at = 1 WHERE owner = ?", user.id)
    told = bot.slack.conversation(bot.slack.dm_channel(user)).wait_for_message()
    assert bot.model.requests == []
    return told.full_text


@pytest.mark.slow
def test_nothing_runs_for_an_owner_who_may_no_longer_use_the_bot(bot):
    (_, channel), (guest,) = bot.newcomer(), bot.contractors.users

    def once_the_bot_knows(*, refused):
        # It remembers who is in a group for some seconds.
        for _ in range(60):
            if ("not among" in bot.slack.open_home(guest).text) == refused:
                return
            time.sleep(0.5)

    once_the_bot_knows(refused=False)
    thread, _ = set_up(bot, guest, channel, "create_schedule", task="Trade SPY.", in_minutes=5)
    bot.contractors.users.clear()
    once_the_bot_knows(refused=True)

    assert "I have paused" in why_it_paused(bot, guest)
    assert "not among the people I may help" in thread.bot_messages[-1].text


def test_nothing_runs_for_an_owner_whose_budget_is_used_up(bot):
    user, channel = bot.newcomer()
    thread, _ = set_up(bot, user, channel, "create_schedule", task="Trade SPY.", in_minutes=5)
    bot.sql("UPDATE spending SET tokens = 10000000 WHERE person = ?", user.id)

    assert "I have paused" in why_it_paused(bot, user)
    assert "daily budget" in thread.bot_messages[-1].text


def test_a_csv_of_two_megabytes_goes_from_slack_to_algovestas_import_and_its_job_is_followed(bot, algovesta):
    user, channel = bot.newcomer()
    text = "Trade #,Signal,Profit\n" + "".join(f"{n},買いエントリー,1.5\n" for n in range(70_000))

    def analyst(request):
        if not request.results:
            file = re.search(r"file[0-9a-f]{12}", request.text)[0]
            return call("import_tradingview_backtest-1", csv_text=f"attached-file:{file}")
        if "DONE" in request.results[-1]:
            return say("Imported.")
        return call("get_job_status-1", job_ref=json.loads(request.results[0])["job_ref"])

    bot.model.respond_with(analyst)
    saved = text.replace("\n", "\r\n").encode("cp932")
    thread = bot.slack.mention("import this", user=user, channel=channel, files={"取引.csv": saved})
    thread.wait_for_message(lambda message: "Imported." in message.text)

    assert {"csv_text": text} in [each.arguments for each in algovesta.calls]
    assert json.loads(bot.model.requests[-1].results[-1])["result"] == {"trades": 70_000, "pnl": 105_000}
    assert len(bot.model.requests[-1].text) < len(text) / 20


def test_a_list_that_is_too_long_for_a_message_shows_the_paused_ones_first_and_says_how_many_are_left(bot):
    user, channel = bot.newcomer()
    set_up(bot, user, channel, "create_schedule", **DAILY)
    same = "owner, place, task, timezone, cron, runs, running, failures, looks"
    for number in range(54):
        copy = f"INSERT INTO schedules (id, paused, {same}) SELECT ?, ?, {same} FROM schedules WHERE owner = ? LIMIT 1"
        bot.sql(copy, f"z{number:02}", "It failed." if number >= 50 else "", user.id)

    listed = bot.slack.command("/collmbo", "schedules", user=user).wait_for_reply()

    assert listed.buttons[:2] == ["Cancel", "Resume"]
    assert "Showing 44 of 55." in listed.full_text
