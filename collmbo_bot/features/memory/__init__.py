"""Memory: short notes that are in every prompt, and a search of the asker's earlier conversations."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Feature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.core.turns import PromptText, Request, TurnContext
    from collmbo_bot.features.memory.store import NoteStore
    from collmbo_bot.features.memory.visibility import Visibility
    from collmbo_bot.slack.bot import SlackBot, SlackViews
    from collmbo_bot.slack.live.samples import Samples


class MemoryFeature(Feature):
    name = "memory"
    events = ("member_joined_channel",)
    has_tables = True

    @cached_property
    def store(self) -> NoteStore:
        from collmbo_bot.features.memory.store import NoteStore

        return NoteStore(lambda: self.app.database)

    @cached_property
    def visibility(self) -> Visibility:
        from collmbo_bot.features.memory.visibility import TerminalPlaces, Visibility

        if (slack := self.app.slack_if_running) is None:
            return Visibility(self.store, TerminalPlaces())
        from collmbo_bot.features.memory.slack import SlackPlaces

        return Visibility(self.store, SlackPlaces(slack))

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.memory.search import ConversationSearch
        from collmbo_bot.features.memory.tools import NoteTools

        notes = NoteTools(self.store, self.visibility, self.app.settings.has_ephemeral_database)
        return [*notes.tools(), ConversationSearch(lambda: self.app.database, self.visibility).tool()]

    def prompt(self, request: Request, turn_context: TurnContext) -> list[PromptText]:
        from collmbo_bot.features.memory.prompt import prompt_texts

        return prompt_texts(self.visibility.notes(request, turn_context), request, turn_context)

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.memory.slack import NoteList
        from collmbo_bot.slack.bot import SlackViews

        listing = NoteList(self.store, slack, self.app.secrets)
        return SlackViews(
            [listing.section],
            actions=[listing.listen],
            events={"member_joined_channel": lambda body: slack.audiences.refresh(body["event"]["channel"])},
        )

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.features.memory.views import samples

        return samples(user)
