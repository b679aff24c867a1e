"""Where replies and notices start."""

import functools
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from collmbo_bot.core.events import Notice
from collmbo_bot.core.surface import Reply, Undelivered
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Turn
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.document import Document
from collmbo_bot.slack.outbound.memo import Memo
from collmbo_bot.slack.outbound.pace import Pace
from collmbo_bot.slack.outbound.reply import SlackReply
from collmbo_bot.slack.outbound.wire import Wire

# How far our clock may run ahead of Slack's, in seconds.
CLOCK_SKEW = 300


class Sender:
    def __init__(self, client: SlackClient, pace: Pace | None = None) -> None:
        self._client = client
        self._pace = pace or Pace()
        self._bot_user = functools.cache(lambda: str(client.auth_test()["user_id"]))

    def reply(self, destination: Destination, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        wire = Wire(self._client, destination, turn.request.at, self._bot_user)
        document, memo = Document(turn.id, turn.shown), Memo(turn.memo, remember)
        return SlackReply(wire, document, memo, self._pace, interrupted=turn.interrupted)

    def notice(self, destination: Destination, text: str) -> None:
        """Post plain words that belong to no turn. Returns once they are delivered, or never can be."""
        wire = Wire(self._client, destination, time.time() - CLOCK_SKEW, self._bot_user)
        document = Document(uuid.uuid4().hex, 0)
        document.add(Notice(text))
        # Each failure has been logged, and so late a notice would be stale.
        with suppress(Undelivered):
            SlackReply(wire, document, Memo({}, lambda _: None), self._pace, interrupted=False).finish()
