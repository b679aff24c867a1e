"""Work across Slack: the model reads other channels and posts in them, with the rights of the person who asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collmbo_bot.features.feature import SlackFeature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.core.turns import Request


class AcrossSlackFeature(SlackFeature):
    name = "across_slack"

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.across_slack.posting import PostTool
        from collmbo_bot.features.across_slack.reading import ReadTools
        from collmbo_bot.features.across_slack.slack import Conversations

        slack = self.app.slack
        conversations = Conversations(slack.client, slack.installed.scopes)
        reading = ReadTools(conversations, slack.directory, slack.read_permissions)
        posting = PostTool(conversations, slack.mentions, slack.access_check.allow_lists, self._enqueue)
        return [*reading.tools(), posting.local_tool()]

    def _enqueue(self, request: Request) -> None:
        from collmbo_bot.store.turns import TurnQueue

        app = self.app
        with app.database.write() as transaction:
            TurnQueue(app.database, app.slack.surface.name).enqueue(transaction, request)
        app.runner.wake()
