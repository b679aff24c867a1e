"""Runs only the toolbox, for tests of what passes between it and MCP servers."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

from collmbo_bot.core.questions import Answer
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.oauth.credentials import CredentialManager
from collmbo_bot.oauth.http_client import OAuthHttpClient
from collmbo_bot.settings import parse_settings
from collmbo_bot.tools.client.connection import RetryDelays
from collmbo_bot.tools.config import load_servers
from collmbo_bot.tools.toolbox import McpToolbox
from tests.harness.starting import mcp_config

QUICK = RetryDelays(first_wait=60, call_wait=60, first_retry=0.01, longest_retry=0.05, longest_restart=0.05)


class StubCaller:
    """A Caller who gives the same answer to every question."""

    context = SimpleNamespace(turn_context=TurnContext((), None))

    def __init__(self, action="accept", **values):
        self.given_up = threading.Event()
        self.progressed = threading.Event()
        self.reports, self.questions = [], []
        self._answer = Answer(action, values)

    def progress(self, message, fraction):
        self.reports.append((message, fraction))
        self.progressed.set()

    def ask(self, question):
        self.questions.append(question)
        return self._answer


class ToolboxUnderTest(McpToolbox):
    """The real toolbox. Each keyword names a server, and is its entry in `mcpServers` or a scripted server."""

    def __init__(self, *, secret="", local=(), delays=QUICK, **servers):
        environment = {"PATH": os.environ["PATH"], "MCP_CONFIG": mcp_config(servers)}
        secrets = Secrets([secret])
        # Every server is shared, so nobody's credentials are ever looked up.
        shared = [replace(each, sign_in=None) for each in load_servers(parse_settings(environment), secrets)]
        manager = CredentialManager((), None, OAuthHttpClient())
        super().__init__(shared, secrets, local, delays, credential_manager=manager)
        self._pool = ThreadPoolExecutor(200)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()
        self._pool.shutdown()

    def ready(self):
        assert [(s.state, s.reason) for s in self.statuses(60) if s.state != "up"] == []
        return self

    def call(self, name, person=None, /, **arguments):
        return self.send(self.catalogue().find(name), arguments, person or StubCaller())

    def begin(self, name, person=None, /, **arguments):
        return self._pool.submit(self.call, name, person, **arguments)


class ShiftedMonotonicClock:
    """Stands in for the `time` of the modules that keep a call's time limit. A test may put it `ahead`."""

    def __init__(self, monkeypatch):
        self.ahead = 0
        for module in ("request_record", "elicitation"):
            monkeypatch.setattr(f"collmbo_bot.tools.client.{module}.time", self)

    def monotonic(self):
        return time.monotonic() + self.ahead


def eventually(condition):
    """Return the condition's first true value."""
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
