import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.core.turns import Call, Request
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.table import ReceiptRow
from collmbo_bot.store.tables import receipts, shared_values
from tests.guard.receipts.books import ALICE, BOB, CAROL, FILLED, Book, order, wait_until_blocked
from tests.store import steps


@pytest.fixture(params=["sqlite", "postgres"])
def book(request, tmp_path):
    sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/c.db" if sqlite else request.getfixturevalue("postgres").new_database()
    with Book(url) as book:
        yield book


def rows(book):
    return [ReceiptRow.of(receipt) for receipt in book.receipts.all()]


def test_a_receipt_says_who_asked_who_approved_what_and_how_it_ended(book):
    arguments = {"id": 2**64 + 1, "price": 1.0, "memo": "注文\0\ud800\u2028"}
    denied = order(2, approvers=(), denier=CAROL, result=Result(Outcome.REFUSED, "Denied."))
    hashes = book.add(order(1, **arguments), denied, ReceiptEntry.of_change("freeze", CAROL))

    sent, refused, frozen = rows(book)
    assert (sent.asked_by, sent.approved_by, sent.channel) == ("alice (UALICE)", "ボブ (UBOB)", "C1")
    assert (sent.server, sent.identity, sent.tool) == ("broker", "broker-1a2b", "place_order")
    assert repr(json.loads(sent.arguments)) == repr(arguments)
    assert (sent.outcome, sent.reason, sent.result_sha256) == (
        "ok",
        "",
        hashlib.sha256(b"filled").hexdigest(),
    )
    assert (refused.denied_by, refused.outcome, refused.reason) == ("carol (UCAROL)", "refused", "Denied.")
    assert (frozen.kind, frozen.asked_by) == ("freeze", "carol (UCAROL)")
    assert hashes == [row.hash[:12] for row in (sent, refused, frozen)]
    assert book.verify().problems == ()


def test_a_repeated_or_rolled_back_transaction_leaves_no_extra_receipt(book):
    first = book.add(order(1))
    with pytest.raises(AttributeError):
        book.add(order(2), None)

    assert book.add(order(1), order(3))[:1] == first
    assert (book.verify().receipts, book.verify().problems) == (2, ())


def test_writers_on_separate_connections_make_one_chain(book):
    def write(name):
        with Book(book.url) as own:
            return [own.add(order(f"{name}{n}"), order(f"shared{n}"))[1] for n in range(8)]

    with ThreadPoolExecutor(3) as pool:
        a, b, c = pool.map(write, "abc")

    assert a == b == c
    assert (book.verify().receipts, book.verify().problems) == (32, ())


def test_erasing_a_person_leaves_the_others_and_the_same_chain(book):
    book.add(order(1, memo="hers"), order(2, BOB, (ALICE, CAROL), memo="his"), order(3, BOB, (), ALICE))
    book.add(order(4, BOB, (CAROL,)), *(order(n, approvers=(ALICE,)) for n in range(5, 210)))
    head = book.verify().head

    assert (book.receipts.erase(ALICE.id), book.receipts.erase(ALICE.id)) == (208, 0)

    export = "".join(book.receipts.lines())
    assert [word for word in ("UALICE", "alice", "hers") if word in export] == []
    first, second, third, *_ = rows(book)
    assert (first.asked_by, first.approved_by, first.tool) == ("(erased)", "ボブ (UBOB)", "place_order")
    assert (second.approved_by, second.arguments) == ("(erased), carol (UCAROL)", '{"memo": "his"}')
    assert third.denied_by == "(erased)"
    report = book.verify()
    assert (report.problems, report.head, report.erased) == ((), head, 208)


@pytest.mark.parametrize("book", ["postgres"], indirect=True)
def test_an_erasure_waits_for_whoever_is_writing_the_chain(book):
    with ThreadPoolExecutor(1) as pool, book.database.write() as transaction:
        book.receipts.append(transaction, order(1))
        erasure = pool.submit(book.receipts.erase, ALICE.id)
        wait_until_blocked(transaction, erasure)

    assert erasure.result() == 1


@pytest.mark.parametrize("book", ["sqlite"], indirect=True)
def test_deleted_turns_leave_a_receipt_for_what_was_sent_or_on_a_card(book):
    sent, waiting, _ = journals = [steps.begin(book.database, key, text=key) for key in "abc"]
    sent.intend([steps.order_of(sent)], lambda _: None)
    steps.park(waiting)

    with book.database.write() as transaction:
        book.receipts.close_turns(transaction, [journal.turn.id for journal in journals])

    assert {row.arguments: row.outcome for row in rows(book)} == {
        '{"note": "a"}': "unknown",
        '{"note": "b"}': "unsent",
    }


def test_deleting_the_last_receipt_shows_even_after_more_are_added(book):
    book.add(order(1), order(2))
    with book.database.write() as transaction:
        transaction.execute(receipts.delete().where(receipts.c.number == 2))
    assert book.verify().problems == ("Receipt 2 is missing.",)

    book.add(order(3))
    assert book.verify().problems == ("Receipt 2 is missing.",)


@pytest.mark.parametrize("book", ["sqlite"], indirect=True)
def test_a_damaged_receipt_stops_a_listing_and_is_exported_for_verification_to_name(book):
    book.add(order(1))
    with book.database.write() as transaction:
        transaction.execute(receipts.update().values(line="{}"))

    with pytest.raises(StoreError, match="damaged"):
        rows(book)
    assert book.verify().problems[0].startswith("Line 1 is not a receipt")


@pytest.mark.parametrize("book", ["sqlite"], indirect=True)
def test_a_receipt_has_no_empty_value_and_can_be_erased_though_its_askers_name_was_never_learnt(book):
    call = Call("1", None, "order", {}, result=FILLED)
    book.add(ReceiptEntry.of_call(call, Request("key", "thread", "C1", ALICE.id, 0), None))

    ((_, asker),) = (receipt.parts for receipt in book.receipts.all())
    assert asker.keys() == {"role", "person", "channel", "conversation", "result_sha256", "salt"}
    assert book.receipts.erase(ALICE.id) == 1


@pytest.mark.parametrize("book", ["sqlite"], indirect=True)
def test_a_chain_whose_end_was_deleted_does_not_pass_for_an_empty_one(book):
    book.add(order(1))
    with book.database.write() as transaction:
        transaction.execute(shared_values.delete())

    with Book(book.url) as restarted:
        assert restarted.verify().problems == (
            "The closing line is missing: what followed receipt 1 was cut off.",
        )


@pytest.mark.parametrize("book", ["sqlite"], indirect=True)
def test_the_documented_format_can_be_checked_without_our_code(book):
    def sha256(value):
        text = json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    book.add(order(1, memo="注文"), order(2))
    *chain, end = map(json.loads, book.receipts.lines())

    link = book.receipts.public_key
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(link))
    for number, receipt in enumerate(chain, start=1):
        digest = sha256({"number": number, "parts": [*map(sha256, receipt["parts"])], "previous": link})
        assert receipt["hash"] == digest
        key.verify(bytes.fromhex(receipt["signature"]), f"collmbo receipt {digest}".encode())
        link = hashlib.sha256(f"{digest} {receipt['signature']}".encode()).hexdigest()
    key.verify(bytes.fromhex(end["signature"]), f"collmbo end 2 {link}".encode())
