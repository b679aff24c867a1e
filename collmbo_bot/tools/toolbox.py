"""Every server and local tool, behind one `send`."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller, LocalTool, ServerPrompt, ServerStatus, Tool
from collmbo_bot.core.tools import BUILT_IN, LIST_RESOURCES, READ_RESOURCE, Json, Outcome, Result, Server
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.oauth.credentials import CredentialManager
from collmbo_bot.tools.auth import SharedAuth, shared_auth
from collmbo_bot.tools.client.connection import ConnectionStatus, RetryDelays, ServerConnection
from collmbo_bot.tools.client.outcomes import unsent
from collmbo_bot.tools.client.requests import request
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.offer.catalogue import Listing, ToolCatalogue
from collmbo_bot.tools.personal import PersonalServers, Views
from collmbo_bot.tools.resources import run_resource_tool
from collmbo_bot.tools.result_secrets import without_secrets
from collmbo_bot.tools.results import prompt_result, tool_result

log = logging.getLogger(__name__)

# They print whole URLs, session ids and messages. What matters of it is reported in our own words.
_LOUD_LOGGERS = ("httpx2", "httpcore2", "mcp.client", "mcp.shared", "client", "strands.tools.mcp")
# One for each set of servers and sign-ins that is in use, not for each person.
_CATALOGUES = 64


class McpToolbox:
    def __init__(
        self,
        servers: Sequence[ServerConfig],
        secrets: Secrets,
        local_tools: Sequence[LocalTool] = (),
        delays: RetryDelays = RetryDelays(),  # noqa: B008
        *,
        credential_manager: CredentialManager,
    ) -> None:
        self._secrets, self._delays, self._credential_manager = secrets, delays, credential_manager
        self._personal = PersonalServers(credential_manager, secrets, delays)
        self._servers: Sequence[ServerConfig] = ()
        # Also of the connections that are finishing their last calls.
        self._auths: dict[ServerConnection, SharedAuth] = {}
        self._connections: dict[str, ServerConnection] = {}
        self._rebuilding = threading.RLock()
        self._statuses: list[ServerStatus] = []
        self._own: list[ServerConfig] = []
        self._unstarted: list[ServerConnection] = []
        self.configure(servers, local_tools)

    def configure(self, servers: Sequence[ServerConfig], local_tools: Sequence[LocalTool]) -> None:
        """Offer these from now on. `start` connects the servers that are new or changed.

        An unchanged server keeps its connection. A changed or removed one finishes its calls in flight.
        """
        with self._rebuilding:
            self._personal.configure(servers)
            before = self._connections
            self._auths = {each: auth for each, auth in self._auths.items() if not each.ended}
            self._connections = {
                config.server.identity: self._connection(config, before.get(config.server.identity))
                for config in servers
                if config.server not in self._personal
            }
            self._servers, self._local_tools = servers, local_tools
            self._rebuild()
            for retired in set(before.values()) - set(self._connections.values()):
                retired.wind_down()

    def start(self) -> None:
        """Connect the new servers side by side, in the background."""
        for name in _LOUD_LOGGERS:
            logging.getLogger(name).setLevel(logging.CRITICAL)
        while self._unstarted:
            self._unstarted.pop(0).start()

    def close(self) -> None:
        """Close every connection, and wait until every child process has ended."""
        for connection in self._auths:
            connection.stop()
        self._personal.close()
        for connection in self._auths:
            connection.join()

    def catalogue(
        self, person: str | None = None, servers: frozenset[str] | None = None, *, public: bool = False
    ) -> ToolCatalogue:
        for connection in self._connections.values():
            if not connection.tried.is_set() and _among(connection.config.server, servers):
                connection.tried.wait(connection.started_at + self._delays.first_wait - time.monotonic())
        return self._catalogues(servers, self._views(person, servers, public=public))

    def statuses(self, wait: float) -> list[ServerStatus]:
        """Return each server's status, after up to `wait` seconds for those that have not yet answered."""
        deadline = time.monotonic() + wait
        for connection in self._connections.values():
            connection.tried.wait(deadline - time.monotonic())
        return self._statuses

    def send(self, tool: Tool, arguments: Json, caller: Caller) -> Result:
        try:
            return self._send(tool, arguments, caller)
        except Exception as error:
            log.error("%s failed: %s", tool.spec.name, self._secrets.scrub(repr(error)))
            return Result(Outcome.UNKNOWN, f"{tool.name} met an internal error. The bot's log has the cause.")

    def prompts(self, person: str | None = None) -> list[ServerPrompt]:
        shared = [c for c in self._connections.values() if c.config.server not in self._personal]
        return [prompt for c in shared for prompt in c.status.offerings.prompts] + [
            replace(prompt, private=self._personal.is_private(identity))
            for identity, view in self._views(person, None, public=False)
            if view
            for prompt in view.offerings.prompts
        ]

    def expand(self, prompt: ServerPrompt, arguments: Mapping[str, str], person: str | None = None) -> Result:
        def use(connection: ServerConnection) -> Result:
            return request(
                connection, lambda session: session.expand(prompt.name, dict(arguments)), prompt_result
            )

        return self._reach(prompt.server, person, use)

    def _send(self, tool: Tool, arguments: Json, caller: Caller) -> Result:
        if not _is_json(arguments):
            return unsent(
                tool.server.name, "its arguments hold NaN, infinity or broken Unicode", transient=False
            )
        turn_context, personal = caller.context.turn_context, self._personal
        person = turn_context.requester.id if turn_context.requester else None
        if tool.server in personal and personal.is_private(tool.server.identity) and not tool.private:
            return personal.turned_personal(person, tool.server.identity)
        if local := self._local(tool, person, turn_context):
            return without_secrets(local.run(arguments, caller), self._secrets)
        if tool.name in (LIST_RESOURCES, READ_RESOURCE):
            run = partial(run_resource_tool, tool, arguments, caller)
            return without_secrets(self._reach(tool.server, person, run), self._secrets)

        def use(connection: ServerConnection) -> Result:
            return request(
                connection,
                lambda session: session.call(tool.name, arguments, caller, is_write=not tool.read_only),
                partial(tool_result, tool=tool, arguments=arguments),
                caller,
            )

        return self._reach(tool.server, person, use)

    def _local(self, tool: Tool, person: str | None, turn_context: TurnContext) -> LocalTool | None:
        """Find a tool that runs in this process. The loader and the connecting tools are in the person's catalogue."""
        if given := next((local for local in self._local_tools if local.tool.spec is tool.spec), None):
            return given
        if tool.server == BUILT_IN or (tool.read_only and tool.server in self._personal):
            return self.catalogue(person, turn_context.servers, public=not turn_context.private).local(tool)
        return None

    def _reach(self, server: Server, person: str | None, use: Callable[[ServerConnection], Result]) -> Result:
        if server in self._personal:
            return self._personal.reach(person, server.identity, use)
        if (connection := self._connections.get(server.identity)) is None:
            return unsent(server.name, phrase("it is no longer configured"), transient=False)
        result = use(connection)
        if result.outcome is Outcome.UNSENT and server in self._personal:
            return self._personal.turned_personal(person, server.identity)
        if result.outcome is Outcome.OK and (auth := self._auths.get(connection)):
            auth.admitted()
        return result

    def _views(self, person: str | None, servers: frozenset[str] | None, *, public: bool) -> Views:
        own = [config for config in self._own if _among(config.server, servers)]
        return self._personal.views(person, own, public=public) if own and person else ()

    def _connection(self, config: ServerConfig, before: ServerConnection | None) -> ServerConnection:
        if before and before.config.connects_like(config) and not before.closing:
            before.config = config
            return before
        auth = shared_auth(config, self._secrets, self._credential_manager, self._rebuild)
        connection = ServerConnection(config, auth.secrets, self._delays, self._rebuild, auth)
        if before:
            # A call that is cleared meanwhile still finds its tool, and waits for the new connection.
            connection.status = ConnectionStatus(offerings=before.status.offerings)
        self._auths = self._auths | {connection: auth}
        self._unstarted.append(connection)
        return connection

    def _rebuild(self) -> None:
        with self._rebuilding:
            shared = {}
            for connection in self._connections.values():
                if connection.config.server in self._personal:
                    connection.wind_down()
                else:
                    shared[connection] = connection.status
            catalogues = lru_cache(_CATALOGUES)(partial(self._build, shared))
            whole = catalogues(None, ())
            self._catalogues = catalogues
            self._own = [config for config in self._servers if config.server in self._personal]
            self._statuses = [self._status(config.server, shared, whole) for config in self._servers]
            self._statuses += _in_process(self._local_tools)

    def _build(
        self,
        shared: Mapping[ServerConnection, ConnectionStatus],
        servers: frozenset[str] | None,
        views: Views,
    ) -> ToolCatalogue:
        listings = [
            _listing(c.config, status) for c, status in shared.items() if _among(c.config.server, servers)
        ]
        own, local, unlisted = self._personal.listings_and_tools(views)
        given = [t for t in self._local_tools if t.tool.server == BUILT_IN or _among(t.tool.server, servers)]
        return ToolCatalogue(listings + own, [*given, *local], unlisted)

    def _status(
        self, server: Server, shared: Mapping[ServerConnection, ConnectionStatus], whole: ToolCatalogue
    ) -> ServerStatus:
        connection = self._connections.get(server.identity)
        if connection is None or connection not in shared:
            return ServerStatus(server, "personal", "", ())
        status, complaint = shared[connection], self._auths[connection].complaint
        state = "down" if complaint else status.state
        return ServerStatus(server, state, status.reason or complaint, tuple(whole.tools_of(server)))


def _listing(config: ServerConfig, status: ConnectionStatus) -> Listing:
    offered, down = status.offerings, status.state != "up"
    return Listing(config, offered.tools, offered.instructions, down, has_resources=offered.has_resources)


def _in_process(local_tools: Sequence[LocalTool]) -> list[ServerStatus]:
    tools = [local.tool for local in local_tools if local.tool.server != BUILT_IN]
    return [
        ServerStatus(server, "up", "", tuple(tool for tool in tools if tool.server == server))
        for server in dict.fromkeys(tool.server for tool in tools)
    ]


def _among(server: Server, servers: frozenset[str] | None) -> bool:
    return servers is None or server.name.lower() in map(str.lower, servers)


def _is_json(arguments: Json) -> bool:
    # The SDK would send NaN as null, and end the whole session over half a surrogate pair.
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return False
    return True
