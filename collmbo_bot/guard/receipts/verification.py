"""Checks a chain with the public key alone, in one pass and constant memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from collmbo_bot.guard.receipts import chain
from collmbo_bot.guard.receipts.chain import ChainEnd, Receipt, read_line

# Signatures are most of the work. The last of a linked run vouches for the whole run.
_RUN = 64
_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Report:
    receipts: int
    # Receipts from which someone's data was erased.
    erased: int
    # The last receipt's hash.
    head: str
    # The first few. The chain is sound if there is none.
    problems: tuple[str, ...]


def verify(lines: Iterable[str], public_key: str, head: str | None = None) -> Report:
    """`head` is the hash, or its start, of a receipt that must be there. Both are in lower-case hex."""
    walk = _Walk(public_key, head)
    for position, line in enumerate(lines, start=1):
        if line.strip():
            walk.step(position, read_line(line))
        if walk.has_too_many_problems:
            break
    else:
        walk.finish()
    return Report(walk.count, walk.erased, walk.head, tuple(walk.problems()))


class _Walk:
    """The state of one pass along a chain."""

    def __init__(self, public_key: str, wanted: str | None) -> None:
        self._key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        self._wanted = wanted
        self.count = self.erased = 0
        self.head = ""
        self._highest = 0
        # What the next receipt must link to. Unknown after a damaged one.
        self._link: str | None = public_key
        self._run: list[Receipt] = []
        self._found: list[tuple[int, str]] = []
        # Missing so far. They may yet turn up, out of order.
        self._gaps: list[range] = []
        self._ended = self._other_key = False

    @property
    def has_too_many_problems(self) -> bool:
        return self._other_key or len(self._found) + len(self._gaps) >= _MOST_PROBLEMS

    def step(self, position: int, item: Receipt | ChainEnd | None) -> None:
        if item is None:
            self._note(self._highest + 1, f"Line {position} is not a receipt: it was edited or cut short.")
        elif isinstance(item, ChainEnd):
            self._end(position, item)
        else:
            self.count += 1
            self.head = item.hash
            self._receipt(position, item)

    def finish(self) -> None:
        self._check_run()
        if not self._ended:
            last = self._highest
            self._note(last + 1, f"The closing line is missing: what followed receipt {last} was cut off.")
        if self._wanted:
            self._note(self._highest + 1, f"No receipt has the hash {self._wanted}.")

    def problems(self) -> list[str]:
        gaps = [(gap[0], f"{_named(gap)} missing.") for gap in self._gaps]
        problems = [text for _, text in sorted(self._found + gaps, key=lambda found: found[0])]
        stopped = len(problems) >= _MOST_PROBLEMS
        return [*problems[:_MOST_PROBLEMS], "There may be more."] if stopped else problems

    def _receipt(self, position: int, receipt: Receipt) -> None:
        number, intact = receipt.number, self._intact(receipt)
        if intact and number == self._highest + 1 and receipt.previous == self._link and not self._ended:
            self._run.append(receipt)
            self._advance(receipt)
            if len(self._run) >= _RUN:
                self._check_run()
            return
        self._check_run()
        genuine = intact and self._signed(receipt)
        if not genuine and number == 1 and self._signed_by_another_key(receipt):
            self._other_key = True
            self._note(1, "These receipts were signed with another key.")
        elif not genuine:
            # Its number cannot be trusted either.
            self._highest, self._link = self._highest + 1, None
            self._note(self._highest, f"Receipt {self._highest} (line {position}) was edited.")
        elif number <= self._highest or self._ended:
            self._fill_gap(number)
            self._note(number, f"Receipt {number} (line {position}) is out of order, or repeated.")
        else:
            if number > self._highest + 1:
                self._gaps.append(range(self._highest + 1, number))
            elif self._link is not None:
                self._note(number, f"Receipt {number} (line {position}) does not follow from the one before.")
            self._advance(receipt)

    def _end(self, position: int, end: ChainEnd) -> None:
        self._check_run()
        after = self._highest + 1
        if self._ended or not _valid(self._key, end.signature, chain.end_statement(end.receipts, end.link)):
            self._note(
                after, f"The closing line (line {position}) was edited, or has another key's signature."
            )
        elif end.receipts > self._highest:
            self._gaps.append(range(after, end.receipts + 1))
        elif end.receipts < self._highest or self._link not in {None, end.link}:
            self._note(after, f"The closing line (line {position}) does not match the last receipt.")
        self._ended = True

    def _advance(self, receipt: Receipt) -> None:
        self._highest, self._link = receipt.number, receipt.link
        if self._wanted and receipt.hash.startswith(self._wanted):
            self._wanted = None

    def _check_run(self) -> None:
        while self._run and not self._signed(last := self._run.pop()):
            self._note(last.number, f"Receipt {last.number} was edited: its signature is not valid.")
            if last.link == self._link:
                self._link = None
        self._run.clear()

    def _intact(self, receipt: Receipt) -> bool:
        erased = [part for part in receipt.parts if "erased" in part]
        self.erased += bool(erased)
        return receipt.hash == chain.receipt_hash(receipt.number, receipt.previous, receipt.parts) and all(
            _valid(self._key, part["signature"], chain.erasure_statement(part["role"], part["erased"]))
            for part in erased
        )

    def _signed(self, receipt: Receipt) -> bool:
        return _valid(self._key, receipt.signature, chain.receipt_statement(receipt.hash))

    def _signed_by_another_key(self, first: Receipt) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(first.previous))
        except ValueError:
            return False
        return key != self._key and _valid(key, first.signature, chain.receipt_statement(first.hash))

    def _fill_gap(self, number: int) -> None:
        for gap in [gap for gap in self._gaps if number in gap]:
            self._gaps.remove(gap)
            self._gaps += filter(None, [range(gap.start, number), range(number + 1, gap.stop)])

    def _note(self, number: int, problem: str) -> None:
        self._found.append((number, problem))


def _valid(key: Ed25519PublicKey, signature: str, statement: bytes) -> bool:
    try:
        key.verify(raw := bytes.fromhex(signature), statement)
    except (InvalidSignature, ValueError):
        return False
    return raw.hex() == signature


def _named(numbers: range) -> str:
    return f"Receipt {numbers[0]} is" if len(numbers) == 1 else f"Receipts {numbers[0]} to {numbers[-1]} are"
