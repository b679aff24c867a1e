import shutil
from contextlib import ExitStack

import pytest

from collmbo_bot.store.schema import open_database
from tests.fakes.hosted.algovesta.oauth import OAuthAlgoVesta
from tests.fakes.hosted.wealthfront import Wealthfront
from tests.harness.sign_ins import SignInApp


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "bot.db"
    open_database(f"sqlite:///{path}").close()
    return path


@pytest.fixture
def start(tmp_path, empty_database):
    """Each call starts another process on the same database."""
    default = f"sqlite:///{shutil.copy(empty_database, tmp_path)}"
    with ExitStack() as stack:
        yield lambda servers, database=default, **rest: stack.enter_context(
            SignInApp(database, servers, **rest)
        )


@pytest.fixture
def bank():
    with Wealthfront() as server:
        server.balances.update(alice="1111.11", bob="2222.22")
        yield server
    assert server.auth.rejections == []


@pytest.fixture
def broker():
    with OAuthAlgoVesta() as server:
        yield server
    assert server.auth.rejections == []
