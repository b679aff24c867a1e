"""The line "NAME is thinking…" under a thread, from the start of a leg until its first message."""

import logging
import threading
import time
from collections.abc import Callable

from slack_sdk.errors import SlackClientError

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import speaking, translate
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import cause
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination

log = logging.getLogger(__name__)

METHOD = "assistant.threads.setStatus"
THINKING = phrase("is thinking…")
# Slack for iOS shows only this one.
LOADING = phrase("Thinking…")


class ThreadStatus:
    """Sets and clears the status. It has a thread of its own, so that no word waits for it."""

    def __init__(
        self, client: SlackClient, to: Destination, pace: SendDelays, language: Callable[[], str]
    ) -> None:
        self._client, self._to, self._pace, self._language = client, to, pace, language
        self._due = time.monotonic() + pace.status
        self._over = threading.Event()

    def show(self) -> None:
        threading.Thread(target=self._run, name="slack-status", daemon=True).start()

    def clear(self) -> None:
        self._over.set()

    def _run(self) -> None:
        wait, sent = self._due - time.monotonic(), False
        while not self._over.wait(wait):
            wait = self._pace.status_renewal
            # The rest of the quota is kept for clearing.
            if self._client.quotas.spare(METHOD):
                with speaking(self._language):
                    self._set(status=translate(THINKING), loading_messages=[translate(LOADING)])
                sent = True
        # A message clears the status, unless it overtook the status on the way.
        if sent:
            self._set(status="")

    def _set(self, **status: object) -> None:
        self._client.quotas.spend(METHOD)
        place = {"channel_id": self._to.channel, "thread_ts": self._to.thread_ts}
        try:
            self._client.call_once(METHOD, place | status)
        except SlackClientError as error:
            log.info("Slack did not take a thread's status: %s", cause(error))
