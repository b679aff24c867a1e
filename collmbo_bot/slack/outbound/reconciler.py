"""Decides, for each message of a reply, whether to stream it, post it, rewrite it or wait."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.surface import Undelivered
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.delays import SendDelays
from collmbo_bot.slack.outbound.document import DesiredState
from collmbo_bot.slack.outbound.message import OutboundMessage
from collmbo_bot.slack.outbound.pages import Page
from collmbo_bot.slack.outbound.reply_client import Refused, ReplyClient, Throttled
from collmbo_bot.slack.outbound.reply_state import ReplyState
from collmbo_bot.slack.outbound.steps import Step
from collmbo_bot.slack.tags import metadata
from collmbo_bot.slack.views.cards import Card

NO_CARD = phrase("Slack would not show the card for this, so it can't be answered here and will lapse.")
_STREAM_METHODS = ("chat.startStream", "chat.appendStream", "chat.stopStream")

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(
        self, client: ReplyClient, state: ReplyState, delays: SendDelays, prefix: str, *, interrupted: bool
    ) -> None:
        self._client = client
        self._state = state
        self._delays = delays
        self._prefix = prefix
        self._interrupted = self._must_recover = interrupted
        self._may_stream = client.to.streamable
        # The tag of the message that carries the mentions.
        self._first = ""
        self._began = time.monotonic()
        self._messages: dict[str, OutboundMessage] = {}
        # Tags of messages that a crashed process left.
        self._inherited: set[str] = set()
        # By tag: the pages that are complete in Slack, and the bodies that it has refused.
        self._final: dict[str, Page] = {}
        self._refused: dict[str, list[Json]] = {}

    @property
    def next_stream_end(self) -> float:
        """The monotonic time at which a stream must be stopped."""
        streams = (each for each in self._messages.values() if each.streaming and not each.outlasted)
        return min((each.created_at + self._delays.stream for each in streams), default=math.inf)

    def reconcile(self, wanted: Sequence[DesiredState], *, over: bool) -> bool:
        """False if something was put off. After an exception, it is safe to call this again."""
        if self._must_recover:
            self._recover()
        caught_up, self._first = True, wanted[0].tag if wanted else ""
        for position, each in enumerate(wanted, start=1):
            if isinstance(each.content, Card):
                self._card(each, each.content)
            else:
                # What follows a page must not overtake it.
                caught_up &= self._page(each, each.content, last=position == len(wanted))
                if each.final:
                    self._final[each.tag] = each.content
        tags = {each.tag for each in wanted}
        for tag in [tag for tag in self._messages if tag.startswith(self._prefix)]:
            if tag.partition("+")[0] not in tags and (over or tag not in self._inherited):
                self._delete(tag)
        if over and (self._interrupted or self._state.finished is not None):
            self._note_finished()
        self._state.save()
        return caught_up

    def tidy(self) -> None:
        """Make the calls that no text waits for. Only after `reconcile` has put nothing off."""
        for message in self._messages.values():
            message.tidy()

    def _note_finished(self) -> None:
        """Store the finished messages, for an earlier claim that may yet write to one of them."""
        deleted = {ts for ts, (method, _) in self._client.writes.items() if method == "chat.delete"}
        deleted.update(*(message.replaced for message in self._messages.values()))
        finished = {ts: body for ts, body in (self._state.finished or {}).items() if ts not in deleted}
        for tag, message in self._messages.items():
            page = self._final.get(tag)
            if message.ts and (body := message.body or (page and payloads.with_blocks(page))):
                finished[message.ts] = body | {"metadata": metadata(tag)}
            elif message.ts:
                finished.setdefault(message.ts, None)
        self._state.finished = finished

    def _recover(self) -> None:
        tagged, untagged = self._client.find()
        found = self._state.messages | {tag: versions[-1] for tag, versions in tagged.items()}
        free = next(tag for page in count(1) if (tag := f"{self._prefix}{page}") not in found)
        if self._may_stream and untagged and untagged not in found.values():
            found[free] = untagged
        for tag, ts in found.items():
            self._messages[tag] = message = OutboundMessage(self._client, tag, ts)
            message.streaming = self._may_stream and tag.removeprefix(self._prefix).isdecimal()
            if tag.startswith(self._prefix):
                message.outlasted = SYSTEM_CLOCK.now() - float(ts) > self._delays.stream
                message.replaced = dict.fromkeys(tagged.get(tag, [])[:-1], message.streaming)
        self._inherited, self._must_recover = set(found), False

    def _page(self, wanted: DesiredState, page: Page, *, last: bool) -> bool:
        message, spare = self._message(wanted.tag), self._client.web.quotas.spare
        urgent = wanted.final or not last
        if self._final.get(wanted.tag) == page:
            return True
        self._final.pop(wanted.tag, None)
        if (
            message.ts
            and not message.outlasted
            and time.monotonic() - message.created_at >= self._delays.stream
        ):
            with suppress(Throttled):
                message.end_stream()
            message.outlasted = True
        # A replay starts from nothing, and would take back what the crashed process had shown.
        if not urgent and (message.frozen or (wanted.tag in self._inherited and not self._overdue())):
            return False
        if not (message.ts or wanted.final) and self._start(wanted.tag, page):
            return True
        if message.streaming:
            flows = wanted.final or spare("chat.appendStream")
            if flows and message.stream(page, final=wanted.final):
                return True
            if not (flows or urgent):
                return False
        if not (urgent or self._can_spare_a_draft(message)):
            return False
        if message.outlasted and wanted.final and last:
            # Only a new message notifies the person, who has long looked away.
            message.replace()
            self._state.messages.pop(wanted.tag, None)
        self._write(wanted.tag, page)
        return True

    def _start(self, tag: str, page: Page) -> bool:
        message, quotas = self._messages[tag], self._client.web.quotas
        if (
            not self._may_stream
            or any(map(quotas.paused_for, _STREAM_METHODS))
            or not quotas.reserve_stop(tag)
        ):
            return False
        try:
            message.start(page)
        except Refused as refusal:
            log.info("Slack refused to stream (%s), so the reply is a plain message.", refusal)
            self._may_stream = False
        except SlackUnavailable:
            self._may_stream = False
            raise
        finally:
            if not message.streaming:
                quotas.settle_stop(tag, spent=False)
        # One with a step bears its tag, so it can be found as a plain message is.
        if message.ts and not any(isinstance(part, Step) for part in page.parts):
            self._state.messages[tag] = message.ts
        return message.streaming

    def _can_spare_a_draft(self, message: OutboundMessage) -> bool:
        quotas = self._client.web.quotas
        if not quotas.spare("chat.update"):
            return False
        if message.ts:
            return time.monotonic() - message.written_at >= self._delays.draft
        # With streams used up, many turns are running: a draft would spend their last calls.
        short = self._may_stream and quotas.streams_limited and not self._overdue()
        if short or not quotas.spare("chat.postMessage", self._client.to.channel):
            return False
        # Counted now, so that no draft is posted that could not be finished.
        quotas.spend("chat.update")
        return True

    def _overdue(self) -> bool:
        return time.monotonic() - self._began >= self._delays.patience

    def _write(self, tag: str, page: Page) -> None:
        for bodies in payloads.forms(page):
            tags = [f"{tag}+{number}" if number else tag for number in range(len(bodies))]
            if all(self._offer(part, body) for part, body in zip(tags, bodies, strict=True)):
                for part in [part for part in self._messages if part.startswith(f"{tag}+")]:
                    if part not in tags:
                        self._delete(part)
                return
        raise Undelivered("Slack refuses the answer in every form")

    def _card(self, wanted: DesiredState, card: Card) -> None:
        ts = self._state.messages.get(wanted.tag)
        known = OutboundMessage(self._client, wanted.tag, ts, in_doubt=wanted.old and not ts)
        message = self._messages.setdefault(wanted.tag, known)
        if not self._offer(wanted.tag, {"text": card.text, "blocks": card.blocks}):
            waiting = any(block["type"] == "actions" for block in card.blocks) and not wanted.old
            text = f"{card.text}\n{translate(NO_CARD)}" if waiting else card.text
            if wanted.fallback:
                self._write(wanted.tag, wanted.fallback)
            elif not self._offer(wanted.tag, {"text": text, "blocks": []}):
                raise Undelivered("Slack refuses a card in every form")
        if message.ts:
            self._state.messages[wanted.tag] = message.ts

    def _offer(self, tag: str, body: Json) -> bool:
        """Whether Slack takes this body. A refusal holds for that body alone: a draft may be what it dislikes."""
        refused, message, to = self._refused.setdefault(tag, []), self._message(tag), self._client.to
        if to.notify and tag == self._first and not to.private:
            body = payloads.mentioning(to.notify, body)
        if body not in refused:
            try:
                message.write(body)
            except Refused as refusal:
                log.warning("Slack refused a message (%s).", refusal)
                refused.append(body)
                message.frozen = True
        return body not in refused

    def _message(self, tag: str) -> OutboundMessage:
        message = self._messages.setdefault(tag, OutboundMessage(self._client, tag))
        message.locate()
        return message

    def _delete(self, tag: str) -> None:
        self._message(tag).replace()
        self._final.pop(tag, None)
        self._state.messages.pop(tag, None)
