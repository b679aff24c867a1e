import threading
from dataclasses import replace

import pytest

from collmbo_bot.core.events import CallStarted
from collmbo_bot.core.messages import Text
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Admission
from collmbo_bot.engine.fairness import Capacity
from collmbo_bot.store.lease import Lease
from tests.engine.test_writes import ALLOW
from tests.fakes.models import call, hold, say
from tests.harness.engine import ALICE, BOB, QUICK
from tests.store.steps import expire_leases, until


@pytest.fixture
def gate():
    opened = threading.Event()
    yield opened
    opened.set()


def due_at(bot):
    with bot.app.database.read() as connection:
        return connection.exec_driver_sql("SELECT due_at FROM turns").scalar_one()


def test_a_duplicate_event_is_a_no_op(bot, model):
    model.will(say("Once."))
    message = bot.send()

    assert bot.turn_service.submit(message.request) is Admission.DUPLICATE
    assert message.leg().text == "Once."
    assert bot.turn_service.submit(message.request) is Admission.DUPLICATE


def test_a_turn_that_waits_for_another_begins_as_that_ends_and_not_at_the_next_poll(start, model, gate):
    bot = start(replace(QUICK, poll_seconds=3600))
    model.will(hold(gate, say("One.")), say("Two."))
    first, second = bot.send(person=ALICE), bot.send(person=BOB)
    gate.set()

    assert (first.leg().text, second.leg().text) == ("One.", "Two.")


def test_one_turn_speaks_at_a_time_in_a_conversation_in_order_across_processes(start, model, gate):
    bots = [start(), start()]
    model.will(hold(gate, say("One.")), say("Two."), say("Three."))

    messages = [bots[number % 2].send(f"question {number}") for number in range(3)]
    model.wait_for_requests(1)
    gate.set()

    assert [message.leg().text for message in messages] == ["One.", "Two.", "Three."]
    assert "One." in model.requests[1].text
    assert "question 2" not in model.requests[1].text


def test_one_busy_person_starves_nobody_and_past_the_backlog_is_told_so(start, model, gate):
    bot = start(replace(QUICK, at_once=Capacity(3, share=2), backlog=Capacity(10, share=2)))
    model.respond_with(lambda request: say("Hi.") if "bob" in request.text else hold(gate, say("At last.")))

    flood = [bot.send(conversation=f"c{number}") for number in range(6)]

    assert bot.ask(person=BOB, conversation="quiet").text == "Hi."
    assert [message.admission for message in flood] == [Admission.ACCEPTED] * 4 + [Admission.BUSY] * 2
    assert bot.turn_service.submit(flood[-1].request) is Admission.DUPLICATE
    gate.set()
    assert [message.leg().text for message in flood[:4]] == ["At last."] * 4


def test_answers_stream_at_any_load(bot, model, gate):
    model.respond_with(lambda request: hold(gate, say("Done.")))

    for number in range(6):
        bot.send(conversation=f"c{number}")
        model.wait_for_requests(number + 1)

    assert [request.stream for request in model.requests] == [True] * 6


def test_a_turn_that_is_handed_over_resumes_from_its_last_step(start, model, broker, gate):
    old = start()
    model.will(
        [say("Looking."), call("whoami-0")], hold(gate, say("Lost words here."), after=1), say("Paper.")
    )
    message = old.send()
    first = message.begun()
    model.wait_for_requests(2)
    first.wait_for(Text)

    old.runner.stop()
    start()

    resumed = message.leg()
    assert (resumed.text, resumed.outcomes) == ("Looking.\n\nPaper.", [Outcome.OK])
    assert len(broker.calls) == 1


def test_a_process_that_is_stopping_waits_for_its_write(start, model, broker):
    old = start(POLICY=ALLOW)
    model.respond_with(
        lambda request: say("Done.") if request.results else call("order-0", usd=5, slowly=True)
    )
    leg = old.send().begun()
    assert broker.waiting.wait(30)

    stopping = threading.Thread(target=old.runner.stop, args=(0, 60))
    stopping.start()
    stopping.join(0.3)
    assert stopping.is_alive()
    broker.go.set()
    stopping.join()
    old.wait_until_idle()

    assert old.app.receipts.latest(1)
    assert leg.of(CallStarted)
    assert broker.orders == [5]


@pytest.mark.parametrize(("tool", "outcome"), [("order-0", Outcome.UNKNOWN), ("keyed_order-0", Outcome.OK)])
def test_a_write_cut_off_by_a_crash_goes_again_only_under_its_key(start, model, broker, tool, outcome):
    old = start()
    model.will(call(tool, usd=5, slowly=True), say("Done."))
    message = old.send()
    old.turn_service.vote(message.leg().card.id, ALICE, approve=True)
    message.begun()
    assert broker.waiting.wait(30)

    old.runner.stop()
    start()

    resumed = message.leg()
    assert (resumed.outcomes, broker.orders) == ([outcome], [5])
    assert ("unknown" in resumed.notices) is (outcome is Outcome.UNKNOWN)


@pytest.mark.parametrize("policy", [ALLOW, "rules: []", ALLOW.replace("allow", "deny")])
def test_whatever_stops_its_second_try_a_write_cut_off_by_a_crash_may_have_run(start, model, broker, policy):
    old = start(POLICY=ALLOW)
    model.will(call("keyed_order-0", usd=5, slowly=True), say("Done."))
    (message := old.send()).begun()
    assert broker.waiting.wait(30)

    old.runner.stop()
    broker.refuse_next(403)
    start(POLICY=policy)

    assert message.leg().outcomes == [Outcome.UNKNOWN]


def test_a_turn_that_crashes_again_and_again_is_given_up_with_a_notice(start, model, gate, monkeypatch):
    monkeypatch.setattr(Lease, "hand_over", lambda *_, **__: False)
    model.respond_with(lambda request: hold(gate, say("Never.")))
    bot = start()
    message = bot.send()

    for attempt in range(1, 5):
        message.begun()
        model.wait_for_requests(attempt)
        bot.runner.stop()
        expire_leases(bot.app.database)
        bot = start()

    assert "interrupted too many times" in message.leg().notices


def test_a_turn_that_outlasts_its_lease_keeps_it_by_renewal(start, model, broker):
    bot = start(replace(QUICK, lease_seconds=0.05, poll_seconds=0.01))
    model.will(call("backtest-0"), say("Up."))
    message = bot.surface.post("Go on.", ALICE, "thread")
    bot.runner.queue.add(message.request, claim=False)
    slow = message.begun()
    assert broker.waiting.wait(30)

    first = due_at(bot)
    until(lambda: due_at(bot) > first + 0.1)
    # As in an outage: the lease runs out, and the claimer sees that twice over.
    bot.runner.queue.renew = lambda _: set()
    due, seen = bot.runner.queue.due, []
    bot.runner.queue.due = lambda: seen.append(found := due()) or found
    until(lambda: sum(map(bool, seen)) >= 2)
    broker.go.set()

    assert slow.ended().text == "Up."
    assert len(broker.calls) == 1
