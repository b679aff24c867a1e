"""Triggers: turns that begin when an app posts, someone reacts, a feed sends an event or a watch's test turns true."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

from collmbo_bot.core.causes import EventRun
from collmbo_bot.core.turns import PromptText, Request, TurnContext
from collmbo_bot.features.feeds import FeedsFeature
from collmbo_bot.features.standing import StandingKind

if TYPE_CHECKING:
    from collmbo_bot.core.runs import RunOwner
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.features.triggers.store import Triggers
    from collmbo_bot.features.triggers.tools import TriggerTools
    from collmbo_bot.features.triggers.watches import WatchReader
    from collmbo_bot.slack.bot import SlackBot, SlackViews
    from collmbo_bot.slack.live.samples import Samples

# How soon a trigger that another process has added is seen, and a watch that is due is polled.
TICK_SECONDS = 1.0


class TriggersFeature(StandingKind):
    name = "triggers"
    scopes: ClassVar[Mapping[str, str]] = {"reactions:read": "a reaction cannot fire a trigger"}
    events = ("reaction_added",)
    has_tables = True

    @cached_property
    def store(self) -> Triggers:
        from collmbo_bot.features.triggers.store import Triggers

        return Triggers(self.app.database, self.app.slack.surface.name)

    def tools(self) -> list[LocalTool]:
        return self._tools.tools()

    def prompt(self, request: Request, turn_context: TurnContext) -> list[PromptText]:
        """Tell the guard whose private data a run's event holds."""
        trigger = self.store.get(request.cause.id) if isinstance(request.cause, EventRun) else None
        if not (trigger and trigger.private_to):
            return []
        return [PromptText("The event is private to the person.", True, (trigger.private_to,))]

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.triggers.slack import SlackEvents
        from collmbo_bot.slack.bot import SlackViews

        heard = SlackEvents(slack, self.store, self.app.runner.wake)
        return SlackViews(
            events={"message": heard.posted, "app_mention": heard.posted, "reaction_added": heard.reacted}
        )

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.features.standing.slack import samples
        from collmbo_bot.features.triggers.trigger import Reaction, Trigger

        source = Reaction(channel=channel, channel_name="#example", emoji="eyes", people={user: "A person"})
        return samples(
            cls.name, user, channel, partial(Trigger, task="A task", timezone="UTC", source=source)
        )

    def run_owners(self) -> list[RunOwner]:
        from collmbo_bot.features.triggers.runs import TriggerRuns

        return [TriggerRuns(self.store, self.app.slack.read_permissions)]

    def start_jobs(self) -> None:
        from collmbo_bot.engine.ticker import Ticker
        from collmbo_bot.features.triggers.trigger import Watch
        from collmbo_bot.features.triggers.watches import WatchPoller

        app = self.app
        app.feature(FeedsFeature).read_for(self.store)
        authorize = partial(app.slack.surface.authorize, unattended=True)
        poller = WatchPoller(self.store, self._watches(), authorize, app.runner.wake)

        def tick() -> None:
            if Watch.kind in self.store.refresh():
                poller.poll_due()

        app.jobs.callback(poller.stop)
        app.jobs.callback(Ticker(tick, TICK_SECONDS, wake=poller.has_room).stop)

    @cached_property
    def _tools(self) -> TriggerTools:
        from collmbo_bot.features.triggers.slack import SlackSources
        from collmbo_bot.features.triggers.tools import TriggerTools

        feeds = self.app.feature(FeedsFeature).sources
        return TriggerTools(self.agenda, self.store, SlackSources(self.app.slack), feeds, self._watches)

    def _watches(self) -> WatchReader:
        from collmbo_bot.engine.facts import FactReader
        from collmbo_bot.features.triggers.watches import WatchReader

        app = self.app
        facts = FactReader(app.toolbox, app.telemetry)
        return WatchReader(
            app.toolbox, app.gate, facts, app.accounts, lambda: [each.server for each in app.servers]
        )
