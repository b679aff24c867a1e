"""A server asks the person something in the middle of a call."""

import pytest

from collmbo_bot.core.events import Answered, NeedsInput
from collmbo_bot.core.questions import Answer
from collmbo_bot.engine.runner import Runner
from collmbo_bot.engine.turn_service import StoredTurnService
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, say
from tests.harness.engine import ALICE, BOB


@pytest.fixture
def trains(model):
    model.respond_with(lambda request: say("Done.") if request.results else call("book-0"))
    with McpServer() as server:

        @server.tool(read_only=True)
        def book() -> str:
            answer = server.ask("Seats?", {"type": "object", "properties": {"n": {"type": "integer"}}})
            return f"{answer.action} {answer.content}"

        yield {"trains": server}


def test_a_question_is_answered_by_the_asker_alone_through_any_process(start, trains):
    bot = start(servers=trains)
    leg = bot.send().begun()
    asked = leg.wait_for(NeedsInput).question_id
    other = StoredTurnService(bot.app.database, Runner(bot.app.database, bot.surface))

    assert not other.answer(asked, BOB.id, Answer("accept", {"n": 9}))
    assert other.answer(asked, ALICE.id, Answer("accept", {"n": 2}))
    assert leg.ended().results[0].text == "accept {'n': 2}"
    assert other.question(asked) is None


def test_a_question_lapses_and_an_app_is_not_asked_at_all(start, trains):
    bot = start(servers=trains, APPROVAL_TIMEOUT_SECONDS="0.001")

    assert bot.ask().results[0].text == "cancel None"
    assert bot.ask(person=None, conversation="other").results[0].text == "decline None"


def test_a_question_closes_when_its_call_is_cut_off(start, trains):
    bot = start(servers=trains)
    asked = (message := bot.send()).begun().wait_for(NeedsInput).question_id

    bot.turn_service.stop("thread", ALICE)

    assert message.leg().of(Answered) == [Answered(asked, Answer("cancel"))]
    assert bot.turn_service.question(asked) is None
