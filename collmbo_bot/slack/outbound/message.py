"""One Slack message, and the calls that move it towards what it should show.

Before each call, the fields are set to what holds if its outcome stays unknown. So any exception may
be met by calling again: what may exist is looked for, and what may have changed is rewritten whole.
"""

import time
from contextlib import suppress

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.marks import metadata
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.pages import Page
from collmbo_bot.slack.outbound.wire import Refused, Throttled, Wire

_NOT_EDITABLE = {"message_not_found", "cant_update_message", "edit_window_closed"}


class Message:
    def __init__(self, wire: Wire, mark: str, ts: str | None = None) -> None:
        self.ts = ts
        self.streaming = False
        # It may exist though `ts` is unknown.
        self.in_doubt = False
        # Slack has refused to edit it, so it is worth posting only when final.
        self.frozen = False
        self.written_at = 0.0
        self._wire = wire
        self._mark = mark
        # What the stream, or else the whole message, holds. None if unknown.
        self._streamed: Page | None = None
        self._body: Json | None = None

    def locate(self) -> None:
        if self.in_doubt:
            marked, unmarked = self._wire.find()
            self.ts = marked.get(self._mark, unmarked if self.streaming else None)
            self.in_doubt, self.streaming = False, self.streaming and bool(self.ts)

    def start(self, page: Page) -> None:
        to, chunks = self._wire.to, payloads.chunks(Page(()), page, self._mark)
        try:
            self.ts = self._wire.call(
                "chat.startStream",
                thread_ts=to.thread_ts,
                recipient_user_id=to.user,
                recipient_team_id=to.team,
                chunks=chunks,
            )["ts"]
        except SlackUnavailable as error:
            self.in_doubt = self.streaming = error.maybe_done
            raise
        self.streaming, self._streamed = True, page

    def stream(self, page: Page, *, final: bool) -> bool:
        """Whether the stream now shows the page. If not, the message needs rewriting."""
        chunks = payloads.chunks(self._streamed, page, self._mark) if self._streamed else None
        if chunks is None:
            return False
        try:
            if not final:
                self._append(page, chunks)
                return True
            try:
                self._stop(chunks)
            except Throttled:
                if self._withdraw():
                    return False
                self._append(page, chunks)
                raise
            self._body = payloads.with_blocks(page)
        except Refused as refusal:
            self._streamed, self.streaming = None, str(refusal) != "message_not_in_streaming_state"
            return False
        except SlackUnavailable as error:
            self._streamed = None if error.maybe_done else self._streamed
            raise
        return True

    def write(self, body: Json) -> None:
        """Post or rewrite the message. Raises Refused if Slack won't take this body."""
        if self._body == body:
            return
        self._close()
        if self.ts:
            self._update(body)
        if not self.ts:
            self._post(body)
        self._body, self.written_at = body, time.monotonic()

    def delete(self) -> None:
        self.locate()
        self._close()
        if self.ts:
            with suppress(Refused):
                self._wire.call("chat.delete", ts=self.ts)
        self.ts = self._body = None

    def _post(self, body: Json) -> None:
        body = body | {"blocks": body["blocks"] or None}
        try:
            self.ts = self._wire.call(
                "chat.postMessage",
                thread_ts=self._wire.to.thread_ts,
                metadata=metadata(self._mark),
                unfurl_links=False,
                unfurl_media=False,
                **body,
            )["ts"]
        except SlackUnavailable as error:
            self.in_doubt = error.maybe_done
            raise

    def _update(self, body: Json) -> None:
        self._body = None
        try:
            self._wire.call("chat.update", ts=self.ts, metadata=metadata(self._mark), **body)
        except Refused as refusal:
            if str(refusal) == "streaming_state_conflict":
                self.streaming = True
                raise SlackUnavailable("the stream is still open", maybe_done=False) from None
            if str(refusal) not in _NOT_EDITABLE:
                raise
            self.delete()
            self.frozen = True

    def _append(self, page: Page, chunks: list[Json]) -> None:
        if chunks:
            self._wire.call("chat.appendStream", ts=self.ts, chunks=chunks)
        self._streamed = page

    def _close(self) -> None:
        if self.streaming:
            self._streamed = None
            try:
                with suppress(Refused):
                    self._stop([])
            except Throttled:
                if not self._withdraw():
                    raise
            self.streaming = False

    def _withdraw(self) -> bool:
        """A stream that may not be stopped yet can't be edited either, and would hold up its thread."""
        try:
            self._wire.call("chat.delete", ts=self.ts)
        except (Refused, Throttled) as error:
            if str(error) != "message_not_found":
                return False
        self.ts = self._body = self._streamed = None
        self.streaming = False
        return True

    def _stop(self, chunks: list[Json]) -> None:
        self._wire.call(
            "chat.stopStream",
            ts=self.ts,
            chunks=chunks or None,
            metadata=metadata(self._mark),
            session_status=self._wire.session_status(),
        )
        self.streaming, self._streamed = False, None
