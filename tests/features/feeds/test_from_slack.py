"""AlgoVesta's event feed, with the configuration that docs/recipes.md gives."""

import json

import pytest

from tests.contracts.recipes import recipe
from tests.fakes.hosted.algovesta.server import AlgoVesta
from tests.harness import running_bot
from tests.harness.schedules import connect, posts, quick_ticks, set_up, wait_for_turns


class WatchedAlgoVesta(AlgoVesta):
    """Notes whose feed has been opened."""

    def __init__(self):
        super().__init__()
        self.listeners = []

    def _feed(self, grant, seen):
        self.listeners.append(grant.account)
        return super()._feed(grant, seen)


@pytest.fixture(scope="module")
def algovesta():
    with WatchedAlgoVesta() as server:
        yield server


@pytest.fixture(scope="module")
def key(algovesta):
    return algovesta.issue(algovesta.open_account())


@pytest.fixture(scope="module")
def bot(tmp_path_factory, algovesta, key):
    config = json.loads(
        recipe("AlgoVesta's events", {"https://api.algovesta.com": algovesta.origin})["mcp.json"]
    )
    own = {"url": algovesta.link("${user:KEY}"), "events": algovesta.link("${user:KEY}", "events")}
    config["mcpServers"]["mine"] = own | {"userValues": {"KEY": "Your key"}}
    folder = tmp_path_factory.mktemp("bot")
    with running_bot(
        folder, quick_ticks(folder), process=True, MCP_CONFIG=json.dumps(config), ALGOVESTA_KEY=key
    ) as bot:
        yield bot


def shown(bot, channel, count):
    bot.slack.wait_for(lambda: len(posts(bot, channel)) >= count)
    return [post.full_text for post in posts(bot, channel)]


@pytest.mark.slow
def test_fills_reach_the_channel_once_and_in_order_across_a_restart_and_a_crash(bot, algovesta, key):
    (user, channel), account = bot.newcomer(), algovesta.keys[key].account
    _, card = set_up(bot, user, channel, "follow_feed", server="algovesta", types=["Fill", "sl_hit"])
    assert "this channel" in card.text
    bot.slack.wait_for(lambda: account in algovesta.listeners)
    account.emit("fill", order=1)
    account.emit("replay_progress", percent=50)
    shown(bot, channel, 1)

    assert bot.stop() == 0
    for order in range(2, 16):
        account.emit("fill", order=order)
    bot.start()
    shown(bot, channel, 4)
    bot.kill()
    account.emit("sl_hit", note=f"<!channel> <@{user.id}> {key}")
    # The dead process's leases run out.
    bot.sql("UPDATE feeds SET held_until = 0")
    bot.sql("UPDATE turns SET due_at = at WHERE state = 'running'")
    bot.start()
    shown(bot, channel, 16)
    wait_for_turns(bot, user)

    *fills, stop = shown(bot, channel, 16)
    assert fills == [f"algovesta: fill\norder: {order}" for order in range(1, 16)]
    assert stop == f"algovesta: sl_hit\nnote: &lt;!channel> &lt;@{user.id}> \\[secret]"
    assert not posts(bot, channel)[-1].pings
    assert key not in bot.log

    home = bot.slack.open_home(user)
    assert "Follow fill, sl_hit events from algovesta" in home.text
    home.click("Cancel")
    bot.slack.wait_for(lambda: not bot.sql("SELECT id FROM feeds"))


def test_a_personal_feed_goes_only_to_its_owners_dm(bot, algovesta):
    (user, channel), account = bot.newcomer(), algovesta.open_account()
    connect(bot, user, key := algovesta.issue(account))
    _, card = set_up(bot, user, channel, "follow_feed", server="mine")
    bot.slack.wait_for(lambda: account in algovesta.listeners)
    account.emit("fill", by=key)

    assert "direct messages" in card.text
    assert shown(bot, bot.slack.dm_channel(user), 1) == ["mine: fill\nby: \\[secret]"]
    assert posts(bot, channel) == []
