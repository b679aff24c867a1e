"""The operator's commands, typed into a shell as the pages give them."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from collmbo_bot.app import App
from collmbo_bot.core.turns import Person
from collmbo_bot.settings import parse_settings
from tests.guard.receipts.books import KEY, order
from tests.harness import COLLMBO, environment
from tests.manual.pages import fenced
from tests.programs import program
from tests.settings_pages import ROOT

pytestmark = pytest.mark.slow


def block(page, holding, language="sh"):
    return next(text for text in fenced(page, language) if holding in text)


def shell(script, folder, *programs, **variables):
    path = ":".join([*(str(Path(each).parent) for each in (COLLMBO, *programs)), "/usr/bin", "/bin"])
    env = environment(variables, HOME=folder, PATH=path)
    done = subprocess.run(["bash", "-euc", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def running(tmp_path, monkeypatch):
    """Opens a database, keeps it open as a bot would, and returns its one receipt."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def running(**variables):
            app = stack.enter_context(App(parse_settings(variables)))
            receipts = app.receipts
            with app.database.write() as transaction:
                receipts.append(transaction, order(1, Person("U012AB3CD", "alice"), symbol="BTC"))
            return receipts.latest(1)[0]

        yield running


def test_a_live_sqlite_database_is_backed_up_in_private_and_restored(running, tmp_path):
    receipt = running()
    check = f"rm -r .collmbo; collmbo receipts verify --head {receipt.short_hash}"

    shell(block("docs/operating.md", "VACUUM") + check, tmp_path, program("sqlite3"))

    assert [folder.stat().st_mode & 0o777 for folder in tmp_path.glob("collmbo-*")] == [0o700, 0o700]


def test_a_live_postgresql_database_is_restored_under_a_new_key(running, postgres, tmp_path):
    variables = {"DATABASE_URL": postgres.new_database(), "SECRET_KEY": KEY}
    receipt, empty, new = running(**variables), postgres.new_database(), "n" * 32
    script = block("docs/operating.md", "pg_dump") + "".join(
        f"SECRET_KEY={keys} collmbo receipts verify --head {receipt.short_hash}\n"
        for keys in (f"{new},{KEY}", new)
    )

    shown = shell(
        f'{script}echo "$DATABASE_URL"',
        tmp_path,
        postgres.bin / "pg_dump",
        EMPTY_DATABASE_URL=empty,
        **variables,
    )

    assert shown.splitlines()[-1] == empty


def test_an_auditor_verifies_an_export_and_an_erased_person_is_gone_from_the_next(running, tmp_path):
    receipt = running()
    audit = block("docs/receipts.md", "PUBLIC_KEY")
    audit = audit.replace("PUBLIC_KEY", "$(collmbo receipts key)").replace("HASH", receipt.short_hash)
    erase = block("docs/operating.md", "collmbo erase") + "collmbo receipts export > later.jsonl"

    shown = shell(block("docs/receipts.md", "receipts list") + audit + erase, tmp_path)

    assert shown.count("Verified 1 receipt.") == 2
    assert all("alice" in (tmp_path / name).read_text() for name in ("receipts.jsonl", "receipts.csv"))
    assert "alice" not in (tmp_path / "later.jsonl").read_text()


def test_the_offline_policy_commands_take_the_pages_example(running, tmp_path):
    running()
    (tmp_path / "policy.yaml").write_text(block("docs/policy.md", "tests:", "yaml"))
    commands = ["check", "test", "replay policy.yaml", "schema > schema.json"]

    shell("\n".join(f"collmbo policy {each}" for each in commands), tmp_path, POLICY="policy.yaml")

    assert json.loads((tmp_path / "schema.json").read_text()) == json.loads(
        (ROOT / "docs/policy.schema.json").read_text()
    )
