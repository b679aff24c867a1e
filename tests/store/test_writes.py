"""A round or its results are stored whole and once, whether as one statement or as a transaction."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from collmbo_bot.core.controls import Spending
from collmbo_bot.core.messages import AssistantMessage, Usage
from collmbo_bot.core.ram_budget import LARGE_BYTES
from collmbo_bot.core.records import QuotedText, RoundRecord
from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call, Round
from collmbo_bot.store import prompt_texts, totals, usage
from collmbo_bot.store.journal import Journal, load_rounds
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.turns import TurnQueue
from tests.guard.receipts.books import wait_until_blocked
from tests.store.steps import ALICE, BROKER, expire_leases, request, together

AWKWARD = "株価 \0 🎌 ' :text $1 %(id)s WHERE true"
POST = QuotedText("digest", AWKWARD, "C1:1.0", ALICE.id)
SIZES = pytest.mark.parametrize("reads", [0, 3, 300])
on_postgresql = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


def claimed(database, key="a"):
    return Journal(Lease(database, TurnQueue(database, "slack").add(request(key), claim=True)))


def add_round(journal, reads, texts=(POST,), number=0):
    prefix = f"{journal.turn.id}-{number}"
    calls = [Call(f"{prefix}-{n}", BROKER, f"quote{n % 2}", {"of": AWKWARD}, True) for n in range(reads)]
    record = RoundRecord("model", Usage(120, 24, 0.5), 0, 1, 0, ())
    charge = totals.spend(0, ALICE.id, Spending(144, 0.5))
    journal.add(Round(number, AssistantMessage(AWKWARD), tuple(calls)), charge, record, texts)


def end_reads(journal):
    for call in journal.rounds[-1].calls:
        journal.finish_later(call, Result(Outcome.OK, f"{call.id} {AWKWARD}"), None)
    journal.flush()


def stored(journal):
    """Return its rounds, the text of the post, the spending, and the input tokens and calls in the totals."""
    database = journal.lease.database
    used = sum(usage.grouped(database, "day", None, None).values(), usage.Totals())
    with database.read() as connection:
        rounds = load_rounds(connection, [journal.turn.id], with_media=True)[journal.turn.id]
        text = prompt_texts.find(connection, [POST.digest]).get(POST.digest)
        return rounds, text, totals.spent(connection, 0), used.input_tokens, used.calls


@contextmanager
def listening(event, listener):
    sa.event.listen(sa.Engine, event, listener)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, event, listener)


@contextmanager
def statements_of(database):
    """Collect each statement that goes to PostgreSQL, and whether it commits by itself."""
    statements = []

    def note(connection, cursor, statement, *_):
        if connection.engine is database._engine:
            statements.append((statement, cursor.connection.autocommit))

    with listening("before_cursor_execute", note):
        yield statements


@SIZES
def test_a_round_and_its_results_are_stored_whole(database, reads):
    journal = claimed(database)

    add_round(journal, reads)
    end_reads(journal)

    assert stored(journal) == (journal.rounds, AWKWARD, Spending(144, 0.5), 120, reads)


@SIZES
def test_a_round_whose_commit_may_have_been_lost_is_stored_once(database, reads):
    journal = claimed(database)
    add_round(journal, reads)
    before = stored(journal)

    add_round(journal, reads)

    assert stored(journal) == before


@SIZES
def test_a_claim_that_has_lost_its_turn_stores_no_round(database, queue, reads):
    journal = claimed(database)
    expire_leases(database)
    assert queue.claim(journal.turn.id)

    with pytest.raises(LeaseLost):
        add_round(journal, reads)

    assert stored(journal) == ([], None, Spending(0, 0), 0, 0)


def test_a_claim_that_has_lost_its_turn_stores_no_result(database, queue):
    journal = claimed(database)
    add_round(journal, 3)
    before = stored(journal)
    expire_leases(database)
    assert queue.claim(journal.turn.id)

    with pytest.raises(LeaseLost):
        end_reads(journal)

    assert stored(journal) == before


def test_a_step_learns_of_the_askers_newer_message_and_is_still_stored_once(database, queue):
    journal = claimed(database)
    queue.add(request("correction", "a"), claim=False)

    add_round(journal, 3)

    assert [each.turn.request.key for each in journal.lease.later_messages] == ["correction"]
    assert stored(journal) == (journal.rounds, AWKWARD, Spending(144, 0.5), 120, 3)


def test_turns_that_share_texts_and_totals_lose_nothing_and_never_deadlock(database, queue, caplog):
    journals = [claimed(database, str(key)) for key in range(8)]
    # A turn with a newer message takes a transaction for each step.
    for key in range(4):
        queue.add(request(f"correction {key}", str(key)), claim=False)

    def play(journal):
        for number in range(10):
            shared = [QuotedText(f"{number}-{n}", "System prompt.") for n in range(3)]
            add_round(journal, 2, shared, number)

    together(play, journals)

    assert stored(journals[0])[2:] == (Spending(80 * 144, 40), 80 * 120, 80 * 2)
    assert not caplog.records


@on_postgresql
def test_postgresql_takes_a_round_and_then_its_results_in_one_statement_each(database):
    journal = claimed(database)

    with statements_of(database) as statements:
        add_round(journal, 3)
        end_reads(journal)

    assert [commits_itself for _, commits_itself in statements] == [True, True]


@on_postgresql
def test_rounds_of_any_size_share_one_statement_that_postgresql_can_prepare(database):
    journal = claimed(database)

    with statements_of(database) as statements:
        for size in range(5):
            add_round(journal, size, [QuotedText(f"text {n}", "Hello.") for n in range(size)], size)

    assert len(set(statements)) == 1


@on_postgresql
def test_postgresql_stores_results_without_reading_other_turns_calls(database):
    for key in range(10):
        add_round(claimed(database, str(key)), 300)
    add_round(journal := claimed(database), 3)
    with database.write() as transaction:
        transaction.exec_driver_sql("ANALYZE")
    plan = []

    def explain(connection, cursor, statement, parameters, *_):
        if connection.engine is database._engine:
            plan.extend(line for (line,) in cursor.connection.execute(f"EXPLAIN {statement}", parameters))

    with listening("before_cursor_execute", explain):
        end_reads(journal)

    assert any("Update on calls" in line for line in plan)
    assert not any("Seq Scan on calls" in line for line in plan)


@on_postgresql
def test_a_round_that_waits_for_the_removal_of_a_post_does_not_store_that_post(database):
    journal, adding = claimed(database), []

    def add_before_the_commit(transaction):
        if transaction.engine is database._engine and not adding:
            adding.append(thread.submit(add_round, journal, 3))
            wait_until_blocked(transaction, adding[0])

    with ThreadPoolExecutor(1) as thread, listening("commit", add_before_the_commit):
        prompt_texts.remove_copies(database, [POST.post])
        adding[0].result()

    assert stored(journal) == (journal.rounds, None, Spending(144, 0.5), 120, 3)


def test_results_that_are_large_together_are_stored_without_waiting_for_the_rest(database):
    journal = claimed(database)
    add_round(journal, 3)

    for call in journal.rounds[-1].calls:
        journal.finish_later(call, Result(Outcome.OK, "株" * (LARGE_BYTES // 2 + 1)), None)

    (round,), *_ = stored(journal)
    assert [bool(call.result) for call in round.calls] == [True, True, False]


@on_postgresql
def test_a_change_that_a_newer_one_may_follow_commits_only_when_told_to(database):
    """Or a statement that the network has delayed could overwrite the newer one."""
    lease = claimed(database).lease

    with statements_of(database) as statements:
        lease.remember({"card": "1.0"})
        lease.release_conversation_lock()

    assert [commits_itself for _, commits_itself in statements] == [False, False]


@on_postgresql
def test_postgresql_does_not_compile_the_bots_statements(database):
    with database.read() as connection:
        assert connection.exec_driver_sql("SHOW jit").scalar() == "off"
