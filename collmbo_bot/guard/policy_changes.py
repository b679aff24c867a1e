"""Leaves a receipt for each change of policy."""

from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.store.database import Database
from collmbo_bot.store.marks import swap_mark
from collmbo_bot.store.tables import new_id


def record_policy(database: Database, receipts: Receipts, version: str) -> None:
    """Note that this version is in force. Only the first process to run a changed policy writes a receipt."""
    with database.write() as transaction:
        previous = swap_mark(database, transaction, "policy", version)
        if previous not in (None, version):
            versions = {"from": previous, "to": version}
            receipts.append(transaction, ReceiptEntry(new_id(), "policy", None, arguments=versions))
