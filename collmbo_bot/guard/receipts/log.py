"""The one chain of receipts that all processes write."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from secrets import token_bytes

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.guard.receipts.chain import ChainEnd, Receipt, as_line, read_line
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.past_calls import open_calls
from collmbo_bot.store.receipts import ReceiptRows
from collmbo_bot.store.shared_values import swap_value
from collmbo_bot.store.vault import Vault

logger = logging.getLogger(__name__)

_DAMAGED_END = (
    "The signed end of the receipts (the row `receipts` of the table `marks`) is missing or altered, so no "
    "write can go out. Restore that row or a backup, and run `collmbo receipts verify`."
)
_UNANSWERED = Result(Outcome.UNKNOWN, "Its turn was deleted before an answer came.")
_UNSENT = Result(Outcome.UNSENT, "Its turn was deleted before it was sent.")


class Receipts:
    """Appends signed receipts to the chain, and reads them back."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._rows = ReceiptRows(database)
        self._damaged = False
        with database.write() as transaction:
            seed = vault.setdefault(transaction, "receipts", token_bytes(32))
            self._key = Ed25519PrivateKey.from_private_bytes(seed)
            self.public_key = self._key.public_key().public_bytes_raw().hex()
            # The first receipt links to the key, which tells a wrong key from a forgery.
            self._rows.begin(transaction, as_line(ChainEnd.signed(0, self.public_key, self._key)))

    def append(self, transaction: Transaction, entry: ReceiptEntry) -> str:
        """Returns the short hash. Other writers wait from here until the commit, so do this last."""
        end = self._sound(self._rows.lock_end(transaction))
        if line := self._rows.find(transaction, entry.id):
            return _receipt(line).short_hash
        now = self._database.clock.utc().isoformat(timespec="milliseconds")
        receipt = Receipt.signed(entry.parts(now), end, self._key)
        people = {part["person"] for part in receipt.parts if "person" in part}
        self._rows.add(transaction, receipt.number, entry.id, as_line(receipt), people)
        self._rows.move_end(transaction, as_line(ChainEnd.signed(receipt.number, receipt.link, self._key)))
        return receipt.short_hash

    def close_turns(self, transaction: Transaction, turn_ids: Collection[str]) -> None:
        """Record the writes and cards that these turns, which are being deleted, will never finish."""
        for past, card in list(open_calls(transaction, turn_ids)):
            if past.call.sent or card:
                ended = replace(past.call, result=_UNANSWERED if past.call.sent else _UNSENT)
                self.append(
                    transaction, ReceiptEntry.of_call(ended, past.request, past.requester, approval=card)
                )

    def record_policy(self, version: str) -> None:
        """Note that this version is in force. Only the first process to run a changed policy writes a receipt."""
        with self._database.write() as transaction:
            previous = swap_value(self._database, transaction, "policy", version)
            if previous not in (None, version):
                versions = {"from": previous, "to": version}
                self.append(transaction, ReceiptEntry.of_change("policy", None, versions))

    def check(self, transaction: Transaction) -> None:
        """Raises StoreError if nothing could be appended."""
        self._sound(self._rows.read_end(transaction))

    def problem(self) -> str | None:
        try:
            with self._database.read() as connection:
                self.check(connection)
        except StoreError as error:
            return str(error)
        return None

    def erase(self, person: str) -> int:
        """Erase what this person asked, approved, denied or decided. Returns from how many receipts."""
        total = 0
        while True:
            with self._database.write() as transaction:
                # Two erasures from one receipt must not undo each other.
                self._rows.lock_end(transaction)
                if not (found := self._rows.some_of(transaction, person)):
                    return total
                lines = {
                    number: as_line(_receipt(line).without(person, self._key))
                    for number, line in found.items()
                }
                self._rows.rewrite_without(transaction, person, lines)
            total += len(lines)

    def is_empty(self) -> bool:
        return not self._rows.latest(1, None)

    def latest(self, count: int, person: str | None = None) -> list[Receipt]:
        """Newest first."""
        return [_receipt(line) for line in self._rows.latest(count, person)]

    def lines(self) -> Iterator[str]:
        """The chain as it stands now, oldest first, and then its end."""
        end, last = self._rows.end()
        yield from self._rows.lines(last)
        yield end

    def all(self) -> Iterator[Receipt]:
        """Oldest first."""
        _, last = self._rows.end()
        return map(_receipt, self._rows.lines(last))

    def _sound(self, line: str) -> ChainEnd:
        # Building on a forged end would put our signature on a chain whose last receipts were deleted.
        end = read_line(line)
        if isinstance(end, ChainEnd) and end == ChainEnd.signed(end.receipts, end.link, self._key):
            self._damaged = False
            return end
        if not self._damaged:
            self._damaged = True
            logger.error(_DAMAGED_END)
        raise StoreError(_DAMAGED_END)


def _receipt(line: str) -> Receipt:
    if not isinstance(receipt := read_line(line), Receipt):
        raise StoreError("A stored receipt is damaged. `collmbo receipts verify` names it.")
    return receipt
