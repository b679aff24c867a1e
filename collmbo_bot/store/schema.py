"""Opens a database, and brings it to this release's format."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.core.errors import StoreError
from collmbo_bot.settings import SetupError
from collmbo_bot.store.database import WAIT_SECONDS, Database
from collmbo_bot.store.tables import shared_values

if TYPE_CHECKING:
    from alembic.operations import Operations

# The revisions under migrations/, oldest first. Known here, so that Alembic loads only when needed.
FORMATS = ("1", "2")

# One step in the history of a feature's tables. The database counts the steps that it has had, for each feature.
Migration = Callable[["Operations"], None]


def open_database(
    url: str, features: Mapping[str, Sequence[Migration]] | None = None, clock: Clock = SYSTEM_CLOCK
) -> Database:
    """Open the database and migrate it: first its own tables, then each feature's. Raises SetupError."""
    features = features or {}
    database = Database(url, clock)
    try:
        with database.read() as connection:
            current = _format_of(connection) == FORMATS[-1] and not _pending(connection, features)
        # Also when the format is right: a file that was restored from a dump has lost this mode.
        if database.is_sqlite:
            _use_write_ahead_log(database)
        if not current:
            _migrate(database, features)
    except StoreError as error:
        database.close()
        raise SetupError(f"DATABASE_URL: {error}. Check the address, and that the database is up.") from None
    except SetupError:
        database.close()
        raise
    return database


def _format_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("collmbo_format"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM collmbo_format"))
    if found is not None and found not in FORMATS:
        raise _too_new(found, FORMATS[-1])
    return found


def _pending(
    connection: sa.Connection, features: Mapping[str, Sequence[Migration]]
) -> dict[str, Sequence[Migration]]:
    """Return, by feature, the steps that this database has not had."""
    stored = connection.execute(shared_values.select().where(shared_values.c.name.startswith("format:")))
    done = {row.name.removeprefix("format:"): row.value["steps"] for row in stored}
    for name, steps in features.items():
        if done.get(name, 0) > len(steps):
            raise _too_new(f"{done[name]} of {name}", str(len(steps)))
    return {name: rest for name, steps in features.items() if (rest := steps[done.get(name, 0) :])}


def _too_new(found: str, known: str) -> SetupError:
    return SetupError(
        f"DATABASE_URL: a newer Collmbo wrote this database (format {found}; this release knows up to "
        f"{known}). It is untouched. Run the newer release, or restore a backup."
    )


def _migrate(database: Database, features: Mapping[str, Sequence[Migration]]) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with database.write() as connection:
        if not database.is_sqlite:
            # Tasks that start together take turns; the later ones find nothing left to do.
            connection.execute(sa.text("SET LOCAL lock_timeout = 0"))
        database.lock(connection, "format")
        _format_of(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        for name, steps in _pending(connection, features).items():
            for step in steps:
                step(Operations(MigrationContext.configure(connection)))
            connection.execute(shared_values.delete().where(shared_values.c.name == f"format:{name}"))
            connection.execute(
                shared_values.insert().values(name=f"format:{name}", value={"steps": len(features[name])})
            )


# SQLite does not wait for this lock as for others, and processes that start together both want it.
@retry(
    retry=retry_if_exception_type(StoreError),
    stop=stop_after_delay(WAIT_SECONDS),
    wait=wait_random(0.01, 0.1),
    reraise=True,
)
def _use_write_ahead_log(database: Database) -> None:
    with database.read() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
