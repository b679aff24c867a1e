"""One session with one server, through Strands' client. When it breaks, a new one is made."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from mcp.types import ElicitRequestParams, ElicitResult
from strands.tools.mcp import MCPClient, TasksConfig

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.elicitation import put, question_from
from collmbo_bot.tools.client.http_client import Auth, RecordingClient
from collmbo_bot.tools.client.limits import LIST_SECONDS, REMOTE_START_SECONDS, STDIO_START_SECONDS
from collmbo_bot.tools.client.listing import (
    ServerListing,
    entries,
    listed_tool,
    paged,
    server_prompt,
    why_unusable,
    words,
)
from collmbo_bot.tools.client.outcomes import trouble
from collmbo_bot.tools.client.recording_streams import RecordingStreams
from collmbo_bot.tools.client.request_record import CURRENT, RequestRecord
from collmbo_bot.tools.client.retry_after import RetryAfter
from collmbo_bot.tools.client.transport import ServerFault, Transport
from collmbo_bot.tools.client.transport_http import sse_transport, streamable_transport
from collmbo_bot.tools.client.transport_stdio import stdio_transport
from collmbo_bot.tools.config import ServerConfig, Stdio

log = logging.getLogger(__name__)

_TASKS = "io.modelcontextprotocol/tasks"
# The wire keeps the time limits, so Strands' own must never come first.
_NEVER = timedelta(days=7)
# A server may ignore a cancellation, and go on to ask that call's question.
_ABANDONED_SECONDS = 60.0
_LOGGED_TOOLS = 100


class _Client(MCPClient):
    def map_mcp_content_to_tool_result_content(self, content: Any) -> None:
        """Results are read from the wire, whole. Strands drops some kinds, and raises on an SVG."""


class Session:
    def __init__(
        self,
        config: ServerConfig,
        secrets: Secrets,
        on_news: Callable[[], None],
        auth: Auth,
        retry_after: RetryAfter,
        *,
        sse: bool,
    ) -> None:
        self._config, self._secrets, self._on_news, self._sse = config, secrets, on_news, sse
        self._auth, self._retry_after = auth, retry_after
        start_seconds = STDIO_START_SECONDS if isinstance(config.endpoint, Stdio) else REMOTE_START_SECONDS
        self.wire = RecordingStreams(config.server.name, start_seconds, secrets, on_news)
        self._idle = threading.Condition()
        self._retired = False
        self._abandoned_until = 0.0
        self._left_out: set[str] = set()
        self._client = _Client(
            lambda: self.wire.streams(self._transport()),
            startup_timeout=_NEVER.days * 86_400,
            application_name="collmbo",
            application_version=version("collmbo"),
            elicitation_callback=self._elicit,
            tasks_config=TasksConfig(poll_timeout=_NEVER, request_timeout=_NEVER),
        )

    def open(self) -> None:
        try:
            self._client.start()
        except Exception:
            greeting = self.wire.greeting
            told = greeting.fault or (greeting.reply is not None and not isinstance(greeting.reply, dict))
            reason = trouble(greeting, self._secrets) if told else phrase("its greeting is not valid MCP")
            raise ServerFault(self.wire.fault or reason) from None

    def close_when_idle(self) -> None:
        """Calls in flight have connections of their own, and may yet be answered."""
        with self._idle:
            self._idle.wait_for(lambda: not self.wire.active)
            self._retired = True
        # Strands raises here whatever ended the session earlier.
        with suppress(RuntimeError):
            self._client.stop(None, None, None)

    def call(self, tool: str, arguments: Json, caller: Caller, *, is_write: bool) -> RequestRecord:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            fraction = min(1.0, max(0.0, progress / total)) if total and total > 0 else None
            caller.progress(self._secrets.mask(message or ""), fraction)

        exchange = RequestRecord(self._config.timeout, caller, is_write)
        # Strands polls this signal, so only a call that may become a task gets it.
        signal = exchange.stopped if self.wire.offers("extensions", _TASKS) else None
        self._perform(
            exchange,
            lambda: self._client.call_tool_sync(
                "", tool, arguments, progress_callback=progress, cancel_signal=signal
            ),
        )
        return exchange

    def read(self, uri: str, caller: Caller) -> RequestRecord:
        exchange = RequestRecord(self._config.timeout, caller)
        self._perform(exchange, lambda: self._client.read_resource_sync(_Verbatim(uri)))  # type: ignore[arg-type]
        return exchange

    def expand(self, prompt: str, arguments: Json) -> RequestRecord:
        exchange = RequestRecord(min(self._config.timeout, LIST_SECONDS))
        self._perform(exchange, lambda: self._client.get_prompt_sync(prompt, arguments))
        return exchange

    def resources(self) -> Iterator[Json]:
        return self._list("resources", self._client.list_resources_sync)

    def templates(self) -> Iterator[Json]:
        return self._list("resourceTemplates", self._client.list_resource_templates_sync)

    def offerings(self) -> ServerListing:
        server = self._config.server
        # Some servers have tools without saying so; one that offers only other things is not asked.
        toolless = not self.wire.offers("tools") and any(map(self.wire.offers, ("prompts", "resources")))
        tools = [] if toolless else list(self._list("tools", self._client.list_tools_sync))
        prompts: list[Json] = []
        try:
            if self.wire.offers("prompts"):
                prompts = list(self._list("prompts", self._client.list_prompts_sync))
        except ServerFault as fault:
            log.debug("%s: no prompts: %s.", server.name, fault)
        return ServerListing(
            tuple(listed_tool(tool, self._secrets) for tool in tools),
            tuple(server_prompt(server, prompt) for prompt in prompts if words(prompt, "name")),
            self._secrets.mask(self._client.server_instructions or ""),
            self.wire.offers("resources") and (_any(self.resources()) or _any(self.templates())),
        )

    def _list(self, key: str, request: Callable[[str | None], Any]) -> Iterator[Json]:
        started = time.monotonic()

        def fetch(cursor: str | None) -> Json:
            exchange = RequestRecord(LIST_SECONDS, started=started)
            parsed = self._perform(exchange, lambda: request(cursor))
            if not isinstance(page := exchange.reply, dict):
                raise ServerFault(trouble(exchange, self._secrets))
            if key != "tools":
                return page
            if parsed is None:
                raise ServerFault(phrase("its list of tools is not valid MCP"))
            allowed = {tool.mcp_tool.name for tool in parsed}
            return page | {key: [tool for tool in entries(page, key) if self._usable(tool, allowed)]}

        return paged(key, fetch)

    def _usable(self, tool: Json, allowed: set[str]) -> bool:
        """`allowed` is what the SDK kept. Says once why a tool is left out."""
        name = words(tool, "name")
        why = why_unusable(tool, allowed)
        if why and name not in self._left_out and len(self._left_out) < _LOGGED_TOOLS:
            self._left_out.add(name)
            log.warning(
                "MCP server %s: the tool %r is left out: %s.", self._config.server.name, name[:80], why
            )
        return not why

    def _perform(self, exchange: RequestRecord, request: Callable[[], Any]) -> Any:
        with self._idle:
            if self._retired:
                return None
            self.wire.active.add(exchange)
        token = CURRENT.set(exchange)
        try:
            return request()
        except Exception:
            # The exchange has the facts. The exception may quote a secret URL.
            return None
        finally:
            CURRENT.reset(token)
            if exchange.caller and exchange.fault and exchange.deliveries > 0:
                self._abandoned_until = time.monotonic() + _ABANDONED_SECONDS
            if exchange.reply is None:
                exchange.fault = exchange.fault or self.wire.fault
            with self._idle:
                self.wire.forget(exchange)
                self._idle.notify_all()

    def _transport(self) -> AbstractAsyncContextManager[Transport]:
        endpoint = self._config.endpoint
        if isinstance(endpoint, Stdio):
            return stdio_transport(self._config.server.name, endpoint, self._secrets)
        client = RecordingClient(
            endpoint.headers, self._config.timeout + 3600, self._on_news, self._auth, self._retry_after
        )
        return (sse_transport if self._sse else streamable_transport)(endpoint.url, client)

    async def _elicit(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        exchange = CURRENT.get() or self._only_call()
        if exchange is None or exchange.caller is None or exchange not in self.wire.active:
            return ElicitResult(action="cancel")
        question = question_from(
            params.model_dump(by_alias=True, mode="json", exclude_none=True), self._secrets
        )
        return await put(question, exchange, exchange.caller) if question else ElicitResult(action="decline")

    def _only_call(self) -> RequestRecord | None:
        """Before 2026-07-28, a question over stdio or SSE does not say which call it belongs to."""
        calls = [exchange for exchange in tuple(self.wire.active) if not exchange.method.endswith("/list")]
        if len(calls) == 1 and time.monotonic() > self._abandoned_until:
            return calls[0]
        for exchange in calls:
            exchange.unasked = True
        return None


def _any(listing: Iterator[Json]) -> bool:
    # Servers built on the SDK claim resources whether or not they have any.
    with suppress(ServerFault):
        return next(listing, None) is not None
    return False


class _Verbatim:
    """A URI that reaches the server as it was listed. Strands would normalise a `str`."""

    def __init__(self, uri: str) -> None:
        self._uri = uri

    def __str__(self) -> str:
        return self._uri
