"""A database with receipts, as one process sees it."""

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.tools import Outcome, Result, Server
from collmbo_bot.core.turns import Call, Person, Request
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.vault import Vault

KEY = "k" * 32
ALICE, BOB, CAROL = Person("UALICE", "alice"), Person("UBOB", "ボブ"), Person("UCAROL", "carol")
FILLED = Result(Outcome.OK, "filled")


def order(id, /, asker=ALICE, approvers=(BOB,), denier=None, result=FILLED, assessment=None, **arguments):
    broker = Server("broker", "broker-1a2b")
    call = Call(str(id), broker, "place_order", arguments, False, result=result, assessment=assessment)
    approval = Approval("card", (call,), (), 0, approvers=approvers, denier=denier)
    return ReceiptEntry.of_call(call, Request("key", "C1:1.0", "C1", asker.id, 0), asker, approval=approval)


class Book:
    def __init__(self, url):
        self.url = url
        self.database = open_database(url)
        self.receipts = Receipts(self.database, Vault([KEY]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def add(self, *entries):
        with self.database.write() as transaction:
            return [self.receipts.append(transaction, entry) for entry in entries]

    def verify(self):
        return verify(self.receipts.lines(), self.receipts.public_key)


def wait_until_blocked(transaction, future):
    """Fails if the work ends without having waited for this PostgreSQL transaction."""
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    while not transaction.exec_driver_sql(waiting).first():
        assert not future.done()
