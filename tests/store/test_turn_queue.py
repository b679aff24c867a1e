from collmbo_bot.store.turns import TurnQueue
from tests.store.steps import ALICE, request, together


def test_a_stop_that_reaches_several_processes_stops_once_and_never_becomes_a_question(database, queue):
    running, stop = queue.add(request("a", "thread"), claim=True), request("stop", "thread")

    heeded = together(lambda _: TurnQueue(database, "slack").stop_once(stop, ["thread"], ALICE), range(4))

    assert (heeded, queue.stopped([running.id])) == ([True] * 4, {running.id})
    assert queue.add(stop, claim=True) is False

    later = queue.add(request("b", "dm"), claim=True)
    assert queue.stop_once(stop, ["thread", "dm"], ALICE)
    assert queue.stopped([later.id]) == set()


def test_a_stop_with_nothing_to_stop_is_a_question_and_does_not_stop_its_own_turn(queue):
    stop = request("stop", "thread")
    assert not queue.stop_once(stop, ["thread"], ALICE)
    own = queue.add(stop, claim=True)

    assert queue.stop_once(stop, ["thread"], ALICE)
    assert queue.stopped([own.id]) == set()


def test_a_conversations_requests_are_given_from_a_time_on(queue):
    requests = [request("a", "thread", at=1), request("b", "thread", at=2), request("c", "other", at=3)]
    for each in requests:
        queue.add(each, claim=False)

    assert queue.requests_since("thread", 2) == [requests[1]]
