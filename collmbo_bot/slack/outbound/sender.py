"""Where replies and notices start."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.events import Notice
from collmbo_bot.core.surface import Reply, Undelivered
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Turn, TurnContext
from collmbo_bot.locales.translation import speaking
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.document import Document
from collmbo_bot.slack.outbound.message import OutboundMessage
from collmbo_bot.slack.outbound.reply import OnCard, SlackReply
from collmbo_bot.slack.outbound.reply_client import ReplyClient, Throttled
from collmbo_bot.slack.outbound.reply_state import ReplyState
from collmbo_bot.slack.outbound.status import Status
from collmbo_bot.slack.views.cards import Card

# How far our clock may run ahead of Slack's, in seconds.
CLOCK_SKEW = 300
RETRIES = 6


class Sender:
    """Makes each leg's reply, and posts what belongs to no reply."""

    def __init__(
        self,
        client: SlackClient,
        delays: SendDelays | None = None,
        language: Callable[[str | None], str] = lambda _: "en",
    ) -> None:
        """`language` gives a person's. A reply's own thread asks it, if it has words of ours to show."""
        self._client, self._language = client, language
        self._delays = delays or SendDelays()
        # Set once there is a store.
        self.on_card: OnCard = lambda *_: None

    def reply(
        self,
        destination: Destination,
        turn: Turn,
        remember: Callable[[Json], None],
        shared: str = "",
        status: Status | None = None,
        on_begin: Callable[[TurnContext], None] = lambda _: None,
    ) -> Reply:
        """`shared` is an answer to post under the name of the destination's user."""
        reply_client = ReplyClient(self._client, destination, turn.request.at, turn.fence, status)
        document = Document(turn.id, turn.leg, public=not destination.private)
        state = ReplyState(turn.memo, remember)
        with speaking(lambda: self._language(destination.user)):
            on_behalf = isinstance(cause := turn.request.cause, PlainPost) and cause.on_behalf
            document.add_shared(destination.user or "", shared, on_behalf=on_behalf)
            return SlackReply(
                reply_client, document, state, self._delays, turn.interrupted, on_begin, self.on_card
            )

    def post_once(self, destination: Destination, turn: Turn, name: str, card: Card) -> str:
        """The ts of the turn's card of this name, which an earlier attempt may have posted."""
        reply_client = ReplyClient(self._client, destination, turn.request.at - CLOCK_SKEW, turn.fence)
        message, failures = OutboundMessage(reply_client, f"{turn.id}/{name}", in_doubt=True), 0
        while not message.ts:
            try:
                message.locate()
                if not message.ts:
                    message.write({"text": card.text, "blocks": card.blocks})
            except (Throttled, SlackUnavailable) as error:
                if (failures := failures + 1) > RETRIES:
                    raise
                time.sleep(error.seconds if isinstance(error, Throttled) else self._delays.backoff(failures))
        return message.ts

    def notice(self, destination: Destination, text: str) -> None:
        """Post plain words that belong to no turn. Returns once they are delivered, or never can be."""
        reply_client = ReplyClient(self._client, destination, SYSTEM_CLOCK.now() - CLOCK_SKEW)
        document = Document(uuid.uuid4().hex, 0)
        # Each failure has been logged, and so late a notice would be stale.
        with speaking(lambda: self._language(destination.user)), suppress(Undelivered):
            document.add(Notice(text))
            SlackReply(reply_client, document, ReplyState({}, lambda _: None), self._delays).finish()
