"""Crashes, deploys and outages, through the real `collmbo run`."""

import resource
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from collmbo_bot.engine.fairness import BACKLOG
from collmbo_bot.engine.workers import MAX_ATTEMPTS, SHARED_ATTEMPTS
from collmbo_bot.features.schedules import TICK_SECONDS
from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.store.schema import open_database
from tests.fakes.mcp_servers.resident import resident
from tests.fakes.models import FakeModel, call, hold, say
from tests.fakes.slack import FakeSlack
from tests.programs import free_port
from tests.store import steps

pytestmark = pytest.mark.slow

SENTENCE = "One two three four five six."


@pytest.fixture
def slack():
    with FakeSlack(timeout=90) as fake:
        yield fake


@pytest.fixture
def model(broker):
    """Does what the message names. It stalls in mid-sentence until the broker's `go`, as slow tools do."""
    first_steps = {
        "do-stream": hold(broker.go, say(SENTENCE), after=3),
        "do-read": call("backtest-0"),
        "do-write": call("order-0", usd=1, slowly=True),
        "do-card": call("order-0", usd=2),
        "do-pid": call("pid-1"),
    }

    def respond(request):
        step = next((step for word, step in first_steps.items() if word in request.text), None)
        return step if step and not request.results else say(SENTENCE)

    with FakeModel("openai") as fake:
        fake.respond_with(respond)
        yield fake
        broker.go.set()


@pytest.fixture
def run(start_bot, slack, model, broker, tmp_path):
    def run(child=None, **variables):
        servers = {"broker": {"url": broker.url}} | ({"child": child} if child else {})
        defaults = {"DATABASE_URL": f"sqlite:///{tmp_path}/bot.db", "PORT": free_port()}
        return start_bot(slack, model, defaults, variables, servers=servers, process=True)

    return run


def said(thread):
    return "\n".join(message.full_text for message in thread.bot_messages)


def wait_until_done(slack, bot):
    slack.wait_until_acknowledged()
    slack.wait_for(lambda: not bot.sql("SELECT id FROM turns WHERE state != 'done'"), what="every turn's end")


def in_flight(slack, broker, kind):
    thread = slack.mention(f"do-{kind}")
    if kind == "stream":
        thread.wait_for_message(lambda message: "One" in message.text)
    else:
        broker.waiting.clear()
        if kind == "write":
            thread.wait_for_card().click("Approve")
        assert broker.waiting.wait(60)
    return thread


def child_pid(slack, model):
    slack.mention("do-pid").wait_for_answer()
    return int(next(word for word in model.requests[-1].results[0].split() if word.isdecimal()))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_answered_once(*threads):
    for thread in threads:
        assert (said(thread).count(SENTENCE), said(thread).count("One")) == (1, 1), thread
        assert not any(message.streaming or message.buttons for message in thread.bot_messages), thread


def test_a_tool_that_kills_its_process_is_given_up_and_a_colleague_is_answered(
    run, slack, model, broker, tmp_path
):
    source = 'import os\n\ndef fatal() -> str:\n    """Ends the process."""\n    os._exit(9)\n'
    (tmp_path / "fatal_tools.py").write_text(source)
    model.respond_with(
        lambda request: (
            call("fatal") if "do-fatal" in request.text else hold(broker.go, say(SENTENCE), after=3)
        )
    )
    bot = run(TOOLS_MODULE_NAME="fatal_tools", PYTHONPATH=str(tmp_path), MCP_READ_ONLY_TOOLS="*/fatal")
    harmless = in_flight(slack, broker, "stream")
    fatal = slack.mention("do-fatal", user=bot.bob)

    for crash in range(1, MAX_ATTEMPTS + 1):
        assert bot.wait() == 9
        if crash == SHARED_ATTEMPTS:
            broker.go.set()
        bot.sql("UPDATE turns SET claimable = TRUE WHERE state = 'running'")
        bot.start()

    wait_until_done(slack, bot)
    assert "interrupted too many times" in said(fatal)
    assert_answered_once(harmless)


def assert_one_outage(slack, bot):
    slack.wait_for(lambda: bot.get("/readyz").status_code == 200, what="readiness")
    bot.wait_for_log("The database works again.")
    assert len([record for record in bot.records if record["level"] == "ERROR"]) == 1
    assert bot.log.count("The database works again.") == 1


def test_a_process_that_is_paused_past_its_lease_leaves_the_finished_answers_alone(run, slack, broker):
    slack.streaming = False
    paused = run().ready()
    threads = [in_flight(slack, broker, "stream") for _ in range(3)]
    paused.process.send_signal(signal.SIGSTOP)
    broker.go.set()
    other = run().ready()
    wait_until_done(slack, other)
    assert_answered_once(*threads)

    paused.process.send_signal(signal.SIGCONT)

    assert paused.stop() == 0
    assert_answered_once(*threads)


def test_after_kill_9_a_new_process_finishes_every_turn_once(run, slack, model, broker):
    bot = run(child=resident())
    child = child_pid(slack, model)
    pending = slack.mention("do-card")
    card = pending.wait_for_card()
    threads = stream, read, write = [in_flight(slack, broker, kind) for kind in ("stream", "read", "write")]

    bot.kill()
    # The wait for the leases is the only part of the recovery that does not depend on the machine.
    ((due_at,),) = bot.sql("SELECT max(due_at) FROM turns WHERE state = 'running'")
    assert due_at <= time.time() + 15
    broker.go.set()
    bot.start().ready()
    card.click("Approve")
    wait_until_done(slack, bot)

    assert_answered_once(*threads, pending)
    assert broker.orders == [1, 2]
    assert "is unknown: it may have run" in said(write)
    assert "unknown" not in said(stream) + said(read)
    assert not is_running(child)


def test_a_message_that_was_acknowledged_just_before_a_crash_is_answered(run, slack):
    bot = run()
    slack.fail("chat.startStream", status=503, times=None)
    slack.fail("chat.postMessage", status=503, times=None)
    with bot.connect_to_database() as other:
        other.execute("BEGIN IMMEDIATE")
        thread = slack.mention("hello")
        bot.wait_for_log("Could not take in")
        assert slack.sockets.pending
    slack.wait_until_acknowledged()

    bot.kill()
    slack.mend()
    bot.sql("UPDATE turns SET due_at = 1")
    bot.start()

    wait_until_done(slack, bot)
    assert_answered_once(thread)


def test_sigterm_finishes_a_write_hands_over_the_rest_and_leaves_no_child(run, slack, model, broker):
    old = run(child=resident("--stubborn"))
    child = child_pid(slack, model)
    threads = [in_flight(slack, broker, kind) for kind in ("stream", "write")]

    old.process.send_signal(signal.SIGTERM)
    old.wait_for_log("Stopping")
    assert old.get("/readyz").status_code == 503
    threads.append(slack.mention("hello"))
    slack.wait_for(lambda: old.sql("SELECT id FROM turns WHERE state = 'queued'"), what="a stored message")
    # The stream outlasts the time for finishing. The write is waited for beyond that.
    slack.wait_for(lambda: old.sql("SELECT id FROM turns WHERE lease > leg + 1"), what="a hand-over")
    assert old.process.poll() is None
    with closing(open_database(old.env["DATABASE_URL"])) as database:
        schedules = Schedules(database, "slack")
        due = Schedule(
            "s", "U1", PostTarget(steps.request("a"), "D1", None), "Look.", "UTC", None, time.time() - 1
        )
        schedules.add(due, 1)
        time.sleep(2 * TICK_SECONDS)
        assert schedules.get("s") == due
        schedules.delete("s")
    broker.go.set()

    assert old.wait() == 0
    assert not is_running(child)
    assert said(threads[-1]) == ""
    wait_until_done(slack, run())
    assert_answered_once(*threads)
    assert broker.orders == [1]
    assert "unknown" not in said(threads[1])


def test_a_process_that_is_stopping_hears_a_freeze_and_stores_messages(run, slack, broker):
    old = run(ADMIN_USERS=slack.user.id)
    in_flight(slack, broker, "write")

    old.process.send_signal(signal.SIGTERM)
    old.wait_for_log("Stopping")
    assert "All writes are frozen" in slack.command("/collmbo", "freeze").wait_for_reply().text
    late = slack.mention("hello")
    slack.wait_until_acknowledged()
    broker.go.set()

    assert old.wait() == 0
    run()
    assert late.wait_for_answer() == SENTENCE


def test_past_the_backlog_a_person_is_told_so_at_once_and_others_are_answered(run, slack, broker):
    bot = run()
    thread = in_flight(slack, broker, "stream")
    for _ in range(BACKLOG.share):
        thread.reply("and this", mention=True)
        slack.wait_until_acknowledged()
    slack.wait_for(lambda: f"collmbo_backlog {BACKLOG.share}.0" in bot.get("/metrics").text)

    assert "too much to do" in slack.mention("one more").wait_for_answer()
    other = slack.mention("hello", user=slack.add_user("bob"), channel=slack.add_channel("quiet"))
    assert other.wait_for_answer() == SENTENCE


def test_a_locked_database_is_logged_once_fails_readiness_and_loses_nothing(run, slack, broker):
    bot = run()
    thread = in_flight(slack, broker, "write")

    with bot.connect_to_database() as other:
        other.execute("BEGIN IMMEDIATE")
        broker.go.set()
        bot.wait_for_log("The database cannot be used: database is locked")
        assert "locked" in bot.get("/readyz").text
        assert (bot.get("/readyz").status_code, bot.get("/healthz").status_code) == (503, 200)

    wait_until_done(slack, bot)
    assert_one_outage(slack, bot)
    assert_answered_once(thread)
    assert (broker.orders, "unknown" in said(thread)) == ([1], False)


def test_a_disk_that_takes_no_more_is_logged_once_fails_readiness_and_loses_nothing(run, slack, broker):
    bot = run()
    thread = in_flight(slack, broker, "write")

    usual = resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    broker.go.set()
    bot.wait_for_log("The database cannot be used: disk")
    assert bot.get("/readyz").status_code == 503
    meanwhile = slack.mention("hello")
    bot.wait_for_log("Could not take in")
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, usual)

    wait_until_done(slack, bot)
    assert_one_outage(slack, bot)
    assert_answered_once(thread, meanwhile)
    assert (broker.orders, "unknown" in said(thread)) == ([1], False)
    assert bot.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_postgresql_restart_is_logged_once_fails_readiness_and_loses_nothing(
    run, slack, broker, own_postgres
):
    bot = run(DATABASE_URL=own_postgres.new_database(), SECRET_KEY="k" * 32)
    thread = in_flight(slack, broker, "write")

    own_postgres.stop()
    broker.go.set()
    bot.wait_for_log("The database cannot be used")
    unready = bot.get("/readyz")
    assert unready.status_code == 503
    own_postgres.start()

    thread.wait_for_message(lambda message: SENTENCE in message.text and not message.streaming)
    assert_one_outage(slack, bot)
    assert_answered_once(thread)
    assert (broker.orders, "unknown" in said(thread)) == ([1], False)
    assert own_postgres.password not in bot.log + unready.text
