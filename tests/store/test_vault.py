import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.tables import sealed
from collmbo_bot.store.vault import open_vault

OLD, NEW = "o" * 32, "n" * 32


class Site:
    def __init__(self, url):
        self.url = url
        self.database = open_database(url)

    def open(self, key="", secrets=None):
        settings = parse_settings({"DATABASE_URL": self.url, "SECRET_KEY": key})
        return open_vault(self.database, settings, secrets or Secrets())

    def put(self, key, name, value):
        vault = self.open(key)
        with self.database.write() as transaction:
            vault.put(transaction, name, value)

    def get(self, key, name):
        vault = self.open(key)
        with self.database.read() as connection:
            return vault.get(connection, name)

    def stored(self):
        with self.database.read() as connection:
            return dict(connection.execute(sealed.select()).all())


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    sqlite = request.param == "sqlite"
    site = Site(
        f"sqlite:///{tmp_path}/c.db" if sqlite else request.getfixturevalue("postgres").new_database()
    )
    yield site
    site.database.close()


on_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def test_a_secret_is_stored_encrypted_and_can_be_replaced(site):
    site.put(OLD, "token", b"first")
    site.put(OLD, "token", b"second\0")
    assert site.get(OLD, "token") == b"second\0"
    assert b"second" not in site.stored()["token"]
    assert site.get(OLD, "another") is None


@on_sqlite
def test_a_secret_moved_to_another_name_does_not_open(site):
    site.put(OLD, "alice", b"hers")
    with site.database.write() as transaction:
        transaction.execute(sealed.update().where(sealed.c.name == "alice").values(name="bob"))

    with pytest.raises(SetupError, match="'bob' was altered"):
        site.get(OLD, "bob")


def test_a_wrong_key_changes_nothing_and_a_rotation_retires_the_old_one(site):
    site.put(OLD, "token", b"kept")
    before = site.stored()
    with pytest.raises(SetupError, match=r"^SECRET_KEY: .*another key.*NEW,OLD\.$"):
        site.open(NEW)
    assert site.stored() == before

    site.open(f"{NEW}, {OLD}")

    assert site.get(NEW, "token") == b"kept"
    with pytest.raises(SetupError, match="another key"):
        site.open(OLD)


@on_sqlite
def test_a_short_key_is_refused_without_being_shown(site):
    with pytest.raises(SetupError, match="key 2 has under 32") as refusal:
        site.open(f"{NEW},hunter2")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_postgresql_needs_a_key(site):
    with pytest.raises(SetupError, match="SECRET_KEY is not set"):
        site.open()


@on_sqlite
def test_starts_that_race_share_one_private_generated_key(site, tmp_path):
    secrets = Secrets()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: site.open(secrets=secrets), range(8)))

    file = tmp_path / "c.db.key"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert {path.name for path in tmp_path.iterdir() if not path.name.startswith("c.db")} == set()
    assert secrets.mask(file.read_text()) == "[secret]\n"


@on_sqlite
def test_a_lost_key_file_is_not_replaced_and_its_key_works_as_the_setting(site, tmp_path):
    site.put("", "token", b"kept")
    file = tmp_path / "c.db.key"
    key = file.read_text()
    file.unlink()

    with pytest.raises(SetupError, match="restore that file"):
        site.open()

    assert not file.exists()
    assert site.get(key, "token") == b"kept"


@on_sqlite
def test_an_emptied_key_file_is_not_taken_for_a_key(site, tmp_path):
    (tmp_path / "c.db.key").touch()

    with pytest.raises(SetupError, match="holds no key"):
        site.open()


@on_sqlite
def test_a_rotation_leaves_nothing_on_disk_that_the_old_key_opens(site, tmp_path):
    site.put(OLD, "token", b"kept")
    old = site.stored()["token"]

    site.open(f"{NEW},{OLD}")

    assert not any(old in file.read_bytes() for file in tmp_path.iterdir())
