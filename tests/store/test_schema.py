import importlib
import pkgutil
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import collmbo_bot.store
from collmbo_bot.core.approvals import Decision, Vote
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.turns import Person
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.store import switches
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.journal import Journal
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.schema import FORMATS, open_database
from collmbo_bot.store.tables import metadata
from collmbo_bot.store.turns import TurnQueue
from collmbo_bot.store.vault import open_vault
from tests.manual.pages import fenced
from tests.store.features import MIGRATIONS
from tests.store.formats.samples import GRANT, WORDS, dump, load, populate, postgres_program, sample, vault_of
from tests.store.steps import ALICE, begin, expire_leases, order_of

for module in pkgutil.iter_modules(collmbo_bot.store.__path__):
    if module.name.endswith("_tables"):
        importlib.import_module(f"collmbo_bot.store.{module.name}")

START_ON_CUE = """
import sys, alembic.command, psycopg
from collmbo_bot.store.schema import open_database
print(flush=True)
sys.stdin.read()
assert open_database(sys.argv[1]).problem() is None
"""


def differences(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "collmbo_format"})
        return compare_metadata(context, metadata)


def carry_on(database, vault):
    """Read all that `populate` stored, and go on from there."""
    assert differences(database) == []
    with database.read() as connection:
        for table in metadata.sorted_tables:
            connection.execute(table.select()).all()
        assert switches.all_grants(connection, 0) == [GRANT]
        assert vault.get(connection, "token") == b"sealed value"
        assert not database.is_sqlite or connection.scalar(sa.text("PRAGMA journal_mode")) == "wal"

    _, card = ApprovalStore(database).vote("card-pending", Person("U9", "admin", admin=True), approve=True)
    assert (card.decision, card.calls[0].arguments) == (Decision.APPROVED, {"note": WORDS})
    queue = TurnQueue(database, "slack")
    (waiting,) = queue.due()
    journal = Journal(Lease(database, queue.claim(waiting.id)))
    assert (journal.requester, card.holds(order_of(journal))) == (ALICE, True)
    (finished,) = journal.neighbours("slack", "thread", "", (0, 2**40))
    assert (finished.rounds[0].message.text, order_of(finished).result.text) == (WORDS, "filled")

    receipts = Receipts(database, vault)
    with database.write() as transaction:
        receipts.append(transaction, ReceiptEntry.of_change("freeze", ALICE))
    report = verify(receipts.lines(), receipts.public_key)
    assert (report.receipts, report.problems) == (2, ())


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    assert differences(database) == []


@pytest.mark.parametrize("version", FORMATS)
def test_a_database_of_every_released_format_opens_and_its_card_still_works(url, version):
    load(url, sample(url, version).read_text(encoding="utf-8"))

    with closing(open_database(url, MIGRATIONS)) as database:
        carry_on(database, vault_of(database))


@pytest.mark.slow
def test_tasks_that_start_together_on_an_empty_database_all_come_up(url):
    command = [sys.executable, "-c", START_ON_CUE, url]
    tasks = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for task in tasks:
        with task.stdout:
            task.stdout.readline()
    for task in tasks:
        task.stdin.close()

    assert [task.wait() for task in tasks] == [0, 0, 0]


def test_a_database_from_a_newer_release_is_refused_untouched(url, tmp_path):
    open_database(url).close()
    load(url, "UPDATE collmbo_format SET version_num = '999'")

    def contents():
        return dump(url), {file.name: file.read_bytes() for file in tmp_path.iterdir()}

    before = contents()
    with pytest.raises(SetupError, match="a newer Collmbo wrote this database"):
        open_database(url)

    assert contents() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / "notes").write_text("My notes.\n" * 100)

    with pytest.raises(SetupError, match="not a database"):
        open_database(f"sqlite:///{tmp_path}/notes")

    assert (tmp_path / "notes").read_text() == "My notes.\n" * 100


def test_a_backup_of_a_live_sqlite_database_is_restored_with_its_key_file(tmp_path):
    def vault(database, name):
        return open_vault(
            database, parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path}/{name}"}), Secrets()
        )

    with closing(open_database(f"sqlite:///{tmp_path}/live.db", MIGRATIONS)) as live:
        populate(live, vault(live, "live.db"))
        with closing(sqlite3.connect(tmp_path / "live.db")) as connection:
            connection.execute(f"VACUUM INTO '{tmp_path}/backup.db'")

    with closing(open_database(f"sqlite:///{tmp_path}/backup.db", MIGRATIONS)) as restored:
        with pytest.raises(SetupError, match="restore that file"):
            vault(restored, "backup.db")
        shutil.copy(tmp_path / "live.db.key", tmp_path / "backup.db.key")
        carry_on(restored, vault(restored, "backup.db"))


def test_a_backup_of_a_live_postgresql_database_is_restored_with_its_secret_key(postgres, tmp_path):
    old, new, file = postgres.new_database(), postgres.new_database(), tmp_path / "collmbo.dump"
    with closing(open_database(old, MIGRATIONS)) as live:
        populate(live, vault_of(live))
        subprocess.run([postgres_program("pg_dump"), "--format=custom", f"--file={file}", old], check=True)

    options = ["--no-owner", "--single-transaction", f"--dbname={new}"]
    subprocess.run([postgres_program("pg_restore"), *options, file], check=True)

    with closing(open_database(new, MIGRATIONS)) as restored:
        with pytest.raises(SetupError, match="another key"):
            open_vault(restored, parse_settings({"SECRET_KEY": "x" * 32}), Secrets())
        carry_on(restored, vault_of(restored))


def test_the_manuals_statements_keep_a_restored_turn_from_running_again(database, url):
    populate(database, vault_of(database))
    begin(database, "running")
    expire_leases(database)

    load(url, *fenced("docs/operating.md", "sql"))

    vote, _ = ApprovalStore(database).vote("card-pending", Person("U9", "admin", admin=True), approve=True)
    assert (vote, TurnQueue(database, "slack").due()) == (Vote.TOO_LATE, [])
