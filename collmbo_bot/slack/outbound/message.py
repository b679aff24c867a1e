"""One Slack message, and the calls that move it towards what it should show.

Before each call, the fields are set to what holds if its outcome stays unknown. So any exception may
be met by calling again: what may exist is looked for, and what may have changed is rewritten whole.
"""

import time
from contextlib import suppress

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.pages import Page
from collmbo_bot.slack.outbound.reply_client import BAD_CONTENT, Refused, ReplyClient, Throttled
from collmbo_bot.slack.tags import metadata
from collmbo_bot.slack.views.feedback import feedback_blocks

# So many edits may find a stream still open, before it is left for a new message.
_MOST_CONFLICTS = 2


class OutboundMessage:
    def __init__(
        self, client: ReplyClient, tag: str, ts: str | None = None, *, in_doubt: bool = False
    ) -> None:
        self.ts = ts
        self.streaming = False
        # It may exist though `ts` is unknown.
        self.in_doubt = in_doubt
        # Slack has refused it or an edit of it, so it is worth writing only when final.
        self.frozen = False
        # Its stream ended before its text did. An edit notifies nobody.
        self.outlasted = False
        self.created_at = self.written_at = time.monotonic()
        # What was last posted or rewritten. None if unknown, or if it was streamed.
        self.body: Json | None = None
        # Earlier versions, to delete once this one shows, and whether each may be an open stream.
        self.replaced: dict[str, bool] = {}
        self._client = client
        self._tag = tag
        # What the stream holds. None if unknown.
        self._streamed: Page | None = None
        # Its stream has all its text, but Slack's quota has not let it be stopped.
        self._stop_owed = False
        self._conflicts = 0

    def locate(self) -> None:
        if self.in_doubt:
            tagged, untagged = self._client.find()
            found = [ts for ts in tagged.get(self._tag, ()) if ts not in self.replaced]
            self.ts = found[-1] if found else untagged if self.streaming else None
            self.in_doubt, self.streaming = False, self.streaming and bool(self.ts)

    def start(self, page: Page) -> None:
        to, chunks = self._client.to, payloads.chunks(Page(()), page, self._tag)
        self.created_at = time.monotonic()
        try:
            self.ts = self._client.call(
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
        chunks = payloads.chunks(self._streamed, page, self._tag) if self._streamed else None
        if chunks is None:
            return False
        try:
            if not final:
                self._append(page, chunks)
                return True
            closing = feedback_blocks(page.ends_answer)
            try:
                self._stop(self.ts, chunks, closing)
            except Throttled:
                try:
                    self._append(page, [*chunks, payloads.tagging_chunk(self._tag, closing)])
                except Throttled:
                    # With all of its text on show, a new message would only repeat the answer.
                    if chunks:
                        return False
                self._stop_owed = True
            self.streaming, self._streamed = False, None
        except Refused as refusal:
            self.outlasted = str(refusal) == "message_not_in_streaming_state"
            self._streamed, self.streaming = None, not self.outlasted
            if self.outlasted:
                self._client.web.quotas.settle_stop(self._tag, spent=False)
            return False
        except SlackUnavailable as error:
            self._streamed = None if error.maybe_done else self._streamed
            raise
        return True

    def end_stream(self) -> None:
        """Stop the stream where it stands, so that the message can be edited."""
        if self.streaming or self._stop_owed:
            self._streamed = None
            try:
                self._stop(self.ts, [])
            except Refused:
                self._client.web.quotas.settle_stop(self._tag, spent=True)
            self.streaming = self._stop_owed = False

    def write(self, body: Json) -> None:
        """Post or rewrite the message. Raises Refused if Slack won't take this body."""
        if self.body == body:
            return
        try:
            self.end_stream()
        except Throttled:
            # An open stream can't be edited, and waiting would hold up its thread.
            self.replace()
        if self.ts:
            self._update(body)
        if not self.ts:
            self._post(body)
        self.body, self.written_at = body, time.monotonic()

    def replace(self) -> None:
        """Make the next write a new message. This one stays on show until `tidy` deletes it."""
        if self.ts:
            self.replaced[self.ts] = self.streaming or self._stop_owed
        self.ts = self.body = self._streamed = None
        self.streaming = self._stop_owed = self.outlasted = False

    def tidy(self) -> None:
        """Stop a stream that is complete, and delete the earlier versions."""
        if self._stop_owed:
            self.end_stream()
        for ts in list(self.replaced):
            # Slack deletes no open stream.
            if self.replaced[ts]:
                with suppress(Refused):
                    self._stop(ts, [])
                self.replaced[ts] = False
            with suppress(Refused):
                self._client.call("chat.delete", ts=ts)
            del self.replaced[ts]

    def _post(self, body: Json) -> None:
        body = body | {"blocks": body["blocks"] or None}
        self.created_at = time.monotonic()
        try:
            self.ts = self._client.call(
                "chat.postMessage",
                thread_ts=self._client.to.thread_ts,
                metadata=metadata(self._tag),
                unfurl_links=False,
                unfurl_media=False,
                **body,
            )["ts"]
        except SlackUnavailable as error:
            self.in_doubt = error.maybe_done
            raise

    def _update(self, body: Json) -> None:
        self.body = None
        try:
            self._client.call("chat.update", ts=self.ts, metadata=metadata(self._tag), **body)
        except Refused as refusal:
            if str(refusal) == "streaming_state_conflict":
                self.streaming = True
                self._conflicts += 1
                if self._conflicts <= _MOST_CONFLICTS:
                    raise SlackUnavailable("the stream is still open", maybe_done=False) from None
            if str(refusal) in BAD_CONTENT and body["blocks"]:
                raise
            # What Slack refuses as an edit, it may well take as a new message.
            self.replace()
            self.frozen = True

    def _append(self, page: Page, chunks: list[Json]) -> None:
        if chunks:
            self._client.call("chat.appendStream", ts=self.ts, chunks=chunks)
        self._streamed = page

    def _stop(self, ts: str | None, chunks: list[Json], blocks: list[Json] | None = None) -> None:
        self._client.call(
            "chat.stopStream",
            ts=ts,
            chunks=chunks or None,
            blocks=blocks or None,
            metadata=metadata(self._tag),
            session_status=self._client.status.at_stream_end,
        )
        self._client.web.quotas.settle_stop(self._tag, spent=True)
