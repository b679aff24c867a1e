import queue
import sqlite3
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.messages import Text
from collmbo_bot.core.surface import Undelivered
from collmbo_bot.core.turns import Admission
from collmbo_bot.ecs import TaskProtection
from collmbo_bot.engine import legs
from collmbo_bot.engine.fairness import Capacity
from collmbo_bot.store import database
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import Lease
from tests.engine.test_writes import ALLOW
from tests.fakes.clock import ShiftedClock
from tests.fakes.models import call, hold, say
from tests.harness.engine import ALICE, QUICK, RecordedLeg
from tests.store.steps import expire_leases

BRIEF = replace(QUICK, poll_seconds=0.02, redeliver_seconds=0)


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
    fail_at_first(monkeypatch, RecordedLeg, "finish", Undelivered("down"), times=10)

    message = start(BRIEF).send()

    for _ in range(10):
        message.begun()
    delivered = message.leg()
    assert (delivered.text, delivered.notices, len(model.requests)) == ("Kept.", "", 1)


def test_an_answer_that_is_never_taken_gives_way_to_a_notice(start, model, monkeypatch):
    model.respond_with(lambda _: say("Poison."))
    finish = RecordedLeg.finish

    def choke(leg):
        if leg.text:
            raise Undelivered("500")
        finish(leg)

    monkeypatch.setattr(RecordedLeg, "finish", choke)
    bot = start(replace(BRIEF, stale_seconds=0))
    message = bot.send()

    for _ in range(2):
        message.begun().wait_for(Text)
    assert "could not get my answer through" in message.leg().notices
    bot.runner.stop(finish_seconds=30)
    expire_leases(bot.app.database)
    assert bot.runner.queue.due() == []


@pytest.mark.parametrize("told", [False, True])
def test_busy_is_said_once_even_if_the_process_dies_first(start, model, told):
    old = start(replace(QUICK, backlog=Capacity(0, 0)))
    message = old.send()
    assert message.admission is Admission.BUSY
    if told:
        old.turn_service.dismiss(message.request)
    old.runner.stop()
    expire_leases(old.app.database)

    if told:
        assert old.runner.queue.due() == []
    else:
        start()
        assert "too much to do" in message.leg().notices
    assert model.requests == []


def test_a_busy_reply_that_is_slow_to_go_out_stays_with_its_process(start, monkeypatch):
    bot, renewed = start(replace(BRIEF, lease_seconds=0.3, backlog=Capacity(0, 0))), queue.Queue()
    monkeypatch.setattr(bot.runner.queue, "renew", lambda held: renewed.put(held) or set())

    message = bot.send()

    assert {turn.request.key for turn in renewed.get(timeout=30)} == {message.request.key}


def test_stopping_in_an_outage_does_not_wait_for_the_database_once_for_each_turn(start, model, monkeypatch):
    bot, gate, tries = start(), threading.Event(), []
    model.respond_with(lambda _: hold(gate, say("Late.")))
    for number in range(3):
        bot.send(conversation=f"c{number}")
    model.wait_for_requests(3)

    def down(lease, even_mid_write):
        tries.append(lease)
        raise StoreError("down")

    monkeypatch.setattr(Lease, "hand_over", down)
    bot.runner.stop()
    gate.set()

    assert len(tries) == 1


def test_a_write_is_made_under_scale_in_protection_and_a_read_is_not(start, model, broker, monkeypatch):
    seen = []

    @contextmanager
    def during_write(_):
        seen.append(list(broker.orders))
        yield
        seen.append(list(broker.orders))

    monkeypatch.setattr(TaskProtection, "during_write", during_write)
    model.will(call("whoami-0"), call("order-0", usd=5), say("Done."))

    assert start(POLICY=ALLOW).ask().text == "Done."
    assert seen == [[], [5]]


def test_a_reply_that_cannot_be_begun_is_tried_again_and_leaks_no_place(start, model, monkeypatch):
    bot = start(replace(BRIEF, lease_seconds=0.1, at_once=replace(QUICK.at_once, total=1)))
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, bot.surface, "reply", RuntimeError(), times=2)

    message = bot.send()

    assert message.admission is Admission.ACCEPTED
    assert message.leg().text == "Here."


def test_the_runner_outlives_an_error_of_any_kind(start, model, monkeypatch):
    bot = start(BRIEF)
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, bot.runner.queue, "due", MemoryError())
    message = bot.surface.post("Hello.", None, "thread")

    bot.runner.queue.add(message.request, claim=False)

    assert message.leg().text == "Here."


def test_a_turn_that_can_never_be_played_ends_with_a_notice_and_frees_its_thread(start, model, monkeypatch):
    bot = start(BRIEF)
    model.respond_with(lambda _: say("Here."))
    fail_at_first(monkeypatch, legs, "Journal", ValueError(), times=8)

    message = bot.send()

    for _ in range(7):
        message.begun()
        expire_leases(bot.app.database)
    message.begun()
    assert "Something went wrong" in message.leg().notices
    assert bot.ask().text == "Here."


def test_a_write_that_a_locked_database_held_up_is_not_sent_late(start, model, broker, monkeypatch, tmp_path):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)
    model.will(call("order-0", usd=5))
    intend = Journal.intend

    def locked_for_an_hour(*arguments):
        with closing(sqlite3.connect(tmp_path / "bot.db", check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            arguments[0].lease.database.clock = ShiftedClock(3600)
            threading.Timer(0.3, other.rollback).start()
            return intend(*arguments)

    monkeypatch.setattr(Journal, "intend", locked_for_an_hour)

    assert "out of date" in start(POLICY=ALLOW).ask().card.reasons[0]
    assert broker.orders == []


def test_no_write_goes_out_until_the_end_of_the_receipts_is_mended(
    start, model, broker, monkeypatch, tmp_path
):
    bot, refused = start(POLICY=ALLOW), threading.Event()
    model.will(call("order-0", usd=5), say("Done."))
    monkeypatch.setattr("collmbo_bot.guard.receipts.log.logger.error", lambda _: refused.set())

    with closing(sqlite3.connect(tmp_path / "bot.db", isolation_level=None)) as connection:
        connection.execute("UPDATE marks SET name = 'lost' WHERE name = 'receipts'")
        message = bot.send()
        assert refused.wait(30)
        assert broker.orders == []
        connection.execute("UPDATE marks SET name = 'receipts' WHERE name = 'lost'")

    assert (message.leg().text, broker.orders) == ("Done.", [5])


def test_a_turn_that_meets_an_outage_outside_its_own_steps_is_answered_afterwards(bot, model, monkeypatch):
    model.will(say("Here."))
    fail_at_first(monkeypatch, bot.surface, "history", StoreError("down"))

    message = bot.send()
    first = message.begun()
    bot.wait_until_idle()
    expire_leases(bot.app.database)

    assert first.events == []
    assert message.leg().text == "Here."


def test_a_process_whose_turn_was_taken_over_cancels_its_call(start, model, broker, monkeypatch):
    # A tick would find it out too.
    monkeypatch.setattr("collmbo_bot.engine.dispatch.TICK_SECONDS", 3600)
    bot = start(replace(BRIEF, lease_seconds=0.1))
    model.will(call("backtest-0"))
    bot.runner.queue.add(bot.surface.post("Go on.", None, "thread").request, claim=False)
    assert broker.waiting.wait(30)
    # Nobody renews the new lease, so it would soon take the turn back.
    bot.runner.stop_claiming()

    with bot.app.database.write() as connection:
        connection.exec_driver_sql("UPDATE turns SET lease = lease + 1, due_at = due_at + 3600")

    assert broker.cancelled.wait(30)
    bot.wait_until_idle()


def test_a_write_during_which_the_host_fails_is_reported_as_unknown(start, model, monkeypatch):
    bot = start(POLICY=ALLOW)
    model.will(call("order-0", usd=5), say("Hm."))
    fail_at_first(monkeypatch, bot.app.toolbox, "send", RuntimeError())

    assert "is unknown: it may have run" in bot.ask().notices


def test_a_card_that_a_crash_left_on_show_is_the_one_that_works(bot, model, broker, monkeypatch):
    model.will(call("order-0", usd=5), say("Done."))
    with monkeypatch.context() as crashing:
        crashing.setattr(Lease, "park", lambda *_, **__: None)
        card = (message := bot.send()).leg().card
    expire_leases(bot.app.database)

    assert message.leg().card.id == card.id
    bot.turn_service.vote(card.id, ALICE, approve=True)
    assert (message.leg().text, broker.orders) == ("Done.", [5])
