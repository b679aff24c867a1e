import threading

import pytest

from collmbo_bot.core.approvals import Decision, Vote
from collmbo_bot.core.events import Decided, Resumable
from collmbo_bot.core.tools import Outcome
from collmbo_bot.engine.runner import RunnerLimits
from tests.fakes.models import call, fail, hold, say
from tests.harness.engine import ADMIN, ALICE, BOB


@pytest.mark.parametrize("elsewhere", [False, True])
def test_stop_cancels_a_running_call_from_this_process_or_another(start, model, broker, elsewhere):
    bot = start()
    model.will([say("Testing."), call("backtest-0")])
    message = bot.send()
    message.begun()
    assert broker.waiting.wait(30)
    turn_service = start().turn_service if elsewhere else bot.turn_service

    assert (turn_service.stop("thread", BOB), turn_service.stop("thread", ALICE)) == (0, 1)

    ended = message.leg()
    assert (ended.text, ended.notices) == ("Testing.", "Stopped.")
    assert broker.cancelled.wait(30)
    assert len(model.requests) == 1


def test_stop_does_not_wait_for_a_silent_model(bot, model):
    never = threading.Event()
    model.will(hold(never, say("Late.")), say("Next."))
    message = bot.send()
    message.begun()
    model.wait_for_requests(1)

    bot.turn_service.stop("thread", ADMIN)

    assert message.leg().notices == "Stopped."
    assert model.hung_up.wait(20)
    assert bot.runner.workers.wait_until_idle(20)
    assert bot.ask().text == "Next."


def test_no_write_starts_after_a_stop_that_this_process_has_yet_to_notice(start, model, broker):
    bot = start(RunnerLimits(poll_seconds=3600), POLICY="rules: [{name: Free, tool: order, then: allow}]")
    stopped = threading.Event()
    model.will(hold(stopped, call("order-0", usd=5)))
    message = bot.send()
    message.begun()
    model.wait_for_requests(1)

    # All that another process does: it leaves its mark in the store.
    assert bot.runner.queue.stop("thread", ALICE) == 1
    stopped.set()

    ended = message.leg()
    assert (ended.outcomes, broker.orders) == ([Outcome.UNSENT], [])
    assert "Stopped." in ended.notices


def test_stop_keeps_the_words_of_the_round_that_it_cuts_short(bot, model):
    never = threading.Event()
    model.will([say("Looking."), call("whoami-0")], hold(never, say("One two three"), after=2))
    shown = (message := bot.send()).begun()
    shown.wait_until(lambda: "two" in shown.text)

    bot.turn_service.stop("thread", ALICE)

    ended = message.leg()
    assert (ended.text, ended.notices) == ("Looking.\n\nOne two", "Stopped.")
    never.set()


def test_stop_withdraws_a_pending_card(bot, model, broker):
    model.will(call("order-0", usd=5))
    message = bot.send()
    message.leg()

    bot.turn_service.stop("thread", ALICE)

    assert [event.approval.decision for event in message.leg().of(Decided)] == [Decision.WITHDRAWN]
    assert broker.orders == []


def resume(bot, offer, person=ALICE):
    return bot.turn_service.resume(offer.turn_id, offer.leg, person)


def test_retry_goes_on_from_the_last_step_once_and_only_for_the_asker(bot, model, broker):
    model.will(call("order-0", usd=5), fail(401, "no"), say("Filled."))
    message = bot.send()
    bot.turn_service.vote(message.leg().card.id, ALICE, approve=True)
    failed = message.leg()
    (offer,) = failed.of(Resumable)
    assert (offer.failed, failed.outcomes) == (True, [Outcome.OK])

    assert [resume(bot, offer, person) for person in (BOB, ALICE)] == [Vote.NOT_ENTITLED, Vote.COUNTED]

    assert message.leg().text == "Filled."
    assert resume(bot, offer) is Vote.TOO_LATE
    assert (broker.orders, model.requests[2].results) == ([5], ["filled 5"])


def test_continue_gives_a_turn_at_the_limit_as_many_rounds_again(start, model, broker):
    bot = start(LLM_MAX_ROUNDS="1")
    model.will(call("whoami-0"), say("So far."), call("price-0", symbol="BTC"), say("More."))
    message = bot.send()
    (offer,) = message.leg().of(Resumable)

    resume(bot, offer)

    assert message.leg().text == "More."
    assert [received.tool for received in broker.calls] == ["whoami", "price"]


def test_the_wait_for_a_retry_does_not_count_as_time_to_the_first_word(bot, model):
    model.will(fail(401, "no"), say("Here."))
    message = bot.send()

    resume(bot, *message.leg().of(Resumable))

    assert message.leg().text == "Here."
    assert bot.app.metrics.get_sample_value("collmbo_first_word_seconds_count") == 0
