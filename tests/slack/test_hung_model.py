"""A model that hangs until every place is taken."""

import threading

from collmbo_bot.engine.fairness import Capacity, TurnCounts
from tests.fakes.models import FakeModel, hold, say
from tests.fakes.slack import FakeSlack
from tests.programs import free_port


def test_whoever_queues_is_told_and_the_bot_is_not_ready_until_the_model_recovers(start_bot, monkeypatch):
    monkeypatch.setattr("collmbo_bot.engine.workers.STUCK_SECONDS", 0)
    monkeypatch.setattr("collmbo_bot.service._STUCK_SECONDS", 1e-6)
    recovered = threading.Event()
    with FakeSlack() as slack, FakeModel("openai") as model:
        model.respond_with(lambda _: hold(recovered, say("Done.")))
        bot = start_bot(slack, model, PORT=free_port())
        bot.app.runner.workers.load = TurnCounts(Capacity(1, share=1))
        slack.mention("first")
        slack.wait_for(lambda: model.requests)

        queued = slack.mention("second", user=bot.bob)

        slack.wait_for(lambda: "waiting its turn" in repr(slack.calls))
        assert "no room for another turn" in bot.get("/readyz").text
        recovered.set()
        assert queued.wait_for_answer() == "Done."
        slack.wait_for(lambda: bot.get("/readyz").status_code == 200)
