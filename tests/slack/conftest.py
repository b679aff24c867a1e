import pytest

from collmbo_bot.app import App
from collmbo_bot.guard.controls import Controls
from collmbo_bot.settings import parse_settings
from tests.fakes.slack import FakeSlack
from tests.harness.slack_surface import SlackSurfaceUnderTest


@pytest.fixture
def slack():
    with FakeSlack() as slack:
        yield slack


@pytest.fixture(scope="session")
def controls(tmp_path_factory):
    with App(
        parse_settings({"DATABASE_URL": f"sqlite:///{tmp_path_factory.mktemp('controls')}/bot.db"})
    ) as app:
        yield Controls(app.gate)


@pytest.fixture
def start(slack, controls):
    rigs = []

    def start(**environment):
        rigs.append(SlackSurfaceUnderTest(slack, controls, **environment))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.app.close()


@pytest.fixture
def rig(start):
    return start()
