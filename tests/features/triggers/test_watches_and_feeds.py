"""Triggers on a watch and on a feed's event, from Slack."""

import time

import pytest

from tests.fakes.mcp_servers.scripted import McpServer
from tests.features.feeds.test_from_slack import WatchedAlgoVesta
from tests.features.triggers.steps import refusal, runs, set_trigger, wait_for_pause, will
from tests.harness.schedules import connect, posts
from tests.harness.starting import mcp_config


def watch(bot, shop, user, channel, **changes):
    """Watch a price of the user's own, which starts above the line."""
    shop.prices[user.id] = 61_000.5
    arguments = {"tool": "price-0", "arguments": {"symbol": user.id}, "test": "result['price'] < 60000"}
    return set_trigger(bot, user, channel, **arguments | {"seconds": 3600} | changes)


def poll(bot, user):
    """Make the user's watch due, and wait until it has been polled."""
    settled = "SELECT 1 FROM triggers WHERE owner = ? AND (due_at > ? OR paused != '')"
    bot.slack.wait_for(lambda: bot.sql(settled, user.id, time.time() + 1000), every=0.01)
    bot.sql("UPDATE triggers SET due_at = 0 WHERE owner = ?", user.id)
    bot.slack.wait_for(lambda: bot.sql(settled, user.id, time.time() + 1000), every=0.01)


def test_a_watch_asks_no_model_until_it_fires_and_fires_once_for_each_crossing(start_bot, shop):
    bot = start_bot(servers={"shop": shop})
    user, channel = bot.newcomer()
    test = "any(math.floor(p) < 60000 for p in sorted(result.values(), key=lambda each: each))"
    card, result = watch(bot, shop, user, channel, test=test)
    assert "Calls price on shop every 3600 seconds" in card
    assert "false now" in result
    will(bot, "Under.", "Under again.")

    def after(price):
        shop.prices[user.id] = price
        if price is None:
            del shop.prices[user.id]
        poll(bot, user)
        runs(bot, user)
        return len(bot.model.requests)

    assert [after(price) for price in (60_500, 59_000, 58_000, None)] == [0, 1, 1, 1]
    bot.restart()
    assert [after(price) for price in (57_000, 62_000, 59_999.5)] == [1, 1, 2]
    assert "59999.5" in bot.model.requests[1].text
    assert ["Under" in each.text for each in posts(bot, channel)] == [True, True]


def test_a_watch_does_not_follow_its_servers_name_to_another_address(start_bot, shop):
    bot = start_bot(servers={"shop": shop})
    watch(bot, shop, bot.alice, bot.slack.channel)
    poll(bot, bot.alice)
    with McpServer() as other:
        other.tool(lambda symbol: {"price": 1}, name="price", read_only=True)
        bot.env["MCP_CONFIG"] = mcp_config({"shop": other})
        bot.restart()

        for _ in range(3):
            poll(bot, bot.alice)

        assert "new key or address" in wait_for_pause(bot, bot.alice)
        assert other.calls == []
        bot.stop()


def test_each_poll_counts_against_the_owners_running_limit(start_bot, shop):
    policy = "rules: [{name: quotes, tool: price, limit: {max: 2, per: hour}}]"
    bot = start_bot(servers={"shop": shop}, POLICY=policy)
    user, channel = bot.newcomer()
    shop.calls.clear()
    watch(bot, shop, user, channel)

    for _ in range(3):
        poll(bot, user)

    assert "quotes" in wait_for_pause(bot, user)
    assert len(shop.calls) == 2


def test_a_personal_servers_watch_and_feed_use_the_owners_account_and_post_only_in_their_dm(start_bot):
    with WatchedAlgoVesta() as broker:
        mine = {"url": broker.link("${user:KEY}"), "events": broker.link("${user:KEY}", "events")}
        bot = start_bot(servers={"mine": mine | {"userValues": {"KEY": "Your key"}}})
        alice, bob, channel = bot.alice, bot.bob, bot.slack.channel
        accounts = {user.id: broker.open_account() for user in (alice, bob)}
        for user in alice, bob:
            connect(bot, user, broker.issue(accounts[user.id]))
        for user in alice, bob:
            card, _ = set_trigger(bot, user, channel, feed="mine", types=["Fill"])
            assert "their direct messages" in card
        bot.slack.wait_for(lambda: len(broker.listeners) == 2)
        will(bot, "Filled.")

        accounts[alice.id].emit("replay_progress", percent=50)
        accounts[alice.id].emit("fill", order=4711)

        bot.slack.conversation(bot.slack.dm_channel(alice)).wait_for_message(lambda m: "Filled." in m.text)
        bot.restart()
        bot.slack.wait_for(lambda: len(broker.listeners) == 4)
        assert (runs(bot, alice), runs(bot, bob)) == (1, 0)
        assert "order: 4711" in bot.model.requests[0].text

        bot.sql("DELETE FROM triggers")
        portfolio = {"tool": "get_portfolio_context-0", "test": "len(result) < 0", "seconds": 3600}
        assert "only from a direct message" in refusal(bot, bob, channel, **portfolio)
        set_trigger(bot, bob, None, **portfolio)
        poll(bot, bob)
        bot.restart()
        will(bot, "Yours.")
        bot.sql("UPDATE triggers SET source = replace(source, '< 0', '> 0')")
        poll(bot, bob)
        bot.slack.conversation(bot.slack.dm_channel(bob)).wait_for_message(lambda m: "Yours." in m.text)
        assert posts(bot, channel) == []
        bot.stop()


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"tool": "buy-0", "arguments": {"item": "tea"}}, "read-only"),
        ({"tool": "list_schedules"}, "read-only"),
        ({"tool": "quote-0"}, "no tool named"),
        ({"tool": "price-0"}, "symbol"),
        ({"tool": "salary-0", "seconds": 5}, "30"),
        *(
            ({"tool": "price-0", "arguments": {"symbol": "BTC"}, "test": test}, why)
            for test, why in [
                ("result['price'] <", "not one Python expression"),
                ("result['a'] < 1 && result['b']", "not one Python expression"),
                ("price < 60000 or result['open'] == true", "cannot use price, true"),
                ("result.price < 60000", "write result['price']"),
            ]
        ),
    ],
)
def test_a_watch_that_could_not_be_polled_is_refused_without_a_card(bot, arguments, why):
    assert why in refusal(bot, *bot.newcomer(), **{"test": "True"} | arguments)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"test": "result['cost'] < 1"}, "KeyError"),
        ({"test": "result['price']"}, "neither True nor False"),
        ({"arguments": {"symbol": "unknown"}}, "first poll failed"),
        ({"tool": "salary-0", "arguments": {}}, "cannot ask each time"),
    ],
)
def test_a_watch_whose_first_poll_fails_is_not_set_and_the_model_is_told_why(bot, shop, changes, why):
    user, channel = bot.newcomer()

    _, result = watch(bot, shop, user, channel, **changes)

    assert why in result
    assert bot.sql("SELECT id FROM triggers") == []
    assert "salary" not in [each.tool for each in shop.calls]
