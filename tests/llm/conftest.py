from contextlib import ExitStack

import pytest

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.llm.client import LiteLlmModel
from collmbo_bot.settings import parse_settings
from tests.fakes.models import PROVIDERS, FakeModel


@pytest.fixture(scope="package")
def servers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(FakeModel(name)) for name in (*PROVIDERS, "responses")}


@pytest.fixture
def fakes(servers, monkeypatch):
    """Every provider, each within LiteLLM's reach."""
    for server in reversed(servers.values()):
        server.reset()
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
    return servers


@pytest.fixture(params=[*PROVIDERS, "responses"])
def fake(request, fakes, monkeypatch):
    # OpenAI's two APIs share their variables.
    for name, value in fakes[request.param].env.items():
        monkeypatch.setenv(name, value)
    return fakes[request.param]


@pytest.fixture
def pauses():
    return []


@pytest.fixture
def connect(pauses, monkeypatch):
    # It only saves time later, and has a test of its own.
    monkeypatch.setattr("collmbo_bot.llm.client.rehearse", lambda route: None)
    models = []

    def connect(fake, **variables):
        settings = parse_settings(fake.env | variables)
        models.append(LiteLlmModel(settings, Secrets(settings.secret_values()), sleep=pauses.append))
        return models[-1]

    yield connect
    for model in models:
        model.close()


@pytest.fixture
def model(fake, connect):
    return connect(fake)
