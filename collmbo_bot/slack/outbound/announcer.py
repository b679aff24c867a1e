"""Brings a card to its approvers: posts its copies and keeps them in step, mentions people, and reminds them."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from slack_sdk.errors import SlackApiError

from collmbo_bot.core.approvals import DIRECT, Approval, Decision, Quorum
from collmbo_bot.core.surface import LeaseLost, Undelivered
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.translation import speaking
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.lookups import cause, direct_channel, members
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.message import OutboundMessage
from collmbo_bot.slack.outbound.reply_client import Refused, ReplyClient, Throttled, Undeliverable
from collmbo_bot.slack.outbound.sender import CLOCK_SKEW
from collmbo_bot.slack.views import approval_notes
from collmbo_bot.slack.views.approval_cards import approval_card
from collmbo_bot.slack.views.cards import Card

if TYPE_CHECKING:
    from collmbo_bot.store.announcements import Announcement, AnnouncementStore

log = logging.getLogger(__name__)

# How soon a change that another process made, or a reminder, is noticed.
POLL_SECONDS = 2
RETRY_SECONDS = 5
# The part of a card's time after which its approvers are reminded.
REMIND_AFTER = 2 / 3
# A card that lasts less would be gone before anyone could act on a reminder.
SHORTEST_TO_REMIND = 5
MAX_NOTIFIED = 100
_COPY = "copy "


class Place(NamedTuple):
    """A card or a copy of it. What is said about it goes into the thread."""

    channel: str
    thread: str | None
    ts: str


@dataclass(frozen=True)
class Announcer:
    client: SlackClient
    store: AnnouncementStore
    # Gives everyone whom a quorum admits.
    approvers: Callable[[Quorum], Collection[str]]
    language: Callable[[str | None], str]
    # Setting it has `run` called at once.
    wake: threading.Event

    def shown(self, approval: Approval, to: Destination, ts: str | None) -> None:
        """Note that a turn's reply has posted this card, or has shown its decision."""
        if ts and approval.decision is Decision.PENDING and not approval.sign_in:
            now = self.store.clock.now()
            left = approval.expires_at - now
            remind_at = now + left * REMIND_AFTER if left >= SHORTEST_TO_REMIND else None
            place = {"channel": to.channel, "thread": to.thread_ts, "ts": ts, "at": now}
            self.store.add(approval.id, place, remind_at)
        self.wake.set()

    def run(self) -> None:
        """Bring up to date the messages of each card that has changed. What Slack puts off is tried again."""
        for due in self.store.due():
            if (claimed := self.store.claim(*due)) is None:
                continue
            with suppress(LeaseLost):
                try:
                    self._update(claimed)
                except Throttled as throttled:
                    self.store.save(claimed, max(throttled.seconds, 1))
                except (SlackUnavailable, Undelivered) as error:
                    log.warning("Could not bring a card to its approvers (%s). Trying again.", error)
                    self.store.save(claimed, RETRY_SECONDS)
                else:
                    self.store.finish(claimed)

    def _update(self, claimed: Announcement) -> None:
        approval = claimed.approval
        own = Place(*(claimed.place[part] for part in Place._fields))
        self._find_doubtful_copies(claimed)
        self._rewrite_copies(claimed, own)
        is_open = approval.decision is Decision.PENDING and self.store.clock.now() < approval.expires_at
        if is_open and (claimed.is_new or claimed.reminder_due):
            for place, people in self._post_copies(claimed, own).items():
                self._notify(claimed, place, people)
        if claimed.settled and approval.decision is Decision.APPROVED and (copies := _copies(claimed)):
            outcomes = self.store.outcomes(approval)
            for target, place in copies.items():
                card = partial(approval_notes.outcome_note, outcomes)
                to = Destination(place.channel, place.ts, _reader(target))
                self._post(claimed, f"outcome {target}", to, card)

    def _rewrite_copies(self, claimed: Announcement, own: Place) -> None:
        approval, copies = claimed.approval, _copies(claimed)
        for target, place in copies.items():
            self._rewrite(claimed, place, partial(approval_card, approval, copy=True), _reader(target))
        # The turn shows the decision on its own card, but knows nothing of a vote that was cast on a copy.
        # If it was written here while pending, that may have come after the decision, so that is written too.
        if copies and approval.approvers:
            self._rewrite(claimed, own, partial(approval_card, approval), None)

    def _post_copies(self, claimed: Announcement, own: Place) -> dict[Place, set[str]]:
        """Post the copies that are missing. Returns who must still approve, by where they find the card."""
        approval = claimed.approval
        waiting: dict[Place, set[str]] = defaultdict(set)
        for quorum in approval.quorums:
            if quorum.met_by(approval.approvers):
                continue
            people = set(self.approvers(quorum)) - {each.id for each in approval.approvers}
            if len(people) > MAX_NOTIFIED:
                log.warning("%d people may approve a card. Only %d are told.", len(people), MAX_NOTIFIED)
                people = set(sorted(people)[:MAX_NOTIFIED])
            if approval.asker in people:
                people.remove(approval.asker)
                waiting[own].add(approval.asker)
            if not quorum.send_to:
                waiting[own] |= people
            elif quorum.send_to != DIRECT and (place := self._post_copy(claimed, quorum.send_to)):
                waiting[place] |= people
            else:
                # Also for a channel that takes no post, so that the card still reaches them.
                for person in sorted(people):
                    if place := self._post_copy(claimed, person):
                        waiting[place].add(person)
        return waiting

    def _post_copy(self, claimed: Announcement, target: str) -> Place | None:
        copy = partial(approval_card, claimed.approval, copy=True)
        return self._post(claimed, _COPY + target, Destination(target, user=_reader(target)), copy)

    def _notify(self, claimed: Announcement, place: Place, people: set[str]) -> None:
        approval, reminder = claimed.approval, claimed.reminder_due
        is_direct = place.channel.startswith("D")
        if not reminder:
            # A direct message notifies by itself, and the asker is waiting for this answer.
            people = set() if is_direct else people - {approval.asker}
        absent = set() if is_direct or people <= {approval.asker} else self._absent(place.channel, people)
        kind = "reminder" if reminder else "request"
        present = people - absent - (set() if reminder else approval_notes.mentioned_on_card(approval))
        if present:
            card = partial(approval_notes.mention_note, approval, sorted(present), reminder=reminder)
            to = Destination(place.channel, place.thread, min(present) if is_direct else None)
            self._post(claimed, f"{kind} {place.channel}", to, card)
        # Slack notifies nobody of a mention in a channel that they are not in.
        for person in sorted(absent):
            card = partial(approval_notes.pointer_note, place.channel, place.ts, reminder=reminder)
            self._post(claimed, f"{kind} {person}", Destination(person, user=person), card)

    def _absent(self, channel: str, people: set[str]) -> set[str]:
        try:
            return people - members(self.client, channel)
        except SlackApiError as error:
            log.warning("Could not tell which approvers are in %s: %s", channel, cause(error))
            return set()

    def _post(
        self, claimed: Announcement, name: str, to: Destination, card: Callable[[], Card]
    ) -> Place | None:
        """Post the message of this name to a channel or a person, unless that has been done. None if refused."""
        target, thread = to.channel, to.thread_ts
        known = claimed.messages.get(name)
        if known is None or "ts" not in known:
            try:
                channel = direct_channel(self.client, target) if _reader(target) else target
                # On record first: after a crash it is looked for, and not posted twice.
                claimed.messages[name] = {"channel": channel}
                self.store.save(claimed)
                client = self._reply_client(claimed, channel, thread)
                message = OutboundMessage(client, f"{claimed.approval.id}/{name}", in_doubt=known is not None)
                message.locate()
                message.write(self._body(claimed, card, to.user))
                known = {"channel": channel, "ts": message.ts}
            except (Refused, Undeliverable, SlackApiError) as error:
                why = cause(error) if isinstance(error, SlackApiError) else error
                log.error("Could not write to %s about a card: %s. Is the bot invited there?", target, why)
                known = {"ts": None}
            claimed.messages[name] = known
        return Place(known["channel"], thread or known["ts"], known["ts"]) if known["ts"] else None

    def _rewrite(
        self, claimed: Announcement, place: Place, card: Callable[[], Card], reader: str | None
    ) -> None:
        self.store.save(claimed)
        try:
            body = self._body(claimed, card, reader)
            self._reply_client(claimed, place.channel, None).call("chat.update", ts=place.ts, **body)
        except (Refused, Undeliverable) as error:
            log.warning("Could not update a card in %s: %s", place.channel, error)

    def _find_doubtful_copies(self, claimed: Announcement) -> None:
        """Look for each copy whose posting was cut off. It may be there, with buttons that no longer hold."""
        for name, known in claimed.messages.items():
            if name.startswith(_COPY) and "ts" not in known:
                with suppress(Undeliverable):
                    tagged, _ = self._reply_client(claimed, known["channel"], None).find()
                    if found := tagged.get(f"{claimed.approval.id}/{name}"):
                        known["ts"] = found[-1]

    def _body(self, claimed: Announcement, card: Callable[[], Card], reader: str | None) -> Json:
        with speaking(partial(self.language, reader or claimed.approval.asker)):
            made = card()
        return {"text": made.text, "blocks": made.blocks}

    def _reply_client(self, claimed: Announcement, channel: str, thread: str | None) -> ReplyClient:
        to = Destination(channel, thread)
        return ReplyClient(self.client, to, claimed.place["at"] - CLOCK_SKEW)


def _copies(claimed: Announcement) -> dict[str, Place]:
    """Return the copies that have been posted, by the channel or the person that each is for."""
    return {
        name.removeprefix(_COPY): Place(known["channel"], known["ts"], known["ts"])
        for name, known in claimed.messages.items()
        if name.startswith(_COPY) and known.get("ts")
    }


def _reader(target: str) -> str | None:
    """Return the target if it is a person, and not a channel."""
    return target if target[0] in "UW" else None
