"""Every server and local tool, behind one `send`."""

import json
import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import (
    Caller,
    Json,
    LocalTool,
    Outcome,
    Result,
    Server,
    ServerPrompt,
    Tool,
)
from collmbo_bot.tools.catalogue import Listing, ToolCatalogue
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.connection import Connection, Pace, State
from collmbo_bot.tools.outcomes import unsent
from collmbo_bot.tools.requests import request
from collmbo_bot.tools.resources import resource_tools
from collmbo_bot.tools.results import prompt_result, tool_result

log = logging.getLogger(__name__)

# They print whole URLs, session ids and messages. What matters of it is reported in our own words.
_LOUD_LOGGERS = ("httpx2", "httpcore2", "mcp.client", "mcp.shared", "client", "strands.tools.mcp")


@dataclass(frozen=True)
class ServerStatus:
    server: Server
    state: State
    # Why it is down, in words that are safe to show.
    reason: str
    tools: tuple[Tool, ...]


class McpToolbox:
    def __init__(
        self,
        servers: Sequence[ServerConfig],
        secrets: Secrets,
        local_tools: Sequence[LocalTool] = (),
        pace: Pace = Pace(),  # noqa: B008
    ) -> None:
        self._secrets, self._local_tools, self._pace = secrets, local_tools, pace
        self._connections = {c.server.identity: Connection(c, secrets, pace, self._rebuild) for c in servers}
        self._rebuilding = threading.Lock()
        self._patient_until = 0.0
        self._statuses: list[ServerStatus] = []
        self._rebuild()

    def start(self) -> None:
        """Returns at once. The servers connect side by side."""
        for name in _LOUD_LOGGERS:
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._patient_until = time.monotonic() + self._pace.first_wait
        for connection in self._connections.values():
            connection.start()

    def close(self) -> None:
        """Returns once every child process has ended."""
        for connection in self._connections.values():
            connection.stop()
        for connection in self._connections.values():
            connection.join()

    def catalogue(self, person: str | None = None, servers: frozenset[str] | None = None) -> ToolCatalogue:
        self._await_first_attempts(self._patient_until)
        return self._catalogue

    def statuses(self, wait: float) -> list[ServerStatus]:
        """Waits up to `wait` seconds for servers that have not yet answered."""
        self._await_first_attempts(time.monotonic() + wait)
        return self._statuses

    def send(self, tool: Tool, arguments: Json, caller: Caller) -> Result:
        try:
            return self._send(tool, arguments, caller)
        except Exception as error:
            log.error("%s failed: %s", tool.spec.name, self._secrets.scrub(repr(error)))
            return Result(Outcome.UNKNOWN, f"{tool.name} met an internal error. The bot's log has the cause.")

    def prompts(self) -> list[ServerPrompt]:
        return [prompt for c in self._connections.values() for prompt in c.condition.offerings.prompts]

    def expand(self, prompt: ServerPrompt, arguments: Mapping[str, str]) -> Result:
        if (connection := self._connections.get(prompt.server.identity)) is None:
            return unsent(prompt.server.name, "it is no longer configured", transient=False)
        return request(
            connection, lambda link: link.expand(prompt.name, dict(arguments)), prompt_result, self._secrets
        )

    def _send(self, tool: Tool, arguments: Json, caller: Caller) -> Result:
        if not _is_json(arguments):
            return unsent(
                tool.server.name, "its arguments hold NaN, infinity or broken Unicode", transient=False
            )
        if local := self._catalogue.local(tool):
            result = local.run(arguments, caller)
            return replace(result, text=self._secrets.mask(result.text))
        if (connection := self._connections.get(tool.server.identity)) is None:
            return unsent(tool.server.name, "it no longer has this tool", transient=False)
        return request(
            connection,
            lambda link: link.call(tool.name, arguments, caller),
            tool_result,
            self._secrets,
            caller,
        )

    def _await_first_attempts(self, deadline: float) -> None:
        for connection in self._connections.values():
            if (left := deadline - time.monotonic()) > 0:
                connection.tried.wait(left)

    def _rebuild(self) -> None:
        with self._rebuilding:
            connections = list(self._connections.values())
            conditions = [(c.config, c.condition) for c in connections]
            listings = [
                Listing(config, now.offerings.tools, now.offerings.instructions, down=now.state != "up")
                for config, now in conditions
            ]
            self._catalogue = ToolCatalogue(
                listings, [*self._local_tools, *resource_tools(connections, self._secrets)]
            )
            self._statuses = [
                ServerStatus(
                    config.server, now.state, now.reason, tuple(self._catalogue.tools_of(config.server))
                )
                for config, now in conditions
            ]


def _is_json(arguments: Json) -> bool:
    # The SDK would send NaN as null, and end the whole session over half a surrogate pair.
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return False
    return True
