"""One reply's calls to Slack, with each failure sorted by what to do about it."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from slack_sdk.errors import SlackApiError

from collmbo_bot.core.surface import LeaseLost
from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.marks import mark_of
from collmbo_bot.slack.outbound.destination import Destination

_PERMANENT = {
    "account_inactive",
    "channel_not_found",
    "invalid_auth",
    "is_archived",
    "not_authed",
    "not_in_channel",
    "thread_not_found",
    "token_expired",
    "token_revoked",
}

log = logging.getLogger(__name__)


class Throttled(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__("ratelimited")
        self.seconds = seconds


class Refused(Exception):
    """This call did nothing, but another may work. The text is Slack's error code."""


class Undeliverable(Exception):
    """Nothing more can be sent to the destination. The text is Slack's error code."""


class Wire:
    def __init__(
        self,
        client: SlackClient,
        to: Destination,
        since: float,
        bot_user: Callable[[], str],
        session_status: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.client = client
        self.to = to
        self.session_status = session_status
        self.abandoned = threading.Event()
        self._since = since
        self._bot_user = bot_user

    def call(self, method: str, *, as_json: bool = True, **arguments: Any) -> Json:
        """One try. Raises this module's exceptions, SlackUnavailable, or LeaseLost once abandoned."""
        if self.abandoned.is_set():
            raise LeaseLost
        if pause := self.client.quotas.paused_for(method, self.to.channel):
            raise Throttled(pause)
        self.client.quotas.spend(method, self.to.channel)
        if not method.startswith("files."):
            arguments["channel"] = self.to.channel
        try:
            return dict(self.client.call_once(method, arguments, as_json=as_json).data)  # type: ignore[arg-type]
        except SlackApiError as error:
            code = error.response["error"]
            if code == "ratelimited":
                # No wait yet: there may be a way round this method.
                raise Throttled(0) from None
            raise (Undeliverable if code in _PERMANENT else Refused)(code) from None

    def find(self) -> tuple[dict[str, str], str | None]:
        """The ts of each message that we have marked here since the request, and of the last unmarked one.

        Only an open stream with no step bears no mark, and only the turn that holds the conversation has one.
        """
        marked: dict[str, str] = {}
        unmarked = None
        for message in sorted(self._mine(), key=lambda message: float(message["ts"])):
            if mark := mark_of(message):
                marked[mark] = message["ts"]
            elif not message.get("files") and message.get("streaming_state") != "completed":
                unmarked = message["ts"]
        return marked, unmarked

    def _mine(self) -> list[Json]:
        method = "conversations.replies" if self.to.thread_ts else "conversations.history"
        query: Json = {"ts": self.to.thread_ts, "oldest": f"{self._since:.6f}", "include_all_metadata": True}
        messages, cursor = [], None
        while True:
            try:
                page = self.call(method, as_json=False, limit=200, cursor=cursor, **query)
            except Refused as refusal:
                log.warning(
                    "Cannot look for a message that may be there (%s), so it may come twice.", refusal
                )
                return []
            # A thread's root comes whatever the range.
            messages += [m for m in page["messages"] if m.get("bot_id") and float(m["ts"]) > self._since]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return [message for message in messages if message.get("user") == self._bot_user()]
