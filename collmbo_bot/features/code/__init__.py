"""Code: the model does exact work on files and results in a sandbox, and calls read-only tools from there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Feature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.slack.bot import SlackBot, SlackViews


class CodeFeature(Feature):
    name = "code"

    def tools(self) -> list[LocalTool]:
        from collmbo_bot.features.code.tools import CodeTool

        app = self.app
        redactor = app.redactor if app.settings.redaction_enabled else None
        return [CodeTool(lambda: app.database, app.secrets, redactor).local_tool()]

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.code.slack import CodeViewer
        from collmbo_bot.slack.bot import SlackViews

        return SlackViews(
            actions=[CodeViewer(self.app.database, slack.access_check, slack.ephemerals).listen]
        )
