"""AlgoVesta's event feed, with the configuration that docs/recipes.md gives."""

import json

import pytest

from tests.contracts.recipes import recipe
from tests.fakes.hosted.algovesta.server import AlgoVesta
from tests.features.schedules.stage import office_in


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
def office(tmp_path_factory, algovesta, key):
    config = json.loads(
        recipe("AlgoVesta's events", {"https://api.algovesta.com": algovesta.origin})["mcp.json"]
    )
    own = {"url": algovesta.link("${user:KEY}"), "events": algovesta.link("${user:KEY}", "events")}
    config["mcpServers"]["mine"] = own | {"userValues": {"KEY": "Your key"}}
    with office_in(
        tmp_path_factory.mktemp("bot"), MCP_CONFIG=json.dumps(config), ALGOVESTA_KEY=key
    ) as office:
        yield office


def shown(office, channel, count):
    office.slack.wait_for(lambda: len(office.posts(channel)) >= count)
    return [post.full_text for post in office.posts(channel)]


@pytest.mark.slow
def test_fills_reach_the_channel_once_and_in_order_across_a_restart_and_a_crash(office, algovesta, key):
    (user, channel), account = office.someone(), algovesta.keys[key].account
    _, card = office.set_up(user, channel, "follow_feed", server="algovesta", types=["Fill", "sl_hit"])
    assert "this channel" in card.text
    office.slack.wait_for(lambda: account in algovesta.listeners)
    account.emit("fill", order=1)
    account.emit("replay_progress", percent=50)
    shown(office, channel, 1)

    assert office.bot.stop() == 0
    for order in range(2, 16):
        account.emit("fill", order=order)
    office.bot.start()
    shown(office, channel, 4)
    office.bot.kill()
    account.emit("sl_hit", note=f"<!channel> <@{user.id}> {key}")
    # The dead process's leases run out.
    office.sql("UPDATE feeds SET held_until = 0")
    office.sql("UPDATE turns SET due_at = at WHERE state = 'running'")
    office.bot.start()
    shown(office, channel, 16)
    office.settle(user)

    *fills, stop = shown(office, channel, 16)
    assert fills == [f"algovesta: fill\norder: {order}" for order in range(1, 16)]
    assert stop == f"algovesta: sl_hit\nnote: &lt;!channel> &lt;@{user.id}> \\[secret]"
    assert not office.posts(channel)[-1].pings
    assert key not in office.bot.log

    home = office.slack.open_home(user)
    assert "Follow fill, sl_hit events from algovesta" in home.text
    home.click("Cancel")
    office.slack.wait_for(lambda: not office.sql("SELECT id FROM feeds"))


def test_a_personal_feed_goes_only_to_its_owners_dm(office, algovesta):
    (user, channel), account = office.someone(), algovesta.open_account()
    office.connect(user, key := algovesta.issue(account))
    _, card = office.set_up(user, channel, "follow_feed", server="mine")
    office.slack.wait_for(lambda: account in algovesta.listeners)
    account.emit("fill", by=key)

    assert "direct messages" in card.text
    assert shown(office, office.slack.dm_channel(user), 1) == ["mine: fill\nby: \\[secret]"]
    assert office.posts(channel) == []
