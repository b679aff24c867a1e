"""Several processes on one database: each event fires once, and each watch has one poller."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.features.triggers import TriggersFeature
from collmbo_bot.features.triggers.firing import RUNS_PER_HOUR, run_request
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import Trigger, Watch
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.tables import turns

PLACE = PostTarget(Request("C1:1", "C1:1", "C1", "U1", 1.0), "D1", "C1")
WATCH = Watch(server=Server("shop", "shop#1"), tool="price", arguments={}, test="True", seconds=30)
TRIGGER = Trigger("t", "U1", PLACE, "Look.", "UTC", WATCH)


@pytest.fixture
def databases(url):
    with ExitStack() as stack:
        steps = {TriggersFeature.name: TriggersFeature.migrations()}
        yield [stack.enter_context(closing(open_database(url, steps))) for _ in range(3)]


@pytest.fixture
def stores(databases):
    stores = [Triggers(each, "slack") for each in databases]
    stores[0].add(TRIGGER, 1)
    return stores


def conversations(database):
    with database.read() as connection:
        return connection.scalars(sa.select(turns.c.conversation).order_by(turns.c.conversation)).all()


def test_a_flood_that_every_process_gets_fires_up_to_the_limit_and_tells_the_owner_once(stores, databases):
    def hear_all(store):
        for number in range(RUNS_PER_HOUR + 5):
            store.fire(TRIGGER.id, run_request(TRIGGER, f"event {number}", "shop", "low"))

    with ThreadPoolExecutor() as pool:
        list(pool.map(hear_all, stores))

    assert conversations(databases[0]) == ["owner:U1", *["trigger:t"] * RUNS_PER_HOUR]


def test_a_due_watch_goes_to_one_process_and_a_poll_that_outlived_its_claim_fires_nothing(stores, databases):
    (late,) = stores[0].claim_watches(-1)
    with ThreadPoolExecutor() as pool:
        (claim,) = [each for found in pool.map(lambda s: s.claim_watches(60), stores) for each in found]

    with pytest.raises(LeaseLost):
        stores[0].record_poll(late, 0, run_request(TRIGGER, "late", "shop", "low"))
    stores[1].record_poll(claim, 0, run_request(TRIGGER, "in time", "shop", "low"))

    assert conversations(databases[0]) == ["trigger:t"]
