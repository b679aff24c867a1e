"""Whatever changes several turns locks them in the order of their ids, so that no two such changes deadlock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from collmbo_bot.core.causes import IncomingMessage
from collmbo_bot.store import prompt_texts
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.lease_monitor import LeaseMonitor
from collmbo_bot.store.past_calls import open_calls
from collmbo_bot.store.retention import erase
from collmbo_bot.store.tables import turns
from collmbo_bot.store.turns import TurnQueue, lock_turns
from tests.guard.receipts.books import wait_until_blocked
from tests.store.steps import ALICE, request


def renew(database, first, second):
    TurnQueue(database, "slack").renew([first, second])


def release_expired(database, first, second):
    monitor = LeaseMonitor(database, "slack", lease_seconds=0)
    assert (monitor.release_expired(), monitor.release_expired()) == (0, 2)


def stop(database, first, second):
    TurnQueue(database, "slack").stop("here", ALICE)


def remove_copies(database, first, second):
    prompt_texts.remove_copies(database, ["C1:1.0"])


def erase_asker(database, first, second):
    erase(database, ALICE.id)


def list_open_calls(database, first, second):
    with database.write() as transaction:
        list(open_calls(transaction, [second.id, first.id]))


def withdraw_cards(database, first, second):
    ApprovalStore(database).withdraw(Lease(database, second), [first.id], lambda _: True)


def give_way(database, first, second):
    Lease(database, second).give_way(first, IncomingMessage(), None)


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
@pytest.mark.parametrize(
    "change",
    [renew, release_expired, stop, remove_copies, erase_asker, list_open_calls, withdraw_cards, give_way],
)
def test_a_change_that_waits_for_one_turn_holds_no_later_one(database, queue, change):
    first, second = (queue.add(request(key), claim=True) for key in "ab")
    with database.write() as transaction:
        # Now the second comes first, in the table and in every index but that of the ids.
        for at, turn in enumerate((second, first), 1):
            moved = {"conversation": "here", "at": at, "due_at": at, "key": str(at)}
            transaction.execute(turns.update().where(turns.c.id == turn.id).values(moved))

    with ThreadPoolExecutor(1) as thread:
        with database.write() as transaction:
            lock_turns(transaction, turns.c.id == first.id)
            wait_until_blocked(transaction, changing := thread.submit(change, database, first, second))
            free = sa.select(turns.c.id).where(turns.c.id == second.id).with_for_update(skip_locked=True)
            assert transaction.scalar(free) == second.id
        changing.result()
