"""The connection to SQLite or PostgreSQL: transactions, and what to say when they fail."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.core.errors import StoreError
from collmbo_bot.settings import SetupError
from collmbo_bot.store.tables import shared_values

logger = logging.getLogger(__name__)

WAIT_SECONDS = 5
# One outage shows itself in many ways, to many threads. It is logged only this often.
_REMINDER_SECONDS = 60
_BULKY_BYTES = 1_000_000

# What layers above pass along, so that several stores can write as one.
Transaction = sa.Connection


class Database:
    """A pool of connections, which hands out transactions and turns an outage into a StoreError."""

    def __init__(self, url: str, clock: Clock = SYSTEM_CLOCK) -> None:
        # Every stored time, and every comparison with one, comes from this.
        self.clock = clock
        try:
            address = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise SetupError("DATABASE_URL: write it as postgresql://USER:PASSWORD@HOST:PORT/NAME.") from None
        self.is_sqlite = address.drivername == "sqlite"
        self._engine = _sqlite(address) if self.is_sqlite else _postgresql(address)
        # SQLite makes a second writer sleep and retry. Queueing here wakes it as soon as it can go on.
        self._writers = threading.Lock() if self.is_sqlite else threading.Semaphore(8)
        self._problem: str | None = None
        self._logged_at = 0.0
        # Counts outages' starts and ends. What began before the last one says nothing of the present.
        self._era = 0
        self._noting = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees what has been committed by then."""
        with self._explained(self._era), self._engine.connect() as connection:
            if not self.is_sqlite:
                _autocommit(connection, True)
            yield connection

    @contextmanager
    def write(self, *, repeatable: bool = False, one_statement: bool = False) -> Iterator[sa.Connection]:
        """One transaction, on disk by the time that the block ends.

        For work that is `repeatable`, SQLite does not wait for the disk. It survives any crash of the process,
        and the next ordinary transaction takes it to the disk too, so only a power cut can have it done again.

        For a block of `one_statement`, PostgreSQL is spared the round trips of BEGIN and COMMIT. A statement that
        the network delays can then still commit after its error, so it must do no harm when it comes late.
        """
        era = self._era
        if not self._writers.acquire(timeout=WAIT_SECONDS):
            raise self._failure("other writes have kept it busy for too long", era)
        try:
            with self._explained(era), self._engine.begin() as connection:
                if self.is_sqlite:
                    _begin_immediately(connection, wait_for_disk=not repeatable)
                else:
                    _autocommit(connection, one_statement)
                yield connection
        finally:
            self._writers.release()
        with self._noting:
            if self._problem and era == self._era:
                self._problem, self._era = None, era + 1
                logger.info("The database works again.")

    def insert_new(self, transaction: Transaction, table: sa.Table, row: Mapping[str, Any]) -> bool:
        """Insert the row, unless one with its key is there. Returns whether it was new."""
        insert = _insert_new(table, self.is_sqlite)
        return bool(transaction.execute(insert, row, execution_options={"preserve_rowcount": True}).rowcount)

    def lock(self, transaction: Transaction, name: str) -> None:
        """Keep other transactions that lock `name` waiting until this one ends. SQLite has one writer anyway."""
        if not self.is_sqlite:
            transaction.execute(
                sa.text("SELECT pg_advisory_xact_lock(hashtext(:name))"), {"name": f"collmbo {name}"}
            )

    def problem(self) -> str | None:
        """Why a write fails just now, if it does."""
        try:
            with self.write() as connection:
                self.insert_new(connection, shared_values, {"name": "probe", "value": 0})
                connection.execute(
                    shared_values.update()
                    .where(shared_values.c.name == "probe")
                    .values(value=self.clock.now())
                )
        except StoreError as error:
            return str(error)
        return None

    def empty_log(self) -> bool:
        """Rid SQLite's write-ahead log of old pages, as after an erasure. False if a reader kept them from going."""
        if not self.is_sqlite:
            return True
        with self.read() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _explained(self, era: int) -> Iterator[None]:
        try:
            yield
        except (sa.exc.IntegrityError, sa.exc.DataError):
            # The fault is in what was being stored, so waiting would not mend it.
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, sqlite3.Error) as error:
            # The driver's first line names the cause. The rest may quote what was being stored.
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise self._failure(cause, era) from None

    def _failure(self, cause: str, era: int) -> StoreError:
        problem = f"the database cannot be used: {cause}"
        with self._noting:
            begins = not self._problem and era == self._era
            if begins or (self._problem and time.monotonic() - self._logged_at > _REMINDER_SECONDS):
                logger.error("The database cannot be used: %s", cause)
                self._problem, self._logged_at = problem, time.monotonic()
                self._era += begins
            return StoreError(self._problem or problem)


def close_if_bulky(connection: sa.Connection, size: int) -> None:
    """Keep a connection out of the pool if so many bytes pass through it.

    Both drivers keep a buffer as large as the largest value for as long as the connection lives.
    """
    if size > _BULKY_BYTES:
        connection.detach()


def _autocommit(connection: sa.Connection, on: bool) -> None:
    """A read needs no BEGIN and ROLLBACK, and at each ROLLBACK psycopg discards all its prepared statements."""
    driver: Any = connection.connection.dbapi_connection
    if driver.autocommit != on:
        driver.autocommit = on


def _begin_immediately(connection: sa.Connection, *, wait_for_disk: bool) -> None:
    driver: Any = connection.connection.dbapi_connection
    driver.executescript(f"PRAGMA synchronous={'FULL' if wait_for_disk else 'NORMAL'}; BEGIN IMMEDIATE")


@cache
def _insert_new(table: sa.Table, is_sqlite: bool) -> sa.Insert:
    if is_sqlite:
        return table.insert().prefix_with("OR IGNORE")
    from sqlalchemy.dialects.postgresql import insert

    return insert(table).on_conflict_do_nothing()


def _sqlite(address: sa.URL) -> sa.Engine:
    if address.database in {None, "", ":memory:"}:
        raise SetupError("DATABASE_URL: name a file, as in sqlite:///data/collmbo.db.")
    path = Path(str(address.database))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise SetupError(
            f"DATABASE_URL: cannot create {path}: {error.strerror}. Name a writable place."
        ) from None
    # With no isolation level the driver begins no transaction of its own, so `write` can begin its kind.
    # The last connection is used first, because a write by any other empties its cache of pages.
    engine = sa.create_engine(
        address,
        connect_args={"timeout": WAIT_SECONDS / 2, "isolation_level": None},
        pool_size=13,
        max_overflow=0,
        pool_use_lifo=True,
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")

    return engine


def _postgresql(address: sa.URL) -> sa.Engine:
    # Without these, a server that vanishes (a fail-over) leaves each connection hanging for minutes.
    patience = {"connect_timeout": WAIT_SECONDS, "keepalives_idle": 5, "tcp_user_timeout": 10_000}
    engine = sa.create_engine(
        address.set(drivername="postgresql+psycopg"),
        connect_args=patience,
        pool_size=16,
        max_overflow=0,
        pool_timeout=WAIT_SECONDS,
        pool_use_lifo=True,
    )

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sa.PoolProxiedConnection, _: object) -> None:
        # A frozen process must not keep its row locks, and nobody waits long for one.
        # On large tables, the JIT compiler would take far longer over a statement than the statement does.
        connection.cursor().execute(
            "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '30s'; SET jit = off"
        )
        connection.commit()

    return engine
