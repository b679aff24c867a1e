"""The format of receipts: what is hashed, what is signed, and how they are written and read as lines."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any, Self

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collmbo_bot.core.strict_json import without_repeats

SHORT_HASH = 12

# What one party contributed: salted, so that its hash says nothing once it is erased.
Part = dict[str, str]


@dataclass(frozen=True)
class ChainEnd:
    """Signed word that the chain ends here. The last line of an export."""

    receipts: int
    link: str
    signature: str

    @classmethod
    def signed(cls, receipts: int, link: str, key: Ed25519PrivateKey) -> Self:
        return cls(receipts, link, key.sign(end_statement(receipts, link)).hex())


@dataclass(frozen=True)
class Receipt:
    number: int
    parts: list[Part]
    previous: str
    hash: str
    signature: str

    @classmethod
    def signed(cls, parts: list[Part], end: ChainEnd, key: Ed25519PrivateKey) -> Self:
        number = end.receipts + 1
        digest = receipt_hash(number, end.link, parts)
        return cls(number, parts, end.link, digest, key.sign(receipt_statement(digest)).hex())

    @property
    def short_hash(self) -> str:
        return self.hash[:SHORT_HASH]

    @property
    def link(self) -> str:
        """The next receipt's `previous`. It covers the signature, so one signature vouches for all before."""
        return hashlib.sha256(f"{self.hash} {self.signature}".encode()).hexdigest()

    def without(self, person: str, key: Ed25519PrivateKey) -> Self:
        """The erasure is signed, or anyone could blank a part of an export and call it erased."""

        def erased(part: Part) -> Part:
            digest = part_hash(part)
            signature = key.sign(erasure_statement(part["role"], digest)).hex()
            return {"role": part["role"], "erased": digest, "signature": signature}

        return replace(self, parts=[erased(p) if p.get("person") == person else p for p in self.parts])


def as_line(value: Receipt | ChainEnd) -> str:
    return json.dumps(vars(value), ensure_ascii=False, separators=(",", ":"))


def read_line(line: str) -> Receipt | ChainEnd | None:
    """Read a line of an export, which anyone may have edited.

    None unless it has exactly the fields of a receipt or an end: any other would go unsigned.
    """
    try:
        fields = json.loads(line, object_pairs_hook=without_repeats)
        value = ChainEnd(**fields) if "receipts" in fields else Receipt(**fields)
    except (ValueError, TypeError, RecursionError):
        return None
    if isinstance(value, ChainEnd):
        return value if _is_count(value.receipts) and _are_text(value.link, value.signature) else None
    sound = (
        _is_count(value.number)
        and _are_text(value.previous, value.hash, value.signature)
        and isinstance(value.parts, list)
        and all(map(_is_part, value.parts))
    )
    return value if sound else None


def _is_part(part: Any) -> bool:
    if not (isinstance(part, dict) and "role" in part and _are_text(*part, *part.values())):
        return False
    return "erased" not in part or part.keys() == {"role", "erased", "signature"}


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**53


def _are_text(*values: Any) -> bool:
    try:
        "".join(values).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def part_hash(part: Part) -> str:
    return part.get("erased") or hashlib.sha256(rfc8785.dumps(part)).hexdigest()


def receipt_hash(number: int, previous: str, parts: list[Part]) -> str:
    hashes = [part_hash(part) for part in parts]
    return hashlib.sha256(
        rfc8785.dumps({"number": number, "parts": hashes, "previous": previous})
    ).hexdigest()


def receipt_statement(digest: str) -> bytes:
    return f"collmbo receipt {digest}".encode()


def erasure_statement(role: str, digest: str) -> bytes:
    return f"collmbo erased {role} {digest}".encode()


def end_statement(receipts: int, link: str) -> bytes:
    return f"collmbo end {receipts} {link}".encode()
