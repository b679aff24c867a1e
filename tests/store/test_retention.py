import time
from pathlib import Path

import sqlalchemy as sa

from collmbo_bot.core.controls import Grant, Spending
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.receipts.entries import Entry
from collmbo_bot.guard.receipts.ledger import Receipts
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.store import ledger, switches
from collmbo_bot.store.approvals import Approvals
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.retention import expire
from collmbo_bot.store.tables import calls, turns
from collmbo_bot.store.vault import Vault
from tests.harness import collmbo
from tests.store.formats.samples import KEY, dump
from tests.store.steps import ALICE, BOB, BROKER, begin, fill, order_of, park, request

MONTHS_AGO = time.time() - 90 * 86400


def keys(database):
    with database.read() as connection:
        return set(connection.scalars(sa.select(turns.c.key)))


def test_old_turns_expire_with_their_calls_unless_they_are_still_at_work(database):
    begin(database, "old", at=MONTHS_AGO).lease.finish()
    begin(database, "recent").lease.finish()
    begin(database, "running", at=MONTHS_AGO)
    park(begin(database, "waiting", at=MONTHS_AGO))
    begin(database, "due", at=MONTHS_AGO).lease.hand_over(even_mid_write=True)

    assert expire(database, 30) == 1

    assert keys(database) == {"recent", "running", "waiting", "due"}
    with database.read() as connection:
        assert "call-old" not in connection.scalars(sa.select(calls.c.id)).all()


def test_a_turn_that_was_handed_over_to_nobody_expires(database, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: MONTHS_AGO)
        begin(database, "left").lease.hand_over(even_mid_write=True)

    assert expire(database, 30) == 1


def test_a_message_that_was_turned_away_is_not_kept(database, queue):
    Lease(database, queue.add_refused(request("busy", text="a secret plan"))).finish()

    with database.read() as connection:
        assert connection.scalar(sa.select(turns.c.origin)) == {}


def test_erase_leaves_no_trace_of_a_person_even_while_a_bot_has_the_database_open(database, url, tmp_path):
    receipts = Receipts(database, Vault([KEY]))
    hers = begin(database, "a", text="plan-xyzzy " * 2000)
    fill(hers, "result-xyzzy")
    card = park(begin(database, "b", person=BOB, text="his own words"))
    Approvals(database).vote(card.id, Person(ALICE.id, ALICE.name, admin=True), approve=True)
    with database.write() as transaction:
        receipts.append(transaction, Entry.of_call(order_of(hers), hers.turn.request, ALICE))
        switches.put_grant(transaction, Grant("g", BROKER, "order", ALICE.id))
        ledger.charge(transaction, "call-a", "cap", ALICE.id, 5)
        ledger.spend(transaction, 0, ALICE.id, Spending(7, 0.5))

    def stored():
        files = b"".join(map(Path.read_bytes, tmp_path.glob("bot.db*")))
        return files if database.is_sqlite else dump(url).encode()

    traces = [ALICE.id.encode(), ALICE.name.encode(), b"xyzzy"]
    assert all(trace in stored() for trace in traces)

    erased = collmbo("erase", ALICE.id, cwd=tmp_path, env={"DATABASE_URL": url, "SECRET_KEY": KEY})

    assert erased.returncode == 0, erased.stderr
    assert [trace for trace in traces if trace in stored()] == []
    assert b"his own words" in stored()
    assert verify(receipts.lines(), receipts.public_key).problems == ()
    with database.read() as connection:
        assert ledger.spent(connection, 0) == Spending(7, 0.5)
