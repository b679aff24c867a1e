"""Secrets at rest: encrypted with SECRET_KEY, each bound to its name."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_bytes, token_hex

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import Settings, SetupError
from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import sealed

# Keys are not stretched, which would slow every start, so they must be long.
SHORTEST_KEY = 32

# A stored value is the key's label, a nonce, and the AES-GCM ciphertext.
_LABEL, _NONCE = 8, 12
# Stored first, so that processes with different keys cannot both adopt an empty database.
_WITNESS = "vault"
_MAKE_ONE = "Make one with `openssl rand -hex 32`."
_WRONG_KEY = (
    "SECRET_KEY: the database was encrypted with another key. Nothing was changed. "
    "Set that key, or, to change keys, SECRET_KEY=NEW,OLD."
)


class Vault:
    """Stores secrets encrypted with SECRET_KEY, each bound to its name."""

    def __init__(self, keys: Sequence[str]) -> None:
        """The first key encrypts. Any of them decrypts."""
        derived = [HKDF(SHA256(), _LABEL + 32, None, b"collmbo vault").derive(key.encode()) for key in keys]
        self._ciphers = {material[:_LABEL]: AESGCM(material[_LABEL:]) for material in derived}
        self._label = derived[0][:_LABEL]

    def put(self, transaction: Transaction, name: str, value: bytes) -> None:
        transaction.execute(_upsert(), {"name": name, "value": self._seal(name, value)})

    def get(self, transaction: Transaction, name: str) -> bytes | None:
        stored = transaction.scalar(sa.select(sealed.c.value).where(sealed.c.name == name))
        return None if stored is None else self.unseal(name, stored)

    def setdefault(self, transaction: Transaction, name: str, value: bytes) -> bytes:
        """Store the value unless another is there. Processes that race all get the winner's."""
        transaction.execute(_upsert("NOTHING"), {"name": name, "value": self._seal(name, value)})
        return self.get(transaction, name) or b""

    def reseal(self, transaction: Transaction) -> int:
        """Bring every value under the first key. Returns how many were under another."""
        stale = sealed.select().where(sa.func.substr(sealed.c.value, 1, _LABEL) != sa.literal(self._label))
        rows = transaction.execute(stale.order_by(sealed.c.name).with_for_update()).all()
        for name, stored in rows:
            self.put(transaction, name, self.unseal(name, stored))
        return len(rows)

    def _seal(self, name: str, value: bytes) -> bytes:
        nonce = token_bytes(_NONCE)
        return self._label + nonce + self._ciphers[self._label].encrypt(nonce, value, name.encode())

    def unseal(self, name: str, stored: bytes) -> bytes:
        label, nonce, ciphertext = stored[:_LABEL], stored[_LABEL:][:_NONCE], stored[_LABEL + _NONCE :]
        if label not in self._ciphers:
            raise SetupError(_WRONG_KEY)
        try:
            return self._ciphers[label].decrypt(nonce, ciphertext, name.encode())
        except (InvalidTag, ValueError):
            raise SetupError(f"DATABASE_URL: the secret {name!r} was altered. Restore a backup.") from None


def open_vault(database: Database, settings: Settings, secrets: Secrets) -> Vault:
    """Checks the keys against what is stored, and finishes a rotation. All or nothing."""
    for number, key in enumerate(settings.secret_key, start=1):
        if len(key) < SHORTEST_KEY:
            raise SetupError(f"SECRET_KEY: key {number} has under {SHORTEST_KEY} characters. {_MAKE_ONE}")
    keys = settings.secret_key or (_key_beside(database, settings.database_url),)
    secrets.add(*keys)
    vault = Vault(keys)
    with database.write() as transaction:
        vault.setdefault(transaction, _WITNESS, b"")
        resealed = vault.reseal(transaction)
    if resealed:
        # The old key may have leaked, and opens the old pages.
        database.empty_log()
    return vault


def _upsert(action: str = "UPDATE SET value = excluded.value") -> sa.TextClause:
    # Both databases spell this alike, though SQLAlchemy has no common form for it.
    return sa.text(f"INSERT INTO sealed (name, value) VALUES (:name, :value) ON CONFLICT (name) DO {action}")


def _key_beside(database: Database, url: str) -> str:
    if not database.is_sqlite:
        raise SetupError(f"SECRET_KEY is not set, and PostgreSQL needs it. {_MAKE_ONE}")
    path = Path(f"{sa.make_url(url).database}.key")
    with database.read() as connection:
        in_use = connection.scalar(sa.select(sa.exists().select_from(sealed)))
    try:
        if not in_use and not path.exists():
            _generate(path)
        key = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise SetupError(
            f"SECRET_KEY is not set, and {path} cannot be used: {error.strerror}. Nothing was changed. "
            "Set SECRET_KEY to this database's key, or restore that file."
        ) from None
    if len(key) < SHORTEST_KEY:
        raise SetupError(f"SECRET_KEY is not set, and {path} holds no key. Restore that file.")
    return key


def _generate(path: Path) -> None:
    # A link appears whole or not at all, and never replaces the key of a process that was quicker.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        print(token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
