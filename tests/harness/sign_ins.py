"""Runs only sign-ins and the toolbox, for tests of OAuth that need no surface."""

import json
from functools import partial
from types import SimpleNamespace
from unittest import mock

from collmbo_bot.app import App
from collmbo_bot.core import turns
from collmbo_bot.settings import parse_settings
from collmbo_bot.tools.toolbox import McpToolbox
from tests.contracts import recipes
from tests.harness.starting import mcp_config
from tests.harness.toolbox import QUICK, StubCaller


def recipe(title, origin):
    """The servers of a recipe, moved to a stand-in."""
    return json.loads(recipes.recipe(title, {"https://HOST": origin})["mcp.json"])["mcpServers"]


def caller(person, servers=None):
    """Return a Caller for this person, in a private conversation."""
    asking = StubCaller()
    requester = turns.Person(person, person) if person else None
    asking.context = SimpleNamespace(
        turn_context=turns.TurnContext((), requester, servers=servers, private=True)
    )
    return asking


class SignInApp(App):
    """One process of the bot, in which a test signs people in and calls tools as them."""

    @property
    def built_in_tools(self):
        return []

    def __init__(self, database_url, servers, delays=QUICK, **env):
        env |= {"DATABASE_URL": database_url, "MCP_CONFIG": mcp_config(servers)}
        super().__init__(parse_settings({"SECRET_KEY": "k" * 32} | env))
        with mock.patch("collmbo_bot.tools.toolbox.McpToolbox", partial(McpToolbox, delays=delays)):
            self.toolbox.statuses(30)
        self.identity = self.servers[0].server.identity

    def begin(self, person, **values):
        return self.accounts.begin(person, self.identity, values)

    def sign_in(self, person, auth, **values):
        return self.accounts.finish(person, auth.consent(self.begin(person, **values).url, person))

    def connected(self, person):
        return self.accounts.of(person)[0].connected

    def offered(self, person, servers=None):
        return {spec.name for spec in self.toolbox.catalogue(person, servers).offer("", ()).specs}

    def call(self, person, name, /, **arguments):
        return self.toolbox.send(self.toolbox.catalogue(person).find(name), arguments, caller(person))
