"""People's schedules and feeds: to look at, cancel and resume."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.schedules import Feed, PostTarget, Schedule
from collmbo_bot.core.turns import CallContext, Person
from collmbo_bot.features.schedules.requests import title, to_owner
from collmbo_bot.features.schedules.timing import in_words, local, next_time
from collmbo_bot.guard.gate import EPHEMERAL_DATABASE
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.store.feeds import Feeds
from collmbo_bot.store.schedules import Schedules

ADMINS_ONLY = phrase("Only an admin can see or cancel other people's schedules.")
ELSEWHERE = phrase("Set up in another conversation.")


@dataclass(frozen=True)
class Item:
    id: str
    owner: str
    what: str
    when: str
    place: PostTarget
    paused: str

    def is_in(self, channel: str) -> bool:
        """It was set up there, and has not moved into private."""
        source = self.place.source
        return (
            source.channel == channel
            and source.conversation.startswith(channel)
            and self.place.channel in (None, channel)
        )


@dataclass(frozen=True)
class Agenda:
    schedules: Schedules
    feeds: Feeds
    # Gives the channel that only this person reads.
    private_channel: Callable[[str], str]
    # The database is lost at each deploy.
    ephemeral_database: bool = False

    def items(self, owner: str | None) -> list[Item]:
        return [*map(_of_schedule, self.schedules.of(owner)), *map(_of_feed, self.feeds.of(owner))]

    def overseen(self, admin: Person, channel: str, owner: str | None) -> list[Item]:
        """One person's, or else everyone's in this channel. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        # Being an admin of the bot opens nobody's direct messages or private channels.
        return [
            item if item.is_in(channel) else replace(item, what=ELSEWHERE, paused="")
            for item in self.items(owner)
            if owner or item.is_in(channel)
        ]

    def overrule(self, admin: Person, item_id: str) -> None:
        """Cancel anyone's, and tell them. Raises NotAllowed."""
        if not admin.admin:
            raise NotAllowed(ADMINS_ONLY)
        for item in self.items(None):
            if item.id == item_id and self.cancel(item.owner, item_id):
                text = phrase(
                    "{admin}, an admin, has cancelled this: {what}", admin=admin.name, what=item.what
                )
                self.schedules.tell(to_owner(item.place, item.owner, text))

    def cancel(self, owner: str, item_id: str) -> bool:
        if not self._owns(owner, item_id):
            return False
        self.schedules.delete(item_id)
        self.feeds.delete(item_id)
        return True

    def resume(self, owner: str, item_id: str) -> None:
        """A one-off runs at once, and a feed goes on from its last event."""
        if not self._owns(owner, item_id):
            return
        if schedule := self.schedules.get(item_id):
            now = time.time()
            self.schedules.resume(
                item_id, next_time(schedule.cron, schedule.timezone, now) if schedule.cron else now
            )
        else:
            self.feeds.resume(item_id)

    def owner_for(self, context: CallContext) -> str:
        """Who would own what this call sets up. Raises NotAllowed."""
        if self.ephemeral_database:
            raise NotAllowed(
                phrase(
                    "Schedules and feeds must be stored, and {ephemeral_database}",
                    ephemeral_database=EPHEMERAL_DATABASE,
                )
            )
        if context.turn_context.unattended:
            raise NotAllowed(phrase("A scheduled run cannot set up schedules or feeds."))
        if not context.turn_context.requester:
            raise NotAllowed(phrase("Only a person can own a schedule or a feed."))
        return context.turn_context.requester.id

    def place_for(self, context: CallContext, *, private: bool) -> PostTarget:
        """At the top level: of the owner's direct messages, or else of the channel that asked."""
        dm = self.private_channel(self.owner_for(context))
        return PostTarget(context.request, dm, dm if private else context.request.channel)

    def _owns(self, owner: str, item_id: str) -> bool:
        return any(item.id == item_id for item in self.items(owner))


def feed_title(feed: Feed) -> str:
    return phrase(
        "{types} events from {server}", types=", ".join(feed.types) or phrase("all"), server=feed.server.name
    )


def _of_schedule(schedule: Schedule) -> Item:
    timing = in_words(schedule.cron) if schedule.cron else phrase("Once")
    when = phrase("{timing} ({zone}).", timing=timing, zone=schedule.timezone)
    if schedule.next_at is not None:
        when = phrase("{when} Next: {time}.", when=when, time=local(schedule.next_at, schedule.timezone))
    return Item(schedule.id, schedule.owner, title(schedule), when, schedule.place, schedule.paused)


def _of_feed(feed: Feed) -> Item:
    return Item(
        feed.id,
        feed.owner,
        phrase("Follow {feed_title}", feed_title=feed_title(feed)),
        phrase("Live."),
        feed.place,
        feed.paused,
    )
