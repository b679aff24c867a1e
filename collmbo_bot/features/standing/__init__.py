"""What all standing instructions share. One belongs to a person, and goes on while nobody types."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from collmbo_bot.features.feature import SlackFeature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.features.standing.agenda import Agenda
    from collmbo_bot.features.standing.store import InstructionStore
    from collmbo_bot.slack.bot import SlackBot, SlackViews


class StandingKind(SlackFeature, ABC):
    """A kind of standing instruction. A subclass is listed, cancelled and resumed along with the others."""

    @property
    @abstractmethod
    def store(self) -> InstructionStore[Any]: ...

    @property
    def agenda(self) -> Agenda:
        return self.app.feature(StandingFeature).agenda


class StandingFeature(SlackFeature):
    name = "standing"

    @cached_property
    def agenda(self) -> Agenda:
        from collmbo_bot.features.standing.agenda import Agenda

        app = self.app
        stores = [each.store for each in app.features if isinstance(each, StandingKind)]
        return Agenda(stores, app.slack.surface.private_channel, app.settings.has_ephemeral_database)

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.standing.tools import AgendaTools

        return AgendaTools(self.agenda).tools()

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.standing.slack import AgendaList

        return AgendaList(self.agenda, slack).views()
