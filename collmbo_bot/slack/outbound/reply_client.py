"""One reply's calls to Slack, with each failure sorted by what to do about it."""

import logging
import threading
import time
from collections import Counter
from typing import Any

from slack_sdk.errors import SlackApiError

from collmbo_bot.core.surface import LeaseLost, Undelivered
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import NO_FENCE, Fence
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.status import Status
from collmbo_bot.slack.tags import tag_of

_CREATING = ("chat.postMessage", "chat.startStream")
BAD_CONTENT = {
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_blocks_too_many",
    "msg_too_long",
}
_GONE = {"channel_not_found", "is_archived", "not_in_channel", "thread_not_found"}
_BAD_TOKEN = {"account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked"}
# Slack would say the same again. Any other error is taken for a passing one, until it has come so often.
_FINAL = BAD_CONTENT | {
    "block_mismatch",
    "cant_delete_message",
    "cant_update_message",
    "edit_window_closed",
    "message_not_found",
    "message_not_in_streaming_state",
    "missing_scope",
    "streaming_state_conflict",
}
_TRIES = 4
# A refused stream gives way to a plain message at once, and a file can be completed only once.
_TRIED_ONCE = ("chat.startStream", "chat.appendStream", "files.completeUploadExternal")

log = logging.getLogger(__name__)


class Throttled(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__("ratelimited")
        self.seconds = seconds


class Refused(Exception):
    """This call did nothing, but another may work. The text is Slack's error code."""


class Undeliverable(Exception):
    """Nothing more can be sent to the destination. The text is Slack's error code."""


class Locked(Undeliverable):
    """The destination takes no new message from the bot, as a locked thread or a read-only channel."""


class ReplyClient:
    """Calls Slack's methods for one destination."""

    def __init__(
        self,
        web: SlackClient,
        to: Destination,
        since: float,
        fence: Fence = NO_FENCE,
        status: Status | None = None,
    ) -> None:
        """`since` is the time from which `find` looks for messages."""
        self.web, self.to, self.fence, self.status = web, to, fence, status or Status()
        self.abandoned = threading.Event()
        # By ts: the last call that made, rewrote or deleted each message, and the monotonic time of its end.
        self.writes: dict[str, tuple[str, float]] = {}
        self._since = since
        self._errors: Counter[str] = Counter()

    def call(self, method: str, *, as_json: bool = True, **arguments: Any) -> Json:
        """One try. Raises this module's exceptions, SlackUnavailable, Undelivered or LeaseLost."""
        if self.abandoned.is_set():
            raise LeaseLost
        if pause := self.web.quotas.paused_for(method, self.to.channel):
            raise Throttled(pause)
        if not method.startswith("files."):
            arguments["channel"] = self.to.channel
        self.fence.check()
        try:
            answer = dict(self.web.call_once(method, arguments, as_json=as_json).data)  # type: ignore[arg-type]
        except SlackApiError as error:
            raise self._failure(method, error.response.data) from None
        except SlackUnavailable:
            self._note(method, arguments.get("ts"))
            raise
        del self._errors[method]
        self._note(method, arguments.get("ts") or answer.get("ts"))
        if method in _CREATING:
            self.status.clear()
        return answer

    def find(self) -> tuple[dict[str, list[str]], str | None]:
        """The messages that we have tagged here since the request, oldest first, and the last untagged one.

        Only an open stream with no step bears no tag, and only the turn that holds the conversation has one.
        """
        tagged: dict[str, list[str]] = {}
        untagged = None
        for message in sorted(self._mine(), key=lambda message: float(message["ts"])):
            if tag := tag_of(message):
                tagged.setdefault(tag, []).append(message["ts"])
            elif not message.get("files") and message.get("streaming_state") != "completed":
                untagged = message["ts"]
        return tagged, untagged

    def _note(self, method: str, ts: str | None) -> None:
        if ts and method in (*_CREATING, "chat.update", "chat.delete"):
            self.writes[ts] = method, time.monotonic()

    def _failure(self, method: str, verdict: Json) -> Exception:
        code = str(verdict.get("error"))
        if code == "ratelimited":
            # No wait yet: there may be a way round this method.
            return Throttled(0)
        if code in _GONE:
            return Undeliverable(code)
        if method in _CREATING and code.startswith(("restricted_action", "cannot_reply_to_message")):
            return Locked(code)
        if code in _BAD_TOKEN:
            return Undelivered(f"Slack refuses SLACK_BOT_TOKEN ({code})")
        if details := (verdict.get("response_metadata") or {}).get("messages"):
            log.info("Slack refused %s (%s): %.300s", method, code, details)
        if code in _FINAL or method in _TRIED_ONCE:
            return Refused(code)
        self._errors[method] += 1
        return Refused(code) if self._errors[method] >= _TRIES else SlackUnavailable(code, maybe_done=True)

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
                return [message for message in messages if message.get("user") == self.web.bot_user]
