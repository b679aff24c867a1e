"""The base class of all features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from collmbo_bot.app import App, SlackApp
    from collmbo_bot.core.runs import RunOwner
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.core.turns import PromptText, Request, TurnContext
    from collmbo_bot.slack.bot import SlackBot, SlackViews
    from collmbo_bot.slack.live.samples import Samples
    from collmbo_bot.store.retention import Retention
    from collmbo_bot.store.schema import Migration


class Feature:
    """Joins one folder to the app, in Slack and in the terminal. Override only what the feature brings.

    Every command imports the subclass, so each of its methods imports what it needs.
    """

    # The database knows the feature by this name, so it never changes.
    name: ClassVar[str]
    # The Slack scopes that it needs, each with what follows without it, and the events that it subscribes to.
    scopes: ClassVar[Mapping[str, str]] = {}
    events: ClassVar[Sequence[str]] = ()
    # If it has, the store.py in its folder declares MIGRATIONS and RETENTION.
    has_tables: ClassVar[bool] = False

    def __init__(self, app: App) -> None:
        self.app = app

    @classmethod
    def migrations(cls) -> Sequence[Migration]:
        """Return the steps that make its tables, oldest first. A released step is never edited or removed."""
        return import_module(f"{cls.__module__}.store").MIGRATIONS if cls.has_tables else ()

    @classmethod
    def retention(cls) -> Sequence[Retention]:
        """Say, for each of its tables, whose a row is and when it expires."""
        return import_module(f"{cls.__module__}.store").RETENTION if cls.has_tables else ()

    def config_warnings(self) -> Iterable[str]:
        """Return what is wrong with its configuration, for the log at start-up and for `collmbo doctor`."""
        return ()

    def tools(self) -> Sequence[LocalTool]:
        """Return its tools. Called at start-up, and again at each reload of the configuration."""
        return ()

    def prompt(self, request: Request, turn_context: TurnContext) -> Sequence[PromptText]:
        """Return what it adds to the system prompt. Called for each leg; a change defeats the prompt's cache."""
        return ()

    def slack_views(self, slack: SlackBot) -> SlackViews | None:
        """Return what it shows and listens to in Slack. Called before Slack connects, so load nothing heavy."""
        return None

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        """Return one of each thing that it shows in Slack, with made-up data, for `collmbo doctor --live`."""
        return {}

    def start_jobs(self) -> None:
        """Start its background work, once turns can run. Hand `app.jobs.callback` whatever stops that."""

    def run_owners(self) -> Sequence[RunOwner]:
        """Return what tells the engine about the runs that this feature queues."""
        return ()


class SlackFeature(Feature):
    """A feature that only the Slack bot runs. Every command still migrates and erases its data."""

    app: SlackApp
