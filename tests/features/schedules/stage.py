"""A running bot whose stored times a test can move."""

import sqlite3
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.contracts.stage import staged
from tests.fakes.models import call, say

# Python runs this before the bot starts. Each firing would otherwise wait for the next second.
QUICK_CLOCK = "import collmbo_bot.features.schedules.clock as clock; clock.TICK_SECONDS = 0.02"


def far_hour():
    """In UTC: a schedule for that hour never comes due by itself while the tests run."""
    return (datetime.now(UTC).hour + 12) % 24


@dataclass
class Office:
    slack: object
    model: object
    bot: object

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.bot.folder / ".collmbo/collmbo.db", timeout=10)) as store, store:
            return store.execute(statement, values).fetchall()

    def someone(self, **traits):
        """A new person, and a channel of their own."""
        self.model.reset()
        name = uuid.uuid4().hex[:8]
        return self.slack.add_user(name, **traits), self.slack.add_channel(name)

    def connect(self, user, key):
        """Enter their own key for the one personal server."""
        self.slack.open_home(user).click("Connect")
        modal = self.slack.wait_for_modal()
        self.slack.wait_for(lambda: modal.labels)
        assert modal.submit({modal.labels[0]: key}) == {}
        self.slack.wait_for(lambda: "Disconnect" in self.slack.homes[user.id].buttons)

    def set_up(self, user, channel, tool, *before, **arguments):
        """Ask, and approve each card. Returns the thread and the last card."""
        self.model.will(*before, call(tool, **arguments), say("Set."))
        thread = self.slack.mention("please see to it", user=user, channel=channel)
        card = thread.wait_for_card()
        card.click("Approve")
        thread.wait_for_message(lambda message: "Set." in message.text and not message.streaming)
        self.settle(user)
        return thread, card

    def fire(self, user, *steps):
        """Make their schedule due. The model takes these steps."""
        self.model.reset()
        self.model.will(*steps)
        due = "UPDATE schedules SET next_at = ? WHERE owner = ? AND next_at NOT NULL"
        assert self.sql(f"{due} RETURNING id", time.time(), user.id)
        self.model.wait_for_requests(1)

    def run(self, user, *steps):
        self.fire(user, *steps)
        self.settle(user)
        assert self.model.rejections == []

    def settle(self, user):
        unfinished = "SELECT id FROM turns WHERE requester = ? AND due_at NOT NULL"
        self.slack.wait_for(lambda: not self.sql(unfinished, user.id), what="their turns to end")

    def posts(self, channel):
        """The bot's messages at the top level."""
        return self.slack.conversation(channel).bot_messages


@contextmanager
def office_in(folder, *parts, **variables):
    (folder / "sitecustomize.py").write_text(QUICK_CLOCK)
    with staged(folder, "openai", *parts, PYTHONPATH=folder, **variables) as stage:
        yield Office(stage.slack, stage.model, stage.bot.ready())
