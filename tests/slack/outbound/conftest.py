import pytest

from collmbo_bot.slack.client import SlackClient
from tests.fakes.slack import FakeSlack
from tests.harness.replies import ReplyPlayer


@pytest.fixture
def slack():
    with FakeSlack() as slack:
        yield slack


@pytest.fixture
def client(slack):
    client = SlackClient(slack.bot_token, slack.api_url, backoff=0.01)
    yield client
    client.close()


@pytest.fixture
def player(slack, client):
    return ReplyPlayer(slack, client)
