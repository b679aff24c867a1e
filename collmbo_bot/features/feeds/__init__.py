"""Feeds: servers' live events, followed into a conversation."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Job
from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.core.tools import LocalTool
    from collmbo_bot.features.feeds.sources import FeedSources
    from collmbo_bot.features.feeds.store import Feeds
    from collmbo_bot.store.retention import Retention


class FeedsFeature(StandingKind):
    name = "feeds"

    @staticmethod
    def retention() -> list[Retention]:
        from collmbo_bot.features.feeds.store import RETENTION

        return [RETENTION]

    @cached_property
    def store(self) -> Feeds:
        from collmbo_bot.features.feeds.store import Feeds

        return Feeds(self.app.database, self.app.slack.surface.name)

    @cached_property
    def sources(self) -> FeedSources:
        from collmbo_bot.features.feeds.sources import FeedSources

        return FeedSources(self.app.servers, lambda: self.app.accounts)

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.feeds.tools import FeedTools

        return FeedTools(self.agenda, self.store, self.sources).tools()

    def start_jobs(self) -> Iterator[Job]:
        if self.sources.servers:
            from collmbo_bot.features.feeds.reader import FeedLimits, ReaderDependencies
            from collmbo_bot.features.feeds.supervisor import FeedSupervisor

            app = self.app
            authorize = partial(app.slack.surface.authorize, unattended=True)
            yield FeedSupervisor(
                ReaderDependencies(
                    self.store, self.sources, authorize, app.secrets, app.runner.wake, FeedLimits()
                )
            )
