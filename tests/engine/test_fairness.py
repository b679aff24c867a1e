"""Who gets a place, and in what order."""

import queue
from dataclasses import replace
from types import SimpleNamespace

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.engine.fairness import Capacity, TurnCounts
from collmbo_bot.engine.runner import Runner, RunnerLimits
from tests.harness.engine import RecordedLeg
from tests.store.steps import ALICE, BOB, begin, request


def source(person, channel):
    return SimpleNamespace(requester=person, channel=channel)


def test_a_person_a_channel_and_the_whole_each_have_their_limit():
    load = TurnCounts(Capacity(total=3, share=1), [source("U1", "C1")])

    assert [load.has_room_for(source(*pair)) for pair in (("U1", "C2"), ("U2", "C1"))] == [False, False]
    for turn in (source("U2", "C2"), source("U3", "C3")):
        assert load.has_room_for(turn)
        load.add(turn)
    assert not load.has_room_for(source("U4", "C4"))


def test_the_backlog_counts_each_message_as_it_comes(database):
    runner = Runner(database, SimpleNamespace(name="slack"), RunnerLimits(backlog=Capacity(10, share=2)))

    assert [runner.submit(request(key)) for key in "aabc"] == ["accepted", "duplicate", "accepted", "busy"]
    assert runner.submit(replace(request("shared"), cause=PlainPost(text="Hello."))) == "accepted"


def test_a_resumed_turn_goes_first_and_then_whoever_has_the_fewest_at_work(database):
    begun = queue.SimpleQueue()

    def reply(turn, remember):
        begun.put(turn.request.key)
        return RecordedLeg()

    runner = Runner(database, SimpleNamespace(name="slack", reply=reply), RunnerLimits(Capacity(2, share=2)))
    runner.submit(request("hers", person=ALICE))
    runner.submit(replace(request("his", person=BOB), channel="C2"))
    begin(database, "resumed", ALICE).lease.hand_over(even_mid_write=True)

    runner.start(lambda lease, *_: lease.lost.wait(60))
    order = [begun.get(timeout=60) for _ in range(2)]
    runner.stop()

    assert order == ["resumed", "his"]
