"""The queue goes on, in the same order, whatever the wall clock does."""

import pytest

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.lease_monitor import LeaseMonitor
from tests.fakes.clock import ShiftedClock
from tests.store.steps import ALICE, begin, park, request, until

HOUR = 3600


@pytest.fixture
def step(database):
    database.clock = clock = ShiftedClock()
    return clock.shift


def test_a_queued_turn_and_an_approved_one_are_due_after_the_clock_goes_back(database, queue, step):
    queue.add(request("queued"), claim=False)
    card = park(begin(database, "approved"), Quorum(people=frozenset({ALICE.id})))
    ApprovalStore(database).vote(card.id, ALICE, approve=True)

    step(-HOUR)

    assert [queue.claim(turn.id).request.key for turn in queue.due()] == ["queued", "approved"]


def test_a_lease_is_not_taken_because_the_clock_goes_forward(database, queue, step):
    turn = begin(database, "a").turn
    monitor = LeaseMonitor(database, "slack", lease_seconds=HOUR)
    monitor.release_expired()

    step(24 * HOUR)

    assert (monitor.release_expired(), queue.due(), queue.claim(turn.id)) == (0, [], None)


def test_a_dead_process_loses_its_lease_though_the_clock_has_gone_back(database, queue, step):
    turn = begin(database, "a").turn

    step(-HOUR)
    until(LeaseMonitor(database, "slack", lease_seconds=0.05).release_expired)

    assert queue.claim(turn.id).interrupted


def test_a_lease_that_is_renewed_is_timed_afresh(database, queue):
    turn = begin(database, "a").turn
    monitor = LeaseMonitor(database, "slack", lease_seconds=0)
    monitor.release_expired()

    queue.renew([turn])

    assert (monitor.release_expired(), monitor.release_expired()) == (0, 1)


def test_what_the_host_posts_keeps_its_order_after_the_clock_goes_back(database, queue, step):
    for key, seconds in (("first", 0), ("second", -HOUR)):
        step(seconds)
        with database.write() as transaction:
            queue.enqueue(transaction, request(key, conversation="feed"))

    claimed = [queue.claim(turn.id) for turn in queue.due()]

    assert [turn and turn.request.key for turn in claimed] == ["first", None]
