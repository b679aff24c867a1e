"""Feeds: servers' live events, followed into a conversation."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Job
from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.configuration import Configuration
    from collmbo_bot.core.tools import LocalTool
    from collmbo_bot.features.feeds.sources import FeedSources
    from collmbo_bot.features.feeds.store import Feeds
    from collmbo_bot.store.retention import Retention


class FeedsFeature(StandingKind):
    name = "feeds"
    _supervising = False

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

        sources = FeedSources((), lambda: self.app.accounts)
        self.app.follow_configuration(lambda new: sources.configure(new.servers))
        return sources

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.feeds.tools import FeedTools

        return FeedTools(self.agenda, self.store, self.sources).tools()

    def start_jobs(self) -> list[Job]:
        self.app.follow_configuration(self._supervise)
        return []

    def _supervise(self, _: Configuration) -> None:
        """Begin to read feeds once a server has one."""
        if self.sources.servers and not self._supervising:
            self._supervising = True
            from collmbo_bot.features.feeds.reader import FeedLimits, ReaderDependencies
            from collmbo_bot.features.feeds.supervisor import FeedSupervisor

            app = self.app
            authorize = partial(app.slack.surface.authorize, unattended=True)
            supervisor = FeedSupervisor(
                ReaderDependencies(
                    self.store, self.sources, authorize, app.secrets, app.runner.wake, FeedLimits()
                )
            )
            app.jobs.callback(supervisor.stop)
