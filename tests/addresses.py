"""Keeps this process from a service's default address, where a developer's own Ollama or a hosted model may answer.

Each stand-in listens on a port that the system picks, so no test has a reason to use these.
"""

import socket

import pytest

# The web; Ollama, LM Studio, vLLM and the sidecar, llama.cpp, LiteLLM's proxy; OpenTelemetry.
DEFAULT_PORTS = {80, 443, 11434, 1234, 8000, 8080, 4000, 4317, 4318}
refused = []


def _check(address):
    if isinstance(address, tuple) and address[1] in DEFAULT_PORTS:
        refused.append(address[:2])
        raise ConnectionRefusedError(f"Tests may not connect to {address[0]}:{address[1]}.")


def _checked(connect):
    def checked(self, address):
        _check(address)
        return connect(self, address)

    return checked


@pytest.fixture(autouse=True, scope="session")
def _default_addresses_refused():
    look_up = socket.getaddrinfo

    def checked_look_up(host, port, *rest, **options):
        _check((host, port))
        return look_up(host, port, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", checked_look_up)
        for name in ("connect", "connect_ex"):
            patch.setattr(socket.socket, name, _checked(getattr(socket.socket, name)))
        yield


@pytest.fixture(autouse=True)
def _no_default_address_tried():
    """The bot takes a refused connection in its stride, so the test itself might pass."""
    yield
    tried, refused[:] = refused[:], []
    assert not tried, f"Give the bot a stand-in's address in place of {tried}."
