import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

from collmbo_bot.core.surface import Undelivered
from collmbo_bot.core.turns import Admission
from collmbo_bot.engine import calls, legs
from collmbo_bot.store import database
from collmbo_bot.store.journal import Journal
from tests.engine.stage import QUICK, Leg
from tests.engine.test_writes import ALLOW
from tests.fakes.models import call, say

BRIEF = replace(QUICK, lease_seconds=0.3, poll_seconds=0.02, redeliver_seconds=0)


def fail_at_first(monkeypatch, owner, name, error, times=1):
    real, left = getattr(owner, name), [error] * times

    def failing(*arguments):
        if left:
            raise left.pop()
        return real(*arguments)

    monkeypatch.setattr(owner, name, failing)


def test_an_answer_that_the_surface_cannot_take_is_kept_through_any_number_of_tries(
    start, model, monkeypatch
):
    model.will(say("Kept."))
    fail_at_first(monkeypatch, Leg, "finish", Undelivered("down"), times=10)

    message = start(BRIEF).send()

    for _ in range(10):
        message.begun()
    delivered = message.leg()
    assert (delivered.text, delivered.notices, len(model.requests)) == ("Kept.", "", 1)


def test_a_reply_that_cannot_be_begun_is_tried_again_and_leaks_no_place(start, model, monkeypatch):
    bot = start(replace(BRIEF, at_once=replace(QUICK.at_once, total=1)))
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, bot.room, "reply", RuntimeError(), times=2)

    message = bot.send()

    assert message.admission is Admission.ACCEPTED
    assert message.leg().text == "Here."


def test_the_runner_outlives_an_error_of_any_kind(start, model, monkeypatch):
    bot = start(BRIEF)
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, bot.runner.queue, "due", MemoryError())
    message = bot.room.post("Hello.", None, "thread")

    bot.runner.queue.add(message.request, claim=False)

    assert message.leg().text == "Here."


def test_a_turn_that_can_never_be_played_ends_with_a_notice_and_frees_its_thread(start, model, monkeypatch):
    bot = start(replace(BRIEF, lease_seconds=0.1))
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, legs, "Journal", ValueError(), times=8)

    message = bot.send()

    *_, last = [message.begun() for _ in range(8)]
    assert "Something went wrong" in last.ended().notices
    assert bot.ask().text == "Here."


def test_a_write_that_a_locked_database_held_up_is_not_sent_late(start, model, broker, monkeypatch, tmp_path):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    model.will(call("order-0", usd=5), say("Too late."))
    intend = Journal.intend

    def locked_for_an_hour(*arguments):
        with closing(sqlite3.connect(tmp_path / "bot.db", check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            monkeypatch.setattr(calls, "time", SimpleNamespace(time=lambda: time.time() + 3600))
            threading.Timer(0.3, other.rollback).start()
            return intend(*arguments)

    monkeypatch.setattr(Journal, "intend", locked_for_an_hour)

    assert "out of date" in start(POLICY=ALLOW).ask().notices
    assert broker.orders == []


def test_no_write_goes_out_until_the_end_of_the_receipts_is_mended(
    start, model, broker, monkeypatch, tmp_path
):
    bot, refused = start(POLICY=ALLOW), threading.Event()
    model.will(call("order-0", usd=5), say("Done."))
    monkeypatch.setattr("collmbo_bot.guard.receipts.ledger.logger.error", lambda _: refused.set())

    with closing(sqlite3.connect(tmp_path / "bot.db", isolation_level=None)) as connection:
        connection.execute("UPDATE marks SET name = 'lost' WHERE name = 'receipts'")
        message = bot.send()
        assert refused.wait(30)
        assert broker.orders == []
        connection.execute("UPDATE marks SET name = 'receipts' WHERE name = 'lost'")

    assert (message.leg().text, broker.orders) == ("Done.", [5])
