"""What all standing instructions share. One belongs to a person, and goes on while nobody types."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import SlackFeature

if TYPE_CHECKING:
    from collmbo_bot.features.schedules.agenda import Agenda
    from collmbo_bot.slack.bot import SlackBot, SlackViews


class StandingKind(SlackFeature):
    """A kind of standing instruction. A subclass is listed, cancelled and resumed along with the others."""

    @property
    def agenda(self) -> Agenda:
        return self.app.feature(StandingFeature).agenda


class StandingFeature(SlackFeature):
    name = "standing"

    @cached_property
    def agenda(self) -> Agenda:
        from collmbo_bot.features.schedules.agenda import Agenda

        app, slack = self.app, self.app.slack
        from collmbo_bot.store.feeds import Feeds
        from collmbo_bot.store.schedules import Schedules

        return Agenda(
            Schedules(app.database, slack.surface.name),
            Feeds(app.database, slack.surface.name),
            slack.surface.private_channel,
            app.settings.has_ephemeral_database,
        )

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.standing.slack import ScheduleList
        from collmbo_bot.slack.bot import SlackViews

        listing = ScheduleList(self.agenda, slack.access_check, slack.home, slack.ephemerals)
        return SlackViews([listing.section], [listing.subcommand], [listing.listen])
