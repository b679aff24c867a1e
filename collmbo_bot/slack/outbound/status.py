"""Shows that a leg is at work: as a session, with a title and a stop button, in an agent app, or else as a line."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.slack.background_tasks import BackgroundTasks
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import PATIENCE, cause
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.views.blocks import clip

log = logging.getLogger(__name__)

THREAD_METHOD = "assistant.threads.setStatus"
SESSION_METHOD = "agents.sessions.setStatus"
TITLE_LENGTH = 80
THINKING = phrase("is thinking…")
# Slack for iOS shows only this one.
LOADING = phrase("Thinking…")


class Status:
    """The sign that one leg is at work. This class itself shows none, for posts that nobody waits for."""

    # What a stream's end must say of its session. Slack's default is "active", which takes the stop button away.
    at_stream_end: str | None = None

    def show(self, title: str) -> None:
        """The leg will answer. Does not wait."""

    def clear(self) -> None:
        """The leg has posted a message, or will post none."""

    def end(self, *, waits: bool) -> None:
        """All of the reply shows. `waits`: it ends with a card that needs a decision."""


class ThreadStatus(Status):
    """The line "NAME is thinking…", until the first message. It has its own thread, so that no word waits for it."""

    def __init__(
        self, client: SlackClient, to: Destination, delays: SendDelays, language: Callable[[], str]
    ) -> None:
        self._client, self._to, self._delays, self._language = client, to, delays, language
        self._due = time.monotonic() + delays.status
        self._over = threading.Event()

    def show(self, title: str) -> None:
        run_in_thread("slack-status", self._run)

    def clear(self) -> None:
        self._over.set()

    def _run(self) -> None:
        seconds, sent = self._due - time.monotonic(), False
        while not self._over.wait(seconds):
            seconds = self._delays.status_renewal
            # The rest of the quota is kept for clearing.
            if self._client.quotas.spare(THREAD_METHOD):
                with speaking(self._language):
                    status, loading = translate(THINKING), [translate(LOADING)]
                _set(self._client, THREAD_METHOD, self._to, status=status, loading_messages=loading)
                sent = True
        # A message should clear it, but may overtake it on the way, and Slack is reported to leave it at times.
        if sent:
            _set(self._client, THREAD_METHOD, self._to, status="")


class AgentSession(Status):
    """An agent app's session, which is "processing" for the whole leg."""

    def __init__(
        self, client: SlackClient, to: Destination, background_tasks: BackgroundTasks, *, interrupted: bool
    ) -> None:
        """`interrupted`: an earlier claim of the turn may have left it processing."""
        self._client, self._to, self._background_tasks = client, to, background_tasks
        self._interrupted = interrupted
        self._begun: list[Future[None]] = []

    def show(self, title: str) -> None:
        self.at_stream_end = "processing"
        title = clip(" ".join(title.split()), TITLE_LENGTH)
        self._begun.append(
            self._background_tasks.run(set_session, self._client, self._to, "processing", title)
        )

    def end(self, *, waits: bool) -> None:
        if self._begun or self._interrupted:
            # The last status must not overtake the first.
            wait(self._begun, PATIENCE)
            set_session(self._client, self._to, "suspended" if waits else "active")


def set_session(client: SlackClient, to: Destination, status: str, title: str = "") -> None:
    _set(client, SESSION_METHOD, to, status=status, title=title or None)


def _set(client: SlackClient, method: str, to: Destination, **status: object) -> None:
    try:
        client.call_once(method, {"channel_id": to.channel, "thread_ts": to.thread_ts, **status})
    except SlackClientError as error:
        log.info("Slack did not take a status (%s): %s", method, cause(error))
