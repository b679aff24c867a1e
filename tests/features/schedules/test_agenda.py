"""Who may set up, resume and end what, through the tools and the agenda."""

import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.surface import Declined
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import BUILT_IN, Outcome, Server
from collmbo_bot.core.turns import Call, Turn, TurnContext
from collmbo_bot.engine.router import TurnRouter
from collmbo_bot.features.feeds.sources import FeedSources
from collmbo_bot.features.feeds.store import Feeds
from collmbo_bot.features.feeds.tools import FeedTools
from collmbo_bot.features.schedules.runs import ScheduleRuns
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.features.schedules.tools import ScheduleTools
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.slack.people.mentions import Mentions
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.tables import new_id
from collmbo_bot.tools.config import Remote, ServerConfig
from tests.engine.test_quiet_reply import Shown
from tests.store.steps import ALICE, BOB, BROKER, request

PERSONAL = Server("mine", "mine-1")
LATER = {"task": "Look.", "in_minutes": 5}


@pytest.fixture
def agenda(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/bot.db")) as database:
        yield Agenda(
            [Schedules(database, "slack"), Feeds(database, "slack")],
            lambda person: f"D{person}",
        )


@pytest.fixture
def schedules(agenda):
    return agenda.stores[0]


@pytest.fixture
def feeds(agenda):
    return agenda.stores[1]


@pytest.fixture
def use(agenda, schedules, feeds):
    """Runs a tool as if its card had been approved. Gives the refusal, if there is one."""
    configs = [ServerConfig(server, 0, Remote("unused"), events="unused") for server in (BROKER, PERSONAL)]
    accounts = SimpleNamespace(of=lambda _: [SimpleNamespace(server=PERSONAL, connected=False)])
    tools = (
        ScheduleTools(agenda, schedules, Mentions(client=None)).tools()
        + FeedTools(agenda, feeds, FeedSources(configs, lambda: accounts)).tools()
    )

    def use(name, person=ALICE, servers=None, **arguments):
        (local,) = (each for each in tools if each.tool.name == name)
        call = Call(new_id(), BUILT_IN, name, arguments, at=time.time())
        context = CallContext(
            call, local.tool, request("m", person=person), TurnContext([], person, servers=servers), ()
        )
        result = local.run(arguments, SimpleNamespace(context=context))
        return "" if result.outcome is Outcome.OK else result.text

    return use


def test_a_person_has_only_so_many_schedules_and_only_a_run_can_look_again(use):
    assert [use("create_schedule", **LATER) for _ in range(25)] == [""] * 25

    assert "can have 25 schedules" in use("create_schedule", **LATER)
    assert use("create_schedule", BOB, **LATER) == ""
    assert "not a scheduled run" in use("check_again", in_minutes=5)


def test_feeds_are_limited_and_no_event_is_followed_twice_into_one_channel(use, monkeypatch):
    monkeypatch.setattr("collmbo_bot.features.feeds.tools.FEEDS_IN_ALL", 6)

    def follow(person, *types):
        return use("follow_feed", person, server="broker", types=types)

    assert [follow(ALICE, kind) for kind in "abcde"] == [""] * 5
    assert "can follow 5 feeds" in follow(ALICE, "f")
    assert "already set up" in follow(BOB, "A", "f")
    assert "already set up" in follow(BOB)
    assert follow(BOB, "f") == ""
    assert "at most 6 feeds" in follow(BOB, "g")


def test_a_feed_needs_its_server_in_this_channel_and_its_owner_connected(use, agenda):
    assert "not available here" in use("follow_feed", servers=frozenset({"mine"}), server="broker")
    assert "must first connect" in use("follow_feed", server="mine")
    assert agenda.items(None) == []


def test_only_its_owner_resumes_a_feed_and_nobody_else_but_an_admin_cancels_it(use, agenda, feeds):
    use("follow_feed", server="broker")
    (claim,) = feeds.claim_feeds(60)
    feed = claim.instruction
    feeds.pause(feed.id, "Flooded.", claim.holder)

    agenda.resume(BOB.id, feed.id)
    agenda.cancel(BOB.id, feed.id)
    with pytest.raises(NotAllowed, match="Only an admin"):
        agenda.overrule(BOB, feed.id)
    assert [item.paused for item in agenda.items(ALICE.id)] == ["Flooded."]

    agenda.resume(ALICE.id, feed.id)
    assert [item.paused for item in agenda.items(ALICE.id)] == [""]
    agenda.overrule(replace(BOB, admin=True), feed.id)
    assert agenda.items(ALICE.id) == []


def test_a_run_stops_once_its_schedule_is_cancelled_and_says_so_if_it_has_spoken(use, agenda, schedules):
    use("create_schedule", **LATER)
    (schedule,) = schedules.of(ALICE.id)
    run = schedule.request(time.time())
    router = TurnRouter(None, [ScheduleRuns(schedules)])

    agenda.cancel(ALICE.id, schedule.id)

    assert router.turn_context(Turn("t", run)) == Declined("")
    assert "has been cancelled" in router.turn_context(Turn("t", run, shown=1)).notice


@pytest.mark.parametrize("stopped", [False, True])
def test_a_one_off_that_breaks_off_pauses_unless_a_person_stopped_it(use, agenda, stopped, schedules):
    use("create_schedule", **LATER)
    (schedule,) = schedules.of(ALICE.id)
    schedules.delete(schedule.id)
    schedules.add(due := replace(schedule, next_at=1.0), 25)
    schedules.fire(1)
    router = TurnRouter(SimpleNamespace(reply=lambda *_: Shown()), [ScheduleRuns(schedules)])

    router.reply(Turn("t", due.request(time.time()), stopped=stopped), None).finish()

    assert bool(schedules.get(due.id).paused) is not stopped
