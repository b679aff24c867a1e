"""Feeds: servers' live events, followed into a conversation."""

from __future__ import annotations

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.features.feeds.sources import FeedSources
    from collmbo_bot.features.feeds.store import Feeds, FeedStore
    from collmbo_bot.slack.live.samples import Samples


class FeedsFeature(StandingKind):
    name = "feeds"
    has_tables = True

    @cached_property
    def store(self) -> Feeds:
        from collmbo_bot.features.feeds.store import Feeds

        return Feeds(self.app.database, self.app.slack.surface.name)

    @cached_property
    def sources(self) -> FeedSources:
        from collmbo_bot.features.feeds.sources import FeedSources

        sources = FeedSources((), lambda: self.app.accounts)
        self.app.follow_configuration(lambda new: sources.configure(new.servers))
        return sources

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.feeds.tools import FeedTools

        return FeedTools(self.agenda, self.store, self.sources).tools()

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.core.tools import Server
        from collmbo_bot.features.feeds.feed import Feed
        from collmbo_bot.features.standing.slack import samples

        return samples(cls.name, user, channel, partial(Feed, server=Server("example", "example")))

    def start_jobs(self) -> None:
        self.read_for(self.store)

    def read_for(self, store: FeedStore[Any]) -> None:
        """Read the feeds that this store holds, from when a server has one until shutdown."""
        app = self.app

        @cache
        def start() -> None:
            from collmbo_bot.features.feeds.reader import FeedSupervisor, ReaderDependencies

            authorize = partial(app.slack.surface.authorize, unattended=True)
            dependencies = ReaderDependencies(store, self.sources, authorize, app.secrets, app.runner.wake)
            app.jobs.callback(FeedSupervisor(dependencies).stop)

        app.follow_configuration(lambda _: start() if self.sources.servers else None)
