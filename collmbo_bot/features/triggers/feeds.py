"""Lets the readers of feeds serve triggers: each event starts a run, where a followed feed would post it."""

from collections.abc import Collection

from collmbo_bot.core.causes import PlainPost
from collmbo_bot.core.turns import Request
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.store import EventOutcome, FeedLease
from collmbo_bot.features.triggers.firing import run_request
from collmbo_bot.features.triggers.store import Triggers
from collmbo_bot.features.triggers.trigger import FeedEvent


class TriggerFeeds:
    """A FeedStore over the triggers that wait for a feed's event."""

    def __init__(self, triggers: Triggers) -> None:
        self._triggers, self.clock = triggers, triggers.clock

    def claim(self, seconds: float) -> list[FeedLease]:
        leases = []
        for claim in self._triggers.claim(FeedEvent.kind, seconds):
            trigger, source = claim.trigger, claim.trigger.source
            assert isinstance(source, FeedEvent)
            feed = Feed(
                trigger.id, trigger.owner, trigger.place, source.server, source.types, claim.last_event_id
            )
            leases.append(FeedLease(feed, claim.holder))
        return leases

    def renew(self, holds: Collection[FeedLease], until: float) -> set[FeedLease]:
        kept = self._triggers.renew([(hold.feed.id, hold.id) for hold in holds], until)
        return {hold for hold in holds if (hold.feed.id, hold.id) in kept}

    def take(
        self, hold: FeedLease, event_id: str, post: Request | None, *, waiting: int, hourly: int
    ) -> EventOutcome:
        """Store the event. A trigger's own limits are lower than those for posts, so only they apply."""
        run = None
        if post and isinstance(post.cause, PlainPost) and (trigger := self._triggers.get(hold.feed.id)):
            run = run_request(trigger, post.key, hold.feed.server.name, post.cause.text)
        self._triggers.record_event(hold.feed.id, hold.id, event_id, run)
        return EventOutcome.STORED

    def pause(self, hold: FeedLease, why: str, alarm: Request) -> None:
        """Pause it with an alarm of its own, which names the trigger and not the feed."""
        if self.renew([hold], self.clock.now()):
            self._triggers.pause(hold.feed.id, why)
