"""Shows that a turn is at work: as a session, with a title and a stop button, in an agent app, or else as a status."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.events import Event, NeedsApproval
from collmbo_bot.core.surface import Reply
from collmbo_bot.core.turns import Turn, TurnContext
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import PATIENCE, cause
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.status import ThreadStatus
from collmbo_bot.slack.views.blocks import clip

log = logging.getLogger(__name__)

METHOD = "agents.sessions.setStatus"
TITLE_LENGTH = 80


class Sessions:
    """Sets and ends the sign that the bot is at work in a thread."""

    def __init__(
        self,
        client: SlackClient,
        background_tasks: BackgroundTasks,
        language: Callable[[str | None], str] = lambda _: "en",
        *,
        enabled: bool,
    ) -> None:
        """`enabled`: this is an agent app."""
        self._client, self._background_tasks, self._language, self._enabled = (
            client,
            background_tasks,
            language,
            enabled,
        )
        # By turn and claim.
        self._statuses: dict[tuple[str, int], ThreadStatus] = {}
        # By turn and claim. Set once Slack has heard "processing", which the last status must not overtake.
        self._begun: dict[tuple[str, int], threading.Event | None] = {}

    def begin(self, turn: Turn, to: Destination, title: str) -> None:
        """For a turn that will be answered. Does not wait."""
        if to.thread_ts and (status := self._statuses.get((turn.id, turn.lease))):
            status.show()
        if not to.thread_ts or (turn.id, turn.lease) not in self._begun:
            return
        heard = self._begun[turn.id, turn.lease] = threading.Event()

        def tell(thread: str) -> None:
            self.set_status(to.channel, thread, "processing", clip(" ".join(title.split()), TITLE_LENGTH))
            heard.set()

        self._background_tasks.run(tell, to.thread_ts)

    def ending_with(
        self, reply: Reply, turn: Turn, to: Destination, on_begin: Callable[[TurnContext], None]
    ) -> Reply:
        if self._enabled:
            self._begun[turn.id, turn.lease] = None
        else:
            status = ThreadStatus(self._client, to, SendDelays(), lambda: self._language(to.user))
            self._statuses[turn.id, turn.lease] = status
        return _SessionReply(self, reply, turn, to, on_begin)

    def clear_status(self, turn: Turn) -> None:
        """The turn has posted a message, or will post none."""
        if status := self._statuses.pop((turn.id, turn.lease), None):
            status.clear()

    def status(self, turn: Turn) -> str | None:
        """What a stream's end must say. Slack's default is "active", which takes the stop button away."""
        return "processing" if self._begun.get((turn.id, turn.lease)) else None

    def release(self, turn: Turn) -> threading.Event | None:
        return self._begun.pop((turn.id, turn.lease), None)

    def end(self, turn: Turn, to: Destination, status: str, heard: threading.Event | None) -> None:
        if self._enabled and to.thread_ts and (heard or turn.interrupted):
            if heard:
                heard.wait(PATIENCE)
            self.set_status(to.channel, to.thread_ts, status)

    def set_status(self, channel: str, thread: str, status: str, title: str = "") -> None:
        arguments = {"channel_id": channel, "thread_ts": thread, "status": status, "title": title or None}
        try:
            self._client.call_once(METHOD, arguments)
        except SlackClientError as error:
            log.info("Slack did not take a session's status: %s", cause(error))


@dataclass
class _SessionReply:
    sessions: Sessions
    reply: Reply
    turn: Turn
    to: Destination
    on_begin: Callable[[TurnContext], None]
    waits: bool = False

    def begin(self, turn_context: TurnContext) -> None:
        self.on_begin(turn_context)

    def show(self, event: Event) -> None:
        self.waits = isinstance(event, NeedsApproval)
        self.reply.show(event)

    def finish(self) -> None:
        # First, so that the last stream's end brings the session to rest even if the status is lost.
        heard = self.sessions.release(self.turn)
        try:
            self.reply.finish()
        finally:
            self.sessions.clear_status(self.turn)
        self.sessions.end(self.turn, self.to, "suspended" if self.waits else "active", heard)

    def abandon(self) -> None:
        self.reply.abandon()
        self.sessions.clear_status(self.turn)
        self.sessions.release(self.turn)
