import pytest

from tests.fakes.slack import FakeSlack
from tests.slack.rig import Rig


@pytest.fixture
def slack():
    with FakeSlack(timeout=10) as slack:
        yield slack


@pytest.fixture
def start(slack):
    rigs = []

    def start(**environment):
        rigs.append(Rig(slack, **environment))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.bot.close()


@pytest.fixture
def rig(start):
    return start()
