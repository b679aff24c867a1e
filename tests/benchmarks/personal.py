"""Personal servers at scale."""

import json
from statistics import median

from collmbo_bot.app import App
from collmbo_bot.oauth.client import Tokens
from collmbo_bot.oauth.credentials import Credential
from collmbo_bot.settings import parse_settings
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import SECRET_KEY, Testbed
from tests.benchmarks.turns import TOOLS

SLACK_CALL = 0.06


class _SignedIn(Testbed):
    """The one server is personal, and each person asks in a channel or, if it is private too, in their DM."""

    def __init__(self, setup, count, private):
        super().__init__(setup)
        own = {"url": self.env.pop("MCP_SERVER_URL"), "oauth": True, "private": private}
        shared = {
            "MCP_CONFIG": json.dumps({"mcpServers": {"own": own}}),
            "SECRET_KEY": SECRET_KEY,
            "DATABASE_URL": self.database_url,
        }
        self.env |= shared
        people = [self.slack.add_user(f"owner{number}") for number in range(count)]
        self._places = [
            (person, self.slack.dm_channel(person) if private else self.slack.add_channel(person.name))
            for person in people
        ]
        with App(parse_settings(shared)) as app:
            for person in people:
                credential = Credential(tokens=Tokens(access=f"token-of-{person.id}"))
                app.credential_manager.store().put(
                    person.id, app.servers[0].server.identity, credential.packed()
                )


def personal(setup):
    """Tools and memory with 1,000 people signed in to a personal server, and 50 of them at work."""
    count, active = setup.size(1000, 20), setup.size(50, 3)
    # A DM's answer needs the day's messages: one more call to Slack.
    for private, where, floor in (False, "in a channel", TOOLS), (True, "in a DM", TOOLS + SLACK_CALL):
        with _SignedIn(setup, count, private) as testbed:
            testbed.warm_up()
            testbed.check(first := testbed.together([Job(rounds=2) for _ in range(active)]))
            alone = median(testbed.turn(Job(rounds=2)).last_word for _ in range(setup.size(3, 1)))
            memory = testbed.peak_memory
        yield Figure(f"tools {where}, {count:,} signed in", alone, "s", floor, times=1.05)
    yield Figure(f"{active} connecting at once, slowest", max(job.last_word for job in first), "s", TOOLS)
    yield Figure(f"memory, {active} personal connections", memory, "MiB", most=475)
