"""People's credentials and unfinished sign-ins. What they hold is opaque here, and sealed."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import sqlalchemy as sa

from collmbo_bot.store.database import Database, Transaction
from collmbo_bot.store.tables import attempts, credentials, new_id, sealed

if TYPE_CHECKING:
    from collmbo_bot.store.vault import Vault

_DAY = 86400
_SESSIONS = sa.select(credentials.c.identity, credentials.c.session).where(
    credentials.c.person == sa.bindparam("person")
)
_CREDENTIAL = credentials.select().where(
    credentials.c.person == sa.bindparam("person"), credentials.c.identity == sa.bindparam("identity")
)


@dataclass(frozen=True)
class StoredCredential:
    """One person's credential for one server, with its secret decrypted."""

    person: str
    identity: str
    session: str
    revision: str
    secret: bytes = field(repr=False)


@dataclass(frozen=True)
class CredentialStore:
    database: Database
    vault: Vault

    def sessions(self, person: str) -> dict[str, str]:
        """By server identity."""
        with self.database.read() as connection:
            return {row.identity: row.session for row in connection.execute(_SESSIONS, {"person": person})}

    def get(self, person: str, identity: str) -> StoredCredential | None:
        # The revision is read first, so a secret is never older than the revision that comes with it.
        with self.database.read() as connection:
            row = connection.execute(_CREDENTIAL, {"person": person, "identity": identity}).first()
            secret = self.vault.get(connection, row.name) if row else None
        if row is None or secret is None:
            return None
        if row.used_at < (now := self.database.clock.now()) - _DAY:
            with self.database.write() as transaction:
                transaction.execute(
                    credentials.update().where(_of(credentials, person, identity)), {"used_at": now}
                )
        return StoredCredential(person, identity, row.session, row.revision, secret)

    def secrets_of(self, people: Collection[str]) -> list[tuple[str, bytes]]:
        """Return what each of them has stored, without counting that as a use."""
        query = sa.select(credentials.c.person, credentials.c.name).where(credentials.c.person.in_(people))
        with self.database.read() as connection:
            found = [
                (row.person, self.vault.get(connection, row.name)) for row in connection.execute(query).all()
            ]
        return [(person, secret) for person, secret in found if secret]

    def put(self, person: str, identity: str, secret: bytes) -> None:
        name = f"credential {person} {identity}"
        row = {"person": person, "identity": identity, "name": name, "session": new_id()}
        with self.database.write() as transaction:
            self.database.lock(transaction, name)
            transaction.execute(credentials.delete().where(_of(credentials, person, identity)))
            transaction.execute(
                credentials.insert().values(
                    **row, revision=new_id(), claimed_until=0, used_at=self.database.clock.now()
                )
            )
            self.vault.put(transaction, name, secret)

    def claim(self, stored: StoredCredential, seconds: float) -> bool:
        """True for one caller only, until it calls `change` or the time is up."""
        free = _unchanged(stored) & (credentials.c.claimed_until < self.database.clock.now())
        with self.database.write() as transaction:
            claim = credentials.update().where(free).values(claimed_until=self.database.clock.now() + seconds)
            return bool(transaction.execute(claim).rowcount)

    def change(self, stored: StoredCredential, secret: bytes, *, lapsed: bool = False) -> bool:
        """Ends a claim. False, and nothing changes, if the credential is no longer as it was read."""
        changes = {"revision": new_id(), "claimed_until": 0, "session": "" if lapsed else stored.session}
        with self.database.write() as transaction:
            name = transaction.scalar(
                credentials.update().where(_unchanged(stored)).values(changes).returning(credentials.c.name)
            )
            if name:
                self.vault.put(transaction, name, secret)
        return bool(name)

    def take(self, person: str, identity: str) -> bytes | None:
        """Delete it, with any sign-in under way, and give what it held."""
        with self.database.write() as transaction:
            discard(transaction, attempts, _of(attempts, person, identity))
            found = discard(transaction, credentials, _of(credentials, person, identity))
            return self.vault.unseal(*found[0]) if found else None

    def registration(self, key: str) -> bytes | None:
        with self.database.read() as connection:
            return self.vault.get(connection, f"client {key}")

    def keep_registration(self, key: str, secret: bytes) -> None:
        with self.database.write() as transaction:
            self.vault.put(transaction, f"client {key}", secret)


@dataclass(frozen=True)
class AttemptStore:
    """The sign-ins that people have begun and not yet finished."""

    database: Database
    vault: Vault

    def open(self, state: str, person: str, identity: str, expires_at: float, secret: bytes) -> None:
        """It replaces the person's last attempt at this server."""
        row = {"name": _name(state), "person": person, "identity": identity, "expires_at": expires_at}
        with self.database.write() as transaction:
            discard(transaction, attempts, _of(attempts, person, identity))
            transaction.execute(attempts.insert().values(**row, answered=False, guesses=0))
            self.vault.put(transaction, _name(state), secret)

    def unfinished(self, person: str) -> set[str]:
        """The servers' identities."""
        with self.database.read() as connection:
            return set(connection.scalars(sa.select(attempts.c.identity).where(attempts.c.person == person)))

    def get(self, state: str) -> bytes | None:
        with self.database.read() as connection:
            name = connection.scalar(sa.select(attempts.c.name).where(self._live(state)))
            return self.vault.get(connection, name) if name else None

    def claim(self, state: str) -> bool:
        """True for the first answer to a link only."""
        with self.database.write() as transaction:
            first = attempts.update().where(self._live(state), ~attempts.c.answered).values(answered=True)
            return bool(transaction.execute(first).rowcount)

    def change(self, state: str, secret: bytes) -> bool:
        with self.database.write() as transaction:
            live = transaction.scalar(sa.select(attempts.c.name).where(self._live(state)).with_for_update())
            if live:
                self.vault.put(transaction, live, secret)
        return bool(live)

    def guess(self, person: str, most: int) -> list[bytes]:
        """Count a guess against each of the person's attempts, and give those that had one left."""
        own = (attempts.c.person == person) & self._unexpired() & (attempts.c.guesses < most)
        count = attempts.update().where(own).values(guesses=attempts.c.guesses + 1).returning(attempts.c.name)
        with self.database.write() as transaction:
            names = transaction.scalars(count).all()
            return [secret for name in names if (secret := self.vault.get(transaction, name))]

    def close(self, state: str) -> bool:
        """True for one caller only."""
        with self.database.write() as transaction:
            return bool(discard(transaction, attempts, attempts.c.name == _name(state)))

    def take(self, person: str, identity: str) -> list[bytes]:
        """Delete the person's attempt at this server, and give what it held."""
        return self._take(_of(attempts, person, identity))

    def take_expired(self) -> list[bytes]:
        return self._take(~self._unexpired())

    def _take(self, condition: sa.ColumnElement[bool]) -> list[bytes]:
        with self.database.write() as transaction:
            return [self.vault.unseal(*row) for row in discard(transaction, attempts, condition)]

    def _live(self, state: str) -> sa.ColumnElement[bool]:
        return (attempts.c.name == _name(state)) & self._unexpired()

    def _unexpired(self) -> sa.ColumnElement[bool]:
        return attempts.c.expires_at > self.database.clock.now()


def discard(
    transaction: Transaction, table: sa.Table, condition: sa.ColumnElement[bool]
) -> list[sa.Row[str, bytes]]:
    """Delete rows with their secrets, and return the secrets still sealed. It takes no key."""
    names = transaction.scalars(table.delete().where(condition).returning(table.c.name)).all()
    deletion = sealed.delete().returning(sealed.c.name, sealed.c.value)
    return [row for name in names for row in transaction.execute(deletion.where(sealed.c.name == name))]


def _of(table: sa.Table, person: str, identity: str) -> sa.ColumnElement[bool]:
    return (table.c.person == person) & (table.c.identity == identity)


def _unchanged(stored: StoredCredential) -> sa.ColumnElement[bool]:
    return _of(credentials, stored.person, stored.identity) & (credentials.c.revision == stored.revision)


def _name(state: str) -> str:
    return f"attempt {hashlib.sha256(state.encode(errors='replace')).hexdigest()}"
