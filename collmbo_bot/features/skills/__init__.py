"""Skills: folders of instructions in the Agent Skills format, which the model loads when a task calls for one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from collmbo_bot.features.feature import Feature

if TYPE_CHECKING:
    from collmbo_bot.core.toolbox import LocalTool
    from collmbo_bot.core.turns import PromptText, Request, TurnContext
    from collmbo_bot.features.skills.folder import SkillsFolder


class SkillsFeature(Feature):
    name = "skills"

    @cached_property
    def folder(self) -> SkillsFolder | None:
        """None unless SKILLS is set. Raises SetupError."""
        if not (path := self.app.settings.skills):
            return None
        from collmbo_bot.features.skills.folder import SkillsFolder

        return SkillsFolder(Path(path).expanduser().absolute(), self.app.watcher)

    def config_warnings(self) -> Iterator[str]:
        if not self.folder:
            return
        yield from self.folder.warnings
        for key, channel in self.app.configuration.channels.items():
            for name in channel.skills or ():
                if name not in self.folder.skills:
                    yield f"CHANNELS: {key} lists the skill {name!r}, which SKILLS does not hold."

    def tools(self) -> list[LocalTool]:
        if not self.folder:
            return []
        from collmbo_bot.features.skills.tools import SkillTool

        return [SkillTool(self.folder, self.app.secrets).local_tool()]

    def prompt(self, request: Request, turn_context: TurnContext) -> list[PromptText]:
        if not (self.folder and turn_context.tools_allowed):
            return []
        from collmbo_bot.features.skills.tools import listing

        return listing(self.folder.within(turn_context.skills))
