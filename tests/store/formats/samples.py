"""Writes this release's sample databases: `python -m tests.store.formats.samples`.

Run it when a format is added. The samples of a released format are never written again.
"""

import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg

from collmbo_bot.core.controls import Grant
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.settings import parse_settings
from collmbo_bot.store import switches
from collmbo_bot.store.schema import FORMATS, open_database
from collmbo_bot.store.vault import open_vault
from tests.programs import Postgres, program
from tests.store.features import MIGRATIONS
from tests.store.steps import ALICE, BROKER, begin, fill, order_of, park

KEY = "a-key-that-only-the-samples-and-tests-use"
WORDS = "BTC を買って"
GRANT = Grant("grant-1", BROKER, "order", ALICE.id)
_YEAR_2100 = 4102444800


def sample(url, version):
    return Path(__file__).with_name(version) / f"{url.partition(':')[0]}.sql"


def vault_of(database):
    return open_vault(database, parse_settings({"SECRET_KEY": KEY}), Secrets())


def populate(database, vault):
    receipts = Receipts(database, vault)
    finished = begin(database, "finished", text=WORDS, conversation="thread")
    fill(finished)
    finished.lease.finish()
    park(begin(database, "pending", text=WORDS, conversation="thread"), expires_at=_YEAR_2100)
    with database.write() as transaction:
        switches.put_grant(transaction, GRANT)
        vault.put(transaction, "token", b"sealed value")
        receipts.append(transaction, ReceiptEntry.of_call(order_of(finished), finished.turn.request, ALICE))


def postgres_program(name):
    return program("initdb").resolve().with_name(name)


def dump(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return "".join(f"{statement}\n" for statement in connection.iterdump())
    command = [postgres_program("pg_dump"), "--inserts", "--no-owner", url]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines(keepends=True)
    # Comments, psql's own commands, and settings that older servers lack.
    return "".join(line for line in lines if line.strip() and not line.startswith(("--", "\\", "SET ")))


def load(url, sql):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(sql)


def main():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        for url in (f"sqlite:///{folder}/bot.db", postgres.new_database()):
            with closing(open_database(url, MIGRATIONS)) as database:
                populate(database, vault_of(database))
            path = sample(url, FORMATS[-1])
            path.parent.mkdir(exist_ok=True)
            path.write_text(dump(url), encoding="utf-8")


if __name__ == "__main__":
    main()
