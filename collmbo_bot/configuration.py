"""What the files behind POLICY, CHANNELS and MCP_CONFIG say, as one snapshot."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import Settings, SetupError

if TYPE_CHECKING:
    from collmbo_bot.guard.policy.policy import Policy
    from collmbo_bot.slack.channels import Channels
    from collmbo_bot.tools.config import ServerConfig


class Configuration:
    """Reads each part when it is first needed, and never again. A reload makes a new Configuration."""

    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self._settings, self._secrets = settings, secrets

    @cached_property
    def policy(self) -> Policy:
        from collmbo_bot.guard.policy.loader import load_policy

        return load_policy(self._settings.policy)

    @cached_property
    def servers(self) -> list[ServerConfig]:
        from collmbo_bot.tools.config import load_servers

        return load_servers(self._settings, self._secrets)

    @cached_property
    def server_names(self) -> list[str]:
        from collmbo_bot.tools.config import servers_in_process

        servers = [*(config.server for config in self.servers), *servers_in_process(self._settings)]
        return [server.name for server in servers]

    @cached_property
    def channels(self) -> Channels:
        from collmbo_bot.slack.channels import load_channels

        return load_channels(self._settings.channels, self.server_names)

    @property
    def channel_models(self) -> set[str]:
        return {channel.model for channel in self.channels.values() if channel.model}

    def check_modes(self) -> None:
        """Raise SetupError if the policy gives a mode to a server that does not exist."""
        # A misspelt name would leave real writes on, where a dry run was meant.
        if unknown := self.policy.modes.keys() - {name.lower() for name in self.server_names}:
            raise SetupError(
                phrase(
                    "POLICY: `servers` names {unknown}, and there is no such server. Check the name.",
                    unknown=repr(min(unknown)),
                )
            )

    def with_policy(self, policy: Policy) -> Configuration:
        changed = copy(self)
        changed.policy = policy
        return changed


def configuration_files(settings: Settings) -> dict[str, Path]:
    """Return the files that a Configuration reads, by setting. A setting that holds the text itself has none."""
    from collmbo_bot.guard.policy.loader import is_inline_yaml
    from collmbo_bot.tools.config_json import is_inline_json

    given = (
        ("POLICY", settings.policy, is_inline_yaml),
        ("CHANNELS", settings.channels, is_inline_yaml),
        ("MCP_CONFIG", settings.mcp_config, is_inline_json),
    )
    files = {name: Path(value) for name, value, is_inline in given if value and not is_inline(value)}
    return files | ({str(settings.mcp_yml): settings.mcp_yml} if settings.mcp_yml else {})
