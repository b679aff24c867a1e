"""One leg's reply: events come in on the engine's thread, and a thread of its own talks to Slack."""

import contextvars
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from slack_sdk.errors import SlackApiError

from collmbo_bot.core.approvals import Approval
from collmbo_bot.core.events import Answered, Decided, Event, NeedsApproval, NeedsInput, Progress
from collmbo_bot.core.messages import Text
from collmbo_bot.core.surface import LeaseLost, Undelivered
from collmbo_bot.core.threads import run_in_thread
from collmbo_bot.core.turns import NO_FENCE, TurnContext
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.lookups import direct_channel
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.document import Document
from collmbo_bot.slack.outbound.reconciler import Reconciler
from collmbo_bot.slack.outbound.repair import repair
from collmbo_bot.slack.outbound.reply_client import Locked, ReplyClient, Throttled, Undeliverable
from collmbo_bot.slack.outbound.reply_state import ReplyState
from collmbo_bot.slack.outbound.uploads import Uploads

LOCKED = phrase("Slack does not let me write in that thread, so here is the answer.")

# Hears of each approval card that a reply has shown: where, and its ts.
OnCard = Callable[[Approval, Destination, str | None], None]

log = logging.getLogger(__name__)


class SlackReply:
    """Collects a leg's events, and keeps its messages in Slack in step with them."""

    def __init__(
        self,
        client: ReplyClient,
        document: Document,
        state: ReplyState,
        delays: SendDelays,
        interrupted: bool = False,
        on_begin: Callable[[TurnContext], None] = lambda _: None,
        on_card: OnCard = lambda *_: None,
    ) -> None:
        self._state, self._on_begin, self._on_card = state, on_begin, on_card
        self._client, self._fence = client, client.fence
        self._delays = delays
        # Only the sending thread touches these.
        self._document = document
        self._new_reconciler = partial(
            Reconciler, client, state, delays, document.prefix, interrupted=interrupted
        )
        self._reconciler = self._new_reconciler()
        self._uploads = Uploads(client, state)

        self._changed = threading.Condition()
        self._events: list[Event] = []
        self._last_event: Event | None = None
        self._over = False
        self._undelivered: Undelivered | None = None
        # Set once all of the reply shows, or never will. A stream may still be waiting for its stop.
        self._settled = threading.Event()
        # When to send next, when last sent, and the gap to keep after that.
        self._due, self._sent_at, self._gap = math.inf, -math.inf, 0.0
        # The copied context keeps the turn's id in the log, and the reader's language.
        self._context = contextvars.copy_context()
        # Of the sending thread.
        self._started, self._ended = False, threading.Event()

    def begin(self, turn_context: TurnContext) -> None:
        # An answer in a private thread can be shared to the thread that it goes on from.
        self._document.shareable = bool(turn_context.branched_from and self._client.to.thread_ts)
        self._on_begin(turn_context)

    def show(self, event: Event) -> None:
        with self._changed:
            self._events.append(event)
            was_writing, self._last_event = isinstance(self._last_event, Text), event
            if was_writing and isinstance(event, Text) and len(self._events) > 1:
                # It goes with the waiting words before it.
                return
            first_word = isinstance(event, Text) and not was_writing
            due = self._sent_at + self._gap
            if isinstance(event, Progress):
                due = max(due, self._sent_at + self._delays.progress)
            elif isinstance(event, NeedsApproval | NeedsInput | Answered | Decided) or first_word:
                due = 0.0
            self._schedule(due)

    def finish(self) -> None:
        status = self._client.status
        # First, so that the last stream's end brings a session to rest even if its last status is lost.
        status.at_stream_end = None
        with self._changed:
            self._over = True
            self._schedule(-math.inf)
        self._settled.wait()
        status.clear()
        if self._undelivered:
            raise self._undelivered
        for tag, approval in self._document.approvals.items():
            self._on_card(approval, self._client.to, self._state.messages.get(tag))
        status.end(waits=isinstance(self._last_event, NeedsApproval))

    def abandon(self) -> None:
        self._client.status.clear()
        with self._changed:
            if self._started and not self._client.abandoned.is_set():
                run_in_thread("slack-repair", self._repair)
            self._client.abandoned.set()
            self._changed.notify()

    def _repair(self) -> None:
        self._ended.wait()
        repair(self._client, self._fence)

    def _schedule(self, due: float) -> None:
        if due < self._due:
            self._due = due
            self._changed.notify()
        if not self._started:
            run_in_thread("slack-reply", self._context.run, self._run)
            self._started = True

    def _run(self) -> None:
        try:
            try:
                self._deliver()
            except Locked:
                if self._client.to.private or not self._client.to.user:
                    raise
                self._move_to_dm(self._client.to.user)
                self._deliver()
        except LeaseLost:
            self.abandon()
        except Undelivered as error:
            self._undelivered = error
        except (Undeliverable, SlackApiError, SlackUnavailable) as error:
            log.error("Gave up a reply in channel %s: %s", self._client.to.channel, error)
        except Exception:
            log.exception("A reply in channel %s broke off.", self._client.to.channel)
        finally:
            self._settled.set()
            self._ended.set()

    def _move_to_dm(self, user: str) -> None:
        self._client.to = replace(
            self._client.to, channel=direct_channel(self._client.web, user), thread_ts=None
        )
        self._document.add_preface(LOCKED)
        self._reconciler = self._new_reconciler()
        self._again(0)

    def _deliver(self) -> None:
        sends, failures, failing_since = 0, 0, math.inf
        while True:
            events, over = self._take()
            for event in events:
                self._document.add(event)
            wanted = self._document.messages(over=over)
            if any(not each.old for each in wanted):
                sends += 1
                streams = self._client.web.quotas.open_streams
                self._keep_gap(self._delays.after(sends, self._document.length, streams))
            try:
                caught_up = self._reconciler.reconcile(wanted, over=over)
                self._uploads.share(self._document.media)
                if caught_up:
                    self._tidy(over=over)
            except (Throttled, SlackUnavailable) as error:
                failures, failing_since = failures + 1, min(failing_since, time.monotonic())
                wait = error.seconds if isinstance(error, Throttled) else self._delays.backoff(failures)
                if time.monotonic() + wait - failing_since > self._delays.outage:
                    raise Undelivered(f"Slack keeps failing ({error})") from None
                if not isinstance(error, Throttled):
                    log.warning("%s. Trying again.", error)
                    self._client.abandoned.wait(wait)
                    wait = 0
                self._again(wait)
                continue
            if over:
                return
            failures, failing_since = 0, math.inf
            if not caught_up:
                self._again(max(self._gap, self._delays.gap))
            self._again(self._reconciler.next_stream_end - time.monotonic())

    def _tidy(self, *, over: bool) -> None:
        """No answer, card or next turn waits for the quota of these calls."""
        while True:
            try:
                self._reconciler.tidy()
                return
            except Throttled as throttled:
                if not over:
                    self._again(max(throttled.seconds, self._delays.gap))
                    return
                # The leg ends here, and with it the lease. What is left can overwrite nothing.
                self._client.fence = NO_FENCE
                self._settled.set()
                self._client.abandoned.wait(throttled.seconds)

    def _take(self) -> tuple[list[Event], bool]:
        with self._changed:
            while not self._client.abandoned.is_set() and (left := self._due - time.monotonic()) > 0:
                self._changed.wait(min(left, threading.TIMEOUT_MAX))
            if self._client.abandoned.is_set():
                raise LeaseLost
            events, self._events, self._due = self._events, [], math.inf
            return events, self._over

    def _keep_gap(self, gap: float) -> None:
        with self._changed:
            self._sent_at, self._gap = time.monotonic(), gap
            # Events that came during the layout were scheduled by the previous gap.
            if self._due > 0:
                self._due = max(self._due, self._sent_at + gap)

    def _again(self, wait: float) -> None:
        with self._changed:
            self._schedule(time.monotonic() + wait)
