"""No server, result or turn takes what the others need."""

import base64
import threading
from dataclasses import replace
from io import BytesIO

import pytest
from mcp.types import ImageContent
from PIL import Image

from collmbo_bot.core.events import Notice
from collmbo_bot.core.ram_budget import LARGEST_BYTES, PROCESSING, RESULT_MEDIA, Reservation
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.turns import Admission
from collmbo_bot.engine.fairness import Capacity
from collmbo_bot.store.lease import Lease
from tests.engine.test_writes import ALLOW
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import call, hold, say
from tests.files.test_turns import attachment, send
from tests.harness.engine import BOB, QUICK
from tests.store.steps import expire_leases, until


def calls_what_is_named(request):
    tool = next((name for name in ("backtest-0", "whoami-0", "report-1") if name in request.text), None)
    return call(tool) if tool and not request.results else say("Done.")


@pytest.fixture
def archive():
    with McpServer() as server:
        server.tool(lambda: "row\n" * 100_000, name="report", read_only=True)
        server.tool(lambda usd: "filled\n" * 100_000, name="order")
        picture = ImageContent(
            type="image", data=base64.b64encode(bytes(300_000)).decode(), mime_type="video/mp4"
        )
        server.tool(lambda: [picture], name="film", read_only=True)
        yield server


def test_turns_that_wait_for_a_hung_server_leave_their_places_to_others(start, model, broker, archive):
    bot = start(replace(QUICK, at_once=Capacity(2, share=2)), servers={"broker": broker, "archive": archive})
    model.respond_with(calls_what_is_named)

    waiting = [bot.send("backtest-0", conversation=f"c{number}") for number in range(3)]
    until(lambda: len(broker.calls) == 3)

    assert bot.ask("report-1").outcomes == [Outcome.OK]
    assert bot.app.metrics.get_sample_value("collmbo_turns_running") == 3
    broker.go.set()
    assert [message.leg().text for message in waiting] == ["Done."] * 3
    assert (bot.runner.workers.count, bot.runner.workers.load.total) == (0, 0)


def test_those_who_wait_for_a_hung_server_are_told_and_past_its_limit_only_its_calls_are_refused(
    start, model, broker, archive, quick_ticks, monkeypatch
):
    monkeypatch.setattr("collmbo_bot.engine.open_calls.OVERDUE_SECONDS", 0.01)
    monkeypatch.setattr("collmbo_bot.engine.open_calls.MAX_OVERDUE", 1)
    monkeypatch.setattr("collmbo_bot.engine.dispatch._MANY_OVERDUE", 1)
    bot = start(servers={"broker": broker, "archive": archive})
    model.respond_with(calls_what_is_named)

    waiting = bot.send("backtest-0", conversation="first").begun()
    assert "broker is slow to answer" in waiting.wait_for(Notice).text
    assert broker.waiting.wait(30)
    refused = bot.ask("whoami-0", conversation="second")

    assert (refused.outcomes, len(broker.calls)) == ([Outcome.UNSENT], 1)
    assert "broker has too many calls" in refused.notices
    assert bot.app.metrics.get_sample_value("collmbo_tool_calls_overdue", {"server": "broker"}) == 1
    assert bot.ask("report-1", conversation="third").outcomes == [Outcome.OK]
    broker.go.set()
    waiting.ended()
    assert bot.ask("whoami-0", conversation="fourth").outcomes == [Outcome.OK]


def test_a_large_result_waits_for_room_and_a_small_one_does_not(start, model, broker, archive):
    bot = start(servers={"broker": broker, "archive": archive})
    model.respond_with(calls_what_is_named)

    with Reservation(PROCESSING) as others:
        assert others.try_resize(2 * LARGEST_BYTES)
        large = bot.send("report-1", conversation="large").begun()
        until(lambda: archive.calls)
        assert bot.ask("whoami-0").outcomes == [Outcome.OK]
        assert large.results == []

    assert large.ended().outcomes == [Outcome.OK]
    assert PROCESSING.used == 0


def test_past_a_turns_limit_a_result_is_cut_and_a_write_has_still_succeeded(
    start, model, archive, monkeypatch
):
    monkeypatch.setattr("collmbo_bot.engine.result_limits.TURN_BYTES", 500_000)
    bot = start(servers={"archive": archive})
    model.will(call("report-0"), call("order-0", usd=5), say("Done."))

    leg = bot.approved()

    assert leg.outcomes == [Outcome.OK]
    assert leg.notices == "Part of the result of order was too large to keep."
    kept, cut = model.requests[-1].results
    assert "read_result" in kept
    assert cut.startswith("filled")
    assert "The call ran" in cut
    with bot.app.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(whole_text) FROM calls").scalar_one() == 1


def test_a_results_files_are_refused_while_other_turns_hold_all_the_room_for_them(start, model, archive):
    bot = start(servers={"archive": archive}, POLICY=ALLOW)
    model.will(*[call("film-0"), say("Done.")] * 2)

    with Reservation(RESULT_MEDIA) as others:
        others.try_resize(RESULT_MEDIA.size)
        refused = bot.ask()
    shown = bot.ask()

    assert [len(leg.results[0].media) for leg in (refused, shown)] == [0, 1]
    assert "too large to keep" in refused.notices
    assert RESULT_MEDIA.used == 0


def test_attached_pictures_wait_in_the_store_while_other_turns_hold_all_the_room(start, model):
    bot = start()
    model.will(say("One."), say("Two."), say("Three."))
    Image.effect_noise((900, 900), 90).save(noise := BytesIO(), "png")

    with Reservation(RESULT_MEDIA) as others:
        others.try_resize(RESULT_MEDIA.size)
        refused = [send(bot, attachment("noise.png", noise.getvalue())).leg(), bot.ask()]
    shown = bot.ask()
    bot.wait_until_idle()

    assert [leg.notices.count("no room") for leg in (*refused, shown)] == [1, 1, 0]
    assert [len(str(request.body)) > 100_000 for request in model.requests] == [False, False, True]
    assert RESULT_MEDIA.used == 0


def test_whoever_queues_behind_a_hung_model_is_told_and_then_answered(start, model, monkeypatch):
    monkeypatch.setattr("collmbo_bot.engine.workers.STUCK_SECONDS", 0)
    bot, recovered = start(replace(QUICK, at_once=Capacity(1, share=1))), threading.Event()
    model.respond_with(lambda _: hold(recovered, say("Done.")))
    (first := bot.send(conversation="first")).begun()

    second = bot.send(person=BOB, conversation="second")

    assert (first.admission, second.admission) == (Admission.ACCEPTED, Admission.QUEUED)
    assert bot.runner.workers.seconds_full() > 0
    recovered.set()
    assert second.leg().text == "Done."


@pytest.mark.parametrize("order", [("fatal", "harmless"), ("harmless", "fatal")])
def test_a_turn_that_crashes_its_process_takes_no_other_with_it(start, model, monkeypatch, order):
    monkeypatch.setattr(Lease, "hand_over", lambda *_, **__: False)
    never, answered = threading.Event(), threading.Event()
    model.respond_with(lambda request: hold(never if "fatal" in request.text else answered, say("Done.")))
    bot = start()
    messages = {text: bot.send(text, BOB, conversation=text) for text in order}

    for crash in range(1, 5):
        if crash > 2:
            # From now on the harmless turn can finish, unless a crash meets it.
            answered.set()
        messages["fatal"].begun()
        if crash <= 2:
            messages["harmless"].begun()
        else:
            assert [work.lease.turn.request.conversation for work in bot.runner.workers.held()] == ["fatal"]
        bot.runner.stop()
        expire_leases(bot.app.database)
        bot = start()

    assert "interrupted too many times" in messages["fatal"].leg().notices
    assert messages["harmless"].leg().text == "Done."
    never.set()
