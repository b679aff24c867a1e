"""The store's promises, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import pytest

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.store import Feeds
from collmbo_bot.features.feeds.store import feeds as feeds_table
from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.features.schedules.store import schedules as table
from collmbo_bot.features.standing.instruction import PostTarget, plain_post
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.retention import erase, expire
from tests.harness.schedules import far_hour
from tests.store.features import RETENTION

PLACE = PostTarget(Request("C1:1", "C1:1", "C1", "U1", 1.0), "D1", "C1")
DAILY = Schedule("s", "U1", PLACE, "look", "UTC", f"0 {far_hour()} * * *", time.time() - 7 * 86400)
FEED = Feed("f", "U1", PLACE, Server("broker", "broker-1"))


@pytest.fixture
def schedules(database):
    return Schedules(database, "slack")


def test_a_week_of_missed_firings_runs_once_however_many_processes_see_it(schedules, queue):
    schedules.add(DAILY, 25)
    with ThreadPoolExecutor(6) as processes:
        fired = list(processes.map(lambda _: schedules.fire(40), range(6)))

    assert (sum(fired), len(queue.due())) == (1, 1)
    assert 0 < schedules.get("s").next_at - time.time() <= 86400


def test_a_crash_while_firing_loses_nothing_and_doubles_nothing(schedules, queue):
    def crash_at_the_second(schedule, now, request=Schedule.request):
        if schedule.id == "t":
            raise KeyboardInterrupt
        return request(schedule, now)

    schedules.add(DAILY, 25)
    schedules.add(replace(DAILY, id="t", next_at=DAILY.next_at + 1), 25)
    with pytest.raises(KeyboardInterrupt), mock.patch.object(Schedule, "request", crash_at_the_second):
        schedules.fire(40)

    assert queue.due() == []
    assert (schedules.fire(40), len(queue.due())) == (2, 2)


def test_a_firing_waits_for_the_last_run_to_end(database, schedules, queue):
    schedules.add(DAILY, 25)
    schedules.fire(40)
    run = queue.claim(queue.due()[0].id)
    with database.write() as connection:
        connection.execute(table.update().values(next_at=1))

    assert schedules.fire(40) == 0
    Lease(database, run).finish()
    assert schedules.fire(40) == 1


def test_a_crowd_of_schedules_takes_turns_and_one_person_has_only_so_many(database, schedules, queue):
    assert [schedules.add(replace(DAILY, id=name), 3) for name in "abcd"] == [True, True, True, False]
    assert (schedules.fire(2), schedules.fire(2)) == (2, 0)

    Lease(database, queue.claim(queue.due()[0].id)).finish()
    assert schedules.fire(2) == 1


def test_a_one_off_can_look_again_only_so_often(database, schedules, queue):
    schedules.add(replace(DAILY, cron=None), 25)
    booked = []
    while schedules.fire(40):
        run = queue.claim(queue.due()[0].id)
        booked.append(schedules.book_again("s", time.time() - 1, most=2))
        schedules.end_run("s", run.request.key, "")
        Lease(database, run).finish()

    assert (booked, schedules.of("U1")) == ([True, True, False], [])
    expire(database, days=0, features=RETENTION)
    assert schedules.get("s") is None


def test_a_feed_has_one_reader_and_a_frozen_one_cannot_post_after_it_is_replaced(database, queue):
    feeds, post = Feeds(database, "slack"), plain_post("event-1", "feed:f", "C1", "U1", "fill")
    feeds.add(FEED, lambda _: "")
    with ThreadPoolExecutor(6) as processes:
        (old,) = [hold for holds in processes.map(feeds.claim_feeds, [60] * 6) for hold in holds]
    assert feeds.take(old, "1", post, waiting=5, hourly=5) is True
    assert feeds.take(old, "2", replace(post, key="event-2"), waiting=1, hourly=5) is False

    feeds.renew([old], until=0)
    (new,) = feeds.claim_feeds(60)
    with pytest.raises(LeaseLost):
        feeds.take(old, "2", replace(post, key="event-2"), waiting=5, hourly=5)

    assert feeds.renew([old, new], time.time() + 60) == {new}
    assert (new.instruction.last_event_id, len(queue.due())) == ("1", 1)


def test_erasing_a_person_removes_their_schedules_and_feeds_alone(database, schedules):
    feeds = Feeds(database, "slack")
    feeds.add(FEED, lambda _: "")
    schedules.add(DAILY, 25)
    schedules.add(replace(DAILY, id="t", owner="U2"), 25)
    expire(database, days=0, features=RETENTION)
    assert (len(schedules.of("U1")), len(feeds.of("U1"))) == (1, 1)

    erase(database, "U1", features=RETENTION)
    assert (schedules.of("U1"), feeds.of("U1"), len(schedules.of("U2"))) == ([], [], 1)


def test_a_run_that_is_played_twice_fails_once_and_a_good_run_wipes_the_count(database, schedules, queue):
    schedules.add(DAILY, 25)
    for number, trouble in enumerate(["Bad.", "Bad.", "", "Bad.", "Bad.", "Bad."]):
        assert schedules.get("s").paused == ""
        with database.write() as connection:
            connection.execute(table.update().values(next_at=number + 1))
        schedules.fire(40)
        run = queue.claim(queue.due()[0].id)
        for _ in range(2):
            schedules.end_run("s", run.request.key, trouble)
        Lease(database, run).finish()

    assert (schedules.get("s").paused, len(queue.due())) == ("Bad.", 1)


def test_a_feeds_allowance_is_new_each_hour_and_its_posts_keep_their_order_across_clocks(database, queue):
    store = Feeds(database, "slack")
    store.add(FEED, lambda _: "")
    (hold,) = store.claim_feeds(60)
    ahead = time.time() + 600
    with database.write() as connection:
        connection.execute(feeds_table.update().values(posts=5, hour_began=time.time() - 3601))
    earlier = replace(plain_post("event-0", "feed:f", "C1", "U1", "order"), at=ahead)
    Lease(database, queue.add(earlier, claim=True)).finish()

    post = plain_post("event-1", "feed:f", "C1", "U1", "fill")

    assert store.take(hold, "1", post, waiting=5, hourly=5) is True
    assert queue.claim(queue.due()[0].id).request.at > ahead
