"""Opens a database, and brings it to this release's format."""

from pathlib import Path

import sqlalchemy as sa
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from collmbo_bot.core.errors import StoreError
from collmbo_bot.settings import SetupError
from collmbo_bot.store.database import WAIT_SECONDS, Database

# The revisions under migrations/, oldest first. Known here, so that Alembic loads only when needed.
FORMATS = ("1", "2")


def open_database(url: str) -> Database:
    database = Database(url)
    try:
        with database.read() as connection:
            found = _format_of(connection)
        # Also when the format is right: a file that was restored from a dump has lost this mode.
        if database.is_sqlite:
            _use_write_ahead_log(database)
        if found != FORMATS[-1]:
            _migrate(database)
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
        raise SetupError(
            f"DATABASE_URL: a newer Collmbo wrote this database (format {found}; this release knows up to "
            f"{FORMATS[-1]}). It is untouched. Run the newer release, or restore a backup."
        )
    return found


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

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


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for this lock as for others, and processes that start together both want it.
    patiently = Retrying(
        retry=retry_if_exception_type(StoreError),
        stop=stop_after_delay(WAIT_SECONDS),
        wait=wait_random(0.01, 0.1),
        reraise=True,
    )
    for attempt in patiently:
        with attempt, database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
