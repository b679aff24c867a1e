import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from collmbo_bot.core.errors import StoreError
from collmbo_bot.settings import SetupError
from collmbo_bot.store import database as module
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.tables import shared_values


@pytest.fixture
def database(tmp_path):
    with closing(open_database(f"sqlite:///{tmp_path}/bot.db")) as database:
        yield database


@pytest.fixture
def log(caplog):
    caplog.set_level("INFO", module.__name__)
    return lambda: [record.getMessage() for record in caplog.records if record.name == module.__name__]


def fail(connection):
    raise sa.exc.OperationalError("", None, sqlite3.OperationalError("disk is full\nof what somebody wrote"))


def fail_to_read(database):
    with pytest.raises(StoreError, match=r"disk is full$"), database.read() as connection:
        fail(connection)


@pytest.mark.parametrize(
    ("address", "mend"),
    [
        ("postgres s3cr3t", "write it as"),
        ("sqlite://", "name a file"),
        ("sqlite:///{}/a/b", "writable place"),
    ],
)
def test_an_address_that_cannot_work_is_refused_with_its_mend(tmp_path, address, mend):
    (tmp_path / "a").touch()

    with pytest.raises(SetupError, match=mend) as refusal:
        open_database(address.format(tmp_path))

    assert "s3cr3t" not in str(refusal.value)


def test_only_its_owner_can_read_a_new_database(database, tmp_path):
    assert (tmp_path / "bot.db").stat().st_mode & 0o077 == 0


def test_an_outage_is_logged_once_whatever_was_under_way_as_it_began_and_ended(database, log):
    with database.write():
        fail_to_read(database)
    fail_to_read(database)
    assert log() == ["The database cannot be used: disk is full"]

    with pytest.raises(StoreError), database.read() as late:  # noqa: PT012
        assert database.problem() is None
        fail(late)

    assert log()[1:] == ["The database works again."]
    fail_to_read(database)
    assert len(log()) == 3


def test_a_long_outage_is_logged_again(database, log, monkeypatch):
    monkeypatch.setattr(module, "_REMINDER_SECONDS", -1)

    fail_to_read(database)
    fail_to_read(database)

    assert len(log()) == 2


def test_a_write_gives_up_on_one_that_hangs(database, monkeypatch):
    monkeypatch.setattr(module, "WAIT_SECONDS", 0.01)

    with database.write():
        assert "kept it busy" in database.problem()


def test_a_row_that_can_never_be_stored_is_no_outage(database, log):
    with pytest.raises(sa.exc.IntegrityError), database.write() as connection:
        connection.execute(shared_values.insert(), [{"name": "twice", "value": 0}] * 2)

    assert log() == []


def test_only_work_that_may_be_done_again_does_not_wait_for_the_disk(database):
    def level(**options):
        with database.write(**options) as connection:
            return connection.exec_driver_sql("PRAGMA synchronous").scalar()

    normal, full = 1, 2
    assert [level(), level(repeatable=True), level()] == [full, normal, full]
