"""Decides, for each message of a reply, whether to stream it, post it, rewrite it or wait."""

import logging
import time
from collections.abc import Sequence
from itertools import count

from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import translate
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.outbound import payloads
from collmbo_bot.slack.outbound.document import Wanted
from collmbo_bot.slack.outbound.memo import Memo
from collmbo_bot.slack.outbound.message import Message
from collmbo_bot.slack.outbound.pace import Pace
from collmbo_bot.slack.outbound.pages import Page
from collmbo_bot.slack.outbound.wire import Refused, Wire
from collmbo_bot.slack.views.cards import Card

NO_CARD = phrase("Slack would not show the card for this, so it can't be answered here and will lapse.")
_STREAM_METHODS = ("chat.startStream", "chat.appendStream", "chat.stopStream")

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, wire: Wire, memo: Memo, pace: Pace, prefix: str, *, interrupted: bool) -> None:
        self._wire = wire
        self._memo = memo
        self._pace = pace
        self._prefix = prefix
        self._must_recover = interrupted
        self._may_stream = wire.to.streamable
        self._began = time.monotonic()
        self._messages: dict[str, Message] = {}
        # Marks of messages that a crashed process left, and of those whose blocks Slack has refused.
        self._inherited: set[str] = set()
        self._plain: set[str] = set()

    def reconcile(self, wanted: Sequence[Wanted], *, over: bool) -> bool:
        """False if something was put off. After an exception, it is safe to call this again."""
        if self._must_recover:
            self._recover()
        level = True
        for position, each in enumerate(wanted, start=1):
            if isinstance(each.content, Card):
                self._card(each, each.content)
            else:
                # What follows a page must not overtake it.
                level &= self._page(each, each.content, urgent=each.final or position < len(wanted))
        marks = {each.mark for each in wanted}
        for mark in [mark for mark in self._messages if mark.startswith(self._prefix)]:
            if mark.partition("+")[0] not in marks and (over or mark not in self._inherited):
                self._delete(mark)
        self._memo.save()
        return level

    def _recover(self) -> None:
        marked, unmarked = self._wire.find()
        found = self._memo.messages | marked
        free = next(mark for page in count(1) if (mark := f"{self._prefix}{page}") not in found)
        if self._may_stream and unmarked and unmarked not in found.values():
            found[free] = unmarked
        for mark, ts in found.items():
            self._messages[mark] = message = Message(self._wire, mark, ts)
            message.streaming = self._may_stream and mark.removeprefix(self._prefix).isdecimal()
        self._inherited, self._must_recover = set(found), False

    def _page(self, wanted: Wanted, page: Page, *, urgent: bool) -> bool:
        message, spare = self._message(wanted.mark), self._wire.client.quotas.spare
        # A replay starts from nothing, and would take back what the crashed process had shown.
        if not urgent and (message.frozen or (wanted.mark in self._inherited and not self._overdue())):
            return False
        if not (message.ts or wanted.final) and self._start(wanted.mark, page):
            return True
        if message.streaming:
            flows = wanted.final or spare("chat.appendStream")
            if flows and message.stream(page, final=wanted.final):
                return True
            if not (flows or urgent):
                return False
        if not (urgent or self._can_spare_a_draft(message)):
            return False
        self._write(wanted.mark, page)
        return True

    def _start(self, mark: str, page: Page) -> bool:
        message = self._messages[mark]
        if not (self._may_stream and all(map(self._wire.client.quotas.spare, _STREAM_METHODS))):
            return False
        try:
            message.start(page)
        except Refused as refusal:
            log.info("Slack refused to stream (%s), so the reply is a plain message.", refusal)
            self._may_stream = False
        except SlackUnavailable:
            self._may_stream = False
            raise
        if message.ts:
            self._memo.messages[mark] = message.ts
        return message.streaming

    def _can_spare_a_draft(self, message: Message) -> bool:
        spare = self._wire.client.quotas.spare
        if message.ts:
            return spare("chat.update") and time.monotonic() - message.written_at >= self._pace.draft
        # With streams used up, many turns are running: a draft would spend their last calls.
        short = self._may_stream and not self._overdue()
        return not short and spare("chat.update") and spare("chat.postMessage", self._wire.to.channel)

    def _overdue(self) -> bool:
        return time.monotonic() - self._began >= self._pace.patience

    def _write(self, mark: str, page: Page) -> None:
        taken = self._offer(mark, payloads.with_blocks(page))
        bodies = [] if taken else payloads.without_blocks(page)
        marks = [f"{mark}+{number}" if number else mark for number in range(len(bodies))]
        for part, body in zip(marks, bodies, strict=True):
            self._message(part).write(body)
        for part in [part for part in self._messages if part.startswith(f"{mark}+") and part not in marks]:
            self._delete(part)

    def _card(self, wanted: Wanted, card: Card) -> None:
        if wanted.mark not in self._messages:
            self._messages[wanted.mark] = known = Message(
                self._wire, wanted.mark, self._memo.messages.get(wanted.mark)
            )
            known.in_doubt = wanted.old and not known.ts
        message = self._message(wanted.mark)
        if not self._offer(wanted.mark, {"text": card.text, "blocks": card.blocks}):
            waiting = any(block["type"] == "actions" for block in card.blocks) and not wanted.old
            message.write(
                {"text": f"{card.text}\n{translate(NO_CARD)}" if waiting else card.text, "blocks": []}
            )
        if message.ts:
            self._memo.messages[wanted.mark] = message.ts

    def _offer(self, mark: str, body: Json) -> bool:
        """Whether Slack takes these blocks."""
        if mark not in self._plain:
            try:
                self._messages[mark].write(body)
            except Refused as refusal:
                log.warning("Slack refused a message's blocks (%s). Sending plain text.", refusal)
                self._plain.add(mark)
        return mark not in self._plain

    def _message(self, mark: str) -> Message:
        message = self._messages.setdefault(mark, Message(self._wire, mark))
        message.locate()
        return message

    def _delete(self, mark: str) -> None:
        self._messages[mark].delete()
        del self._messages[mark]
        self._memo.messages.pop(mark, None)
