"""Gives a surface schedules and feeds, and the model the tools for them."""

from collections.abc import Callable
from contextlib import ExitStack

from collmbo_bot.app import App
from collmbo_bot.core.schedules import Outlet
from collmbo_bot.core.surface import Surface
from collmbo_bot.features.feeds.sources import FeedSources
from collmbo_bot.features.feeds.tools import FeedTools
from collmbo_bot.features.schedules.agenda import Agenda
from collmbo_bot.features.schedules.clock import start_clock
from collmbo_bot.features.schedules.surface import UnattendedSurface
from collmbo_bot.features.schedules.tools import ScheduleTools
from collmbo_bot.store.feeds import Feeds
from collmbo_bot.store.schedules import Schedules


class Unattended(ExitStack):
    def __init__(self, app: App, surface: Surface, outlet: Outlet) -> None:
        super().__init__()
        self._secrets = app.secrets
        self._sources = FeedSources(app.servers, lambda: app.accounts)
        schedules, feeds = Schedules(app.database, surface.name), Feeds(app.database, surface.name)
        self.agenda = Agenda(schedules, feeds, outlet, app.settings.has_ephemeral_database)
        self.surface = UnattendedSurface(surface, outlet, schedules)
        self.tools = ScheduleTools(self.agenda).tools() + FeedTools(self.agenda, self._sources).tools()

    def start(self, wake: Callable[[], None]) -> None:
        """Fires schedules and reads feeds, until closed. `wake` is called when a turn has been queued."""
        self.callback(start_clock(self.agenda.schedules, wake).stop)
        if self._sources.servers:
            from collmbo_bot.features.feeds.reader import FeedLimits, ReaderDependencies
            from collmbo_bot.features.feeds.supervisor import FeedSupervisor

            means = ReaderDependencies(
                self.agenda.feeds, self._sources, self.surface.revisit, self._secrets, wake, FeedLimits()
            )
            self.callback(FeedSupervisor(means).stop)
