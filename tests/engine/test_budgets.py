import threading

import pytest

from collmbo_bot.app import App
from collmbo_bot.core.messages import Text
from collmbo_bot.guard.controls import Controls
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.store import usage
from tests.fakes.models import cut, fail, hold, overflow, say
from tests.harness.engine import BOB

BUDGET = "budgets: {per_person: {dollars: 5}}"
# What the stand-in reports for a round.
REPORTED = 120
AS_TEXT = '<tool_call>{"name": "look-0", "arguments": {}}</tool_call>'


def test_a_broken_or_stopped_stream_counts_and_a_refused_request_does_not(start, model):
    bot, never, long = start(POLICY=BUDGET), threading.Event(), "word " * 4000
    spent = Controls(bot.app.gate).spending
    model.will(say("One."), fail(401), cut("Half"), say("Two."), hold(never, say("Never ends."), after=1))

    bot.ask(conversation="whole")
    bot.ask(long, conversation="refused")
    whole = spent()
    bot.ask(long, conversation="broken")
    broken = spent()
    message = bot.send(long)
    message.begun().wait_for(Text)
    bot.turn_service.stop("thread", message.person)
    message.leg()
    never.set()

    assert whole.tokens == REPORTED
    assert broken.tokens > 2 * REPORTED + 4000
    assert spent().tokens - broken.tokens == broken.tokens - 2 * REPORTED
    assert spent().dollars == pytest.approx(whole.dollars * spent().tokens / REPORTED)


@pytest.mark.parametrize(
    "texts",
    [["Hm.\n</think>\nFive."], [AS_TEXT, "Five."], [AS_TEXT] * 3],
    ids=["corrected", "a call as text", "only calls as text"],
)
def test_each_try_that_reports_its_usage_counts_as_that_and_no_more(start, model, texts):
    bot = start(POLICY=BUDGET)
    model.will(*map(say, texts))

    bot.ask("word " * 4000)

    assert Controls(bot.app.gate).spending().tokens == REPORTED * len(texts)


def test_a_budget_in_dollars_alone_stops_start_up_if_a_model_has_no_price(model, monkeypatch, caplog):
    # A second client would otherwise take the shared one's connections with it.
    monkeypatch.setattr("collmbo_bot.llm.connections.lend_pool", lambda _: None)

    def load(policy, **variables):
        with App(parse_settings(model.env | {"POLICY": policy} | variables)) as app:
            return app.model

    assert load(BUDGET)
    with pytest.raises(SetupError, match="no price for openai/our-own"):
        load(BUDGET, LLM_FALLBACK_MODELS="openai/our-own")
    assert load(BUDGET.replace("dollars", "tokens: 9, dollars"), LLM_MODEL="openai/our-own")
    assert "Only its tokens count" in caplog.text


def test_a_request_for_a_summary_counts_and_is_shown_to_nobody(start, model):
    bot = start(POLICY=BUDGET)
    bot.surface.post("word " * 4000, BOB, "thread")
    model.will(overflow(), say("A summary."), say("An answer."))

    assert bot.ask().text == "An answer."
    assert Controls(bot.app.gate).spending().tokens == 2 * REPORTED


def test_a_request_for_a_summary_that_fails_counts_in_the_totals_as_in_the_budget(start, model):
    bot = start(POLICY=BUDGET)
    bot.surface.post("word " * 4000, BOB, "thread")
    model.will(overflow(), *[say(AS_TEXT)] * 3, say("An answer."))

    assert bot.ask().text == "An answer."
    (totals,) = usage.grouped(bot.app.database, "day", None, None).values()
    assert (
        totals.input_tokens + totals.output_tokens == Controls(bot.app.gate).spending().tokens == 4 * REPORTED
    )
