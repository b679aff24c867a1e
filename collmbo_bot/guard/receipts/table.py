"""Receipts as rows, for people to read in a terminal or a spreadsheet."""

import csv
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self, TextIO

from collmbo_bot.core.visible import visible
from collmbo_bot.guard.receipts.chain import Part, Receipt

ERASED = "(erased)"

# Excel spills what is past 32,767 UTF-16 units into the next row, where it could begin a formula.
_LONGEST_CELL = 16_000
_ROLES = {"asked_by": "asker", "approved_by": "approver", "denied_by": "denier", "edited_by": "editor"}


@dataclass(frozen=True)
class ReceiptRow:
    """One receipt as cells. Each cell is one line, with nothing invisible in it."""

    number: str
    at: str
    kind: str
    asked_by: str
    approved_by: str
    denied_by: str
    channel: str
    conversation: str
    server: str
    identity: str
    tool: str
    arguments: str
    outcome: str
    reason: str
    result_sha256: str
    hash: str
    policy: str
    rules: str
    values: str
    facts: str
    result_fields: str
    edited_by: str
    edits: str

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        cells = {name: text for part in receipt.parts for name, text in part.items()}
        for column, role in _ROLES.items():
            cells[column] = ", ".join(who(part) for part in receipt.parts if part["role"] == role)
        if cells.get("kind") == "policy":
            # Someone edited a file. A part with no person would otherwise read as an app's.
            cells["asked_by"] = ""
        cells |= {"number": str(receipt.number), "hash": receipt.hash}
        return cls(*(visible(cells.get(column.name, "")).replace("\n", r"\n") for column in fields(cls)))


def write_csv(receipts: Iterable[Receipt], out: TextIO) -> None:
    # Without the mark, Japanese Excel reads UTF-8 as Shift_JIS.
    out.write("\ufeff")
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(column.name for column in fields(ReceiptRow))
    writer.writerows(map(_inert, vars(ReceiptRow.of(receipt)).values()) for receipt in receipts)


def who(part: Part) -> str:
    if "erased" in part:
        return ERASED
    return f"{part['name']} ({part.get('person', '')})" if "name" in part else part.get("person", "(app)")


def _inert(cell: str) -> str:
    if len(cell) > _LONGEST_CELL:
        cell = cell[:_LONGEST_CELL] + "… (cut: see the JSONL export)"
    # Japanese Excel also takes a full-width sign as the start of a formula.
    return f"'{cell}" if unicodedata.normalize("NFKC", cell.lstrip()[:1]) in {"=", "+", "-", "@"} else cell
