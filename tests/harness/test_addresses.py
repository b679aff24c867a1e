import httpx
import pytest

from tests import addresses
from tests.fakes.models import FakeModel


def test_a_request_to_a_default_port_is_refused_and_noted(monkeypatch):
    with FakeModel("ollama") as own:
        monkeypatch.setattr(addresses, "DEFAULT_PORTS", {own.port, *addresses.DEFAULT_PORTS})

        with pytest.raises(httpx.ConnectError):
            httpx.post(f"{own.url}/api/show", trust_env=False)

    assert (own.lookups, addresses.refused.pop()) == ([], ("127.0.0.1", own.port))
