import pytest

from collmbo_bot.store.schema import open_database
from collmbo_bot.store.turns import TurnQueue
from tests.store.features import MIGRATIONS


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/bot.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(url):
    opened = open_database(url, MIGRATIONS)
    yield opened
    opened.close()


@pytest.fixture
def queue(database):
    return TurnQueue(database, "slack")
