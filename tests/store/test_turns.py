from contextlib import suppress
from dataclasses import replace

import pytest

from collmbo_bot.core.approvals import Decision, Quorum, Vote
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.questions import Answer, Question
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Person, Turn
from collmbo_bot.store import usage
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal, result_text
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.questions import QuestionStore
from collmbo_bot.store.turns import TurnQueue
from tests.store.steps import (
    ALICE,
    BOB,
    begin,
    expire_leases,
    fill,
    open_card,
    order_of,
    park,
    request,
    together,
)

ADMINS = [Person(f"U{number}", "admin", admin=True) for number in range(6)]


def test_an_event_that_arrives_six_times_at_once_is_one_turn(queue):
    added = together(lambda _: queue.add(request("a"), claim=True), range(6))

    assert [type(each) for each in added if each] == [Turn]


def test_one_claim_wins_a_turn_and_only_on_its_own_surface(database, queue):
    queue.add(request("a"), claim=False)
    (waiting,) = queue.due()

    assert TurnQueue(database, "terminal").due() == []
    assert len([turn for turn in together(queue.claim, [waiting.id] * 6) if turn]) == 1
    assert queue.due() == []


def test_of_messages_that_race_in_a_conversation_one_speaks_and_the_rest_follow_in_order(database, queue):
    added = together(lambda number: queue.add(request(f"m{number}", "t", at=number), claim=True), range(1, 7))
    (first,) = [turn for turn in added if isinstance(turn, Turn)]
    assert not any(queue.claim(waiting.id) for waiting in queue.due())
    Lease(database, first).finish()

    order = []
    while due := queue.due():
        (turn,) = filter(None, together(queue.claim, [waiting.id for waiting in due]))
        order.append(turn.request.at)
        Lease(database, turn).finish()

    assert order == [at for at in range(1, 7) if at != first.request.at]


def test_a_process_that_lost_its_lease_can_record_no_intent_and_so_sends_nothing(database, queue):
    old = begin(database, "a")
    assert queue.claim(old.turn.id) is None
    expire_leases(database)
    new = queue.claim(old.turn.id)

    for step in (lambda: fill(old), old.lease.finish, lambda: old.lease.remember({"stale": True})):
        with pytest.raises(LeaseLost):
            step()

    assert new.interrupted
    assert not order_of(Journal(Lease(database, new))).sent
    assert (queue.renew([old.turn]), queue.renew([new])) == ({old.turn.id}, set())


def test_a_lease_that_ran_out_unclaimed_can_be_renewed(database, queue):
    turn = begin(database, "a").turn
    expire_leases(database)

    assert queue.renew([turn]) == set()
    assert queue.claim(turn.id) is None


def test_a_turn_with_a_write_in_flight_is_handed_over_only_when_it_must_be(database, queue):
    journal = begin(database, "a")
    journal.intend([order_of(journal)], lambda _: None)

    assert not journal.lease.hand_over(even_mid_write=False)
    assert journal.lease.hand_over(even_mid_write=True)
    assert order_of(Journal(Lease(database, queue.claim(journal.turn.id)))).sent


def test_a_parked_or_postponed_turn_lets_the_next_one_speak(database, queue):
    park(begin(database, "a", conversation="t"))
    begin(database, "b", conversation="t").lease.postpone(60)

    assert isinstance(queue.add(request("c", "t"), claim=True), Turn)


def test_of_racing_clicks_one_decides_and_wakes_the_turn(database, queue):
    card, approvals = park(begin(database, "a")), ApprovalStore(database)
    assert queue.due() == []

    votes = together(lambda who: approvals.vote(card.id, who, approve=who in ADMINS[:3])[0], ADMINS)

    assert votes.count(Vote.COUNTED) == 1
    approved = votes.index(Vote.COUNTED) < 3
    assert approvals.get(card.id).decision is (Decision.APPROVED if approved else Decision.DENIED)
    assert len(queue.due()) == 1


def test_racing_clicks_of_one_person_are_not_two_approvals(database):
    card, approvals = park(begin(database, "a"), Quorum(admins=True, count=2)), ApprovalStore(database)

    together(lambda who: approvals.vote(card.id, who, approve=True), [ADMINS[0]] * 6)
    assert approvals.get(card.id).decision is Decision.PENDING

    together(lambda who: approvals.vote(card.id, who, approve=True), ADMINS)
    assert len(approvals.get(card.id).approvers) == 2


def test_any_text_comes_back_as_it_was_stored(database, queue):
    texts = [
        "a\0b",
        "half \ud83d pair",
        "日本語 👩‍👩‍👧 \u202e\ufeff\r\n",
        "'); DROP TABLE turns; -- %s :x \\u0000",
    ]
    for number, text in enumerate([*texts, "x" * 2_000_000]):
        journal = begin(database, f"m{number}", text=text)
        fill(journal, text)
        journal.lease.remember({"text": text})
        expire_leases(database)

        turn = queue.claim(journal.turn.id)

        assert turn.request.origin == turn.memo == {"text": text}
        assert Journal(Lease(database, turn)).rounds == journal.rounds
        assert result_text(database, order_of(journal).id) == text


def test_an_id_from_a_model_may_hold_anything(database):
    assert result_text(database, "a\0b") is None
    assert result_text(database, "\ud83d") is None


def test_hand_overs_neither_count_as_crashes_nor_wipe_them_out(database, queue):
    turn = begin(database, "a").turn

    def after_deploys(turn):
        for _ in range(8):
            Lease(database, turn).hand_over(even_mid_write=True)
            turn = queue.claim(turn.id)
        return turn

    assert (turn := after_deploys(turn)).attempt == 2
    expire_leases(database)
    assert after_deploys(queue.claim(turn.id)).attempt == 3


def test_a_click_or_a_stop_that_comes_before_the_turn_has_parked_still_wakes_it(database, queue):
    approvals = ApprovalStore(database)
    clicked, stopped = begin(database, "clicked"), begin(database, "stopped")
    cards = [open_card(clicked), open_card(stopped)]

    approvals.vote(cards[0].id, ADMINS[0], approve=True)
    queue.stop("stopped", ALICE)
    assert queue.due() == []
    for journal, card in zip((clicked, stopped), cards, strict=True):
        journal.lease.park(card.id, shown=1)

    assert len(queue.due()) == 2
    assert approvals.vote("no such card", ADMINS[0], approve=True) == (Vote.TOO_LATE, None)
    assert (queue.knows("clicked"), queue.knows("other")) == (True, False)
    assert not TurnQueue(database, "terminal").knows("clicked")


def test_a_step_outlasts_an_outage_but_not_its_lease(database, monkeypatch):
    monkeypatch.setattr("collmbo_bot.store.lease._RETRY_SECONDS", 0)
    lease, outage = begin(database, "a").lease, [StoreError()] * 3

    def work(connection):
        if outage:
            raise outage.pop()
        return "stored"

    assert lease.write(work) == "stored"
    lease.drop()
    with pytest.raises(LeaseLost):
        lease.write(work)


def test_a_long_call_goes_on_speaking_only_once_the_conversation_is_free(database, monkeypatch):
    slow = begin(database, "a", conversation="t").lease
    slow.release_conversation_lock()
    other, waits = begin(database, "b", BOB, conversation="t").lease, []
    monkeypatch.setattr(slow.lost, "wait", lambda _: waits.append(other.finish()))

    slow.acquire_conversation_lock()

    assert (len(waits), slow.overtaken) == (1, False)


def test_a_claim_that_has_let_go_neither_writes_nor_moves_its_cards_expiry(database, queue):
    journal = begin(database, "a")
    park(journal, expires_at=1)

    queue.renew([journal.turn])

    assert len(queue.due()) == 1
    with pytest.raises(LeaseLost):
        journal.lease.finish()


def test_only_the_latest_offer_resumes_a_turn_and_an_apps_turn_needs_an_admin(database, queue):
    turn = queue.add(replace(request("a"), requester=None), claim=True)
    Lease(database, turn).pause(shown=0)
    assert [queue.resume(turn.id, 0, who) for who in (ALICE, ADMINS[0])] == [Vote.NOT_ENTITLED, Vote.COUNTED]

    Lease(database, queue.claim(turn.id)).pause(shown=0)

    assert [queue.resume(turn.id, leg, ADMINS[0]) for leg in (0, 1)] == [Vote.TOO_LATE, Vote.COUNTED]


def test_an_offer_that_is_taken_up_before_its_turn_has_paused_counts_once(database, queue):
    turn = queue.add(request("a"), claim=True)

    votes = [queue.resume(turn.id, 0, who) for who in (BOB, ALICE, ALICE)]
    assert (votes, queue.due()) == ([Vote.NOT_ENTITLED, Vote.COUNTED, Vote.TOO_LATE], [])
    Lease(database, turn).pause(shown=3)

    again = queue.claim(turn.id)
    assert (again.leg, again.first_round, queue.resume(turn.id, 0, ALICE)) == (1, 3, Vote.TOO_LATE)
    Lease(database, again).pause(shown=3)
    assert queue.due() == []


def test_a_turn_that_moved_into_private_is_recalled_there_for_its_own_asker_alone(database):
    begin(database, "a", conversation="t", text="My balance.").lease.move(request("a", "her dm"), shown=0)

    def recalled(person):
        (moved,) = begin(database, person.id, person).neighbours("slack", "t", "", (0, 2**40), private=True)
        return moved.rounds[0].message.text

    assert recalled(ALICE) == "My balance."
    assert "Answered in private" in recalled(BOB)


def test_a_question_takes_one_answer(database):
    lease, questions = begin(database, "a").lease, QuestionStore(database)
    asked = questions.open(lease, "broker", Question("Sure?"))

    taken = [questions.answer(asked, ALICE.id, Answer(action)) for action in ("decline", "accept")]

    assert (taken, questions.collect(lease, asked)) == ([True, False], Answer("decline"))


def test_a_call_and_its_failure_count_once_however_often_the_result_is_stored(database):
    def counted():
        totals = usage.grouped(database, "tool", None, None)["broker/order"]
        return totals.calls, totals.failed_calls

    journal = begin(database, "m1")
    assert counted() == (1, 0)

    for _ in range(2):
        journal.finish(order_of(journal), lambda _: Result(Outcome.FAILED, "Closed."), None)

    assert counted() == (1, 1)


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_a_read_leaves_postgresql_its_prepared_statements_and_a_write_after_it_is_atomic(database, queue):
    def prepared():
        with database.read() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()

    for _ in range(10):
        queue.due()
    assert prepared() > 0

    with suppress(LeaseLost), database.write() as transaction:
        assert queue.enqueue(transaction, request("m1"))
        raise LeaseLost

    assert queue.due() == []
