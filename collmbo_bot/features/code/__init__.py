"""Code: the model does exact work on files and results in a sandbox, and calls read-only tools from there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Feature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.slack.bot import SlackBot, SlackViews
    from collmbo_bot.slack.live.samples import Samples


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

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.core.tools import BUILT_IN, RUN_CODE
        from collmbo_bot.core.turns import Call
        from collmbo_bot.features.code.slack import code_page

        call = Call("sample", BUILT_IN, RUN_CODE, {"code": "print(1 < 2)"}, read_only=True)
        return {"code": code_page([call] * 20, 1, f"{channel} {call.id}")}
