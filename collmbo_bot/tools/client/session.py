"""One session with one server, through Strands' client. When it breaks, a new one is made."""

import logging
import threading
import time
from collections import UserString
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from mcp.types import ElicitRequestParams, ElicitResult, ErrorData
from strands.tools.mcp import MCPClient, TasksConfig

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.elicitation import ask_caller, question_from
from collmbo_bot.tools.client.limits import LIST_SECONDS, REMOTE_START_SECONDS, STDIO_START_SECONDS
from collmbo_bot.tools.client.listing import (
    ServerListing,
    entries,
    first_text,
    listed_tool,
    paged,
    server_prompt,
    why_unusable,
)
from collmbo_bot.tools.client.outcomes import failure_reason
from collmbo_bot.tools.client.recording_streams import RecordingStreams
from collmbo_bot.tools.client.request_record import CURRENT, RequestRecord
from collmbo_bot.tools.client.transport import ServerFault, Transport
from collmbo_bot.tools.config import ServerConfig, Stdio

log = logging.getLogger(__name__)

Connect = Callable[[], AbstractAsyncContextManager[Transport]]

_TASKS = "io.modelcontextprotocol/tasks"
# RecordingStreams keeps the time limits, so Strands' own must never come first.
_NEVER = timedelta(days=7)
# A server may ignore a cancellation, and go on to ask that call's question.
_ABANDONED_SECONDS = 60.0
_LOGGED_TOOLS = 100


class _RawResultClient(MCPClient):
    def map_mcp_content_to_tool_result_content(self, content: Any) -> None:
        """Convert nothing: results are read from their record. Strands drops some kinds, and raises on an SVG."""


class Session:
    def __init__(
        self, config: ServerConfig, secrets: Secrets, request_refresh: Callable[[], None], connect: Connect
    ) -> None:
        self._config, self._secrets = config, secrets
        start_seconds = STDIO_START_SECONDS if isinstance(config.endpoint, Stdio) else REMOTE_START_SECONDS
        self.streams = RecordingStreams(config.server.name, start_seconds, secrets, request_refresh)
        self._idle = threading.Condition()
        self._retired = False
        self._abandoned_until = 0.0
        self._left_out: set[str] = set()
        self._client = _RawResultClient(
            lambda: self.streams.open(connect()),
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
            handshake = self.streams.handshake
            reason = phrase("its greeting is not valid MCP")
            if handshake.fault or isinstance(handshake.reply, ErrorData):
                reason = failure_reason(handshake, self._secrets)
            raise ServerFault(self.streams.fault or reason) from None

    def close_when_idle(self) -> None:
        """Close once the calls in flight have ended. They have connections of their own, and may be answered."""
        with self._idle:
            self._idle.wait_for(lambda: not self.streams.active)
            self._retired = True
        # Strands raises here whatever ended the session earlier.
        with suppress(RuntimeError):
            self._client.stop(None, None, None)

    def call(self, tool: str, arguments: Json, caller: Caller, *, is_write: bool) -> RequestRecord:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            fraction = min(1.0, max(0.0, progress / total)) if total and total > 0 else None
            caller.progress(self._secrets.mask(message or ""), fraction)

        record = RequestRecord(self._config.timeout, caller, is_write)
        # Strands polls this signal, so only a call that may become a task gets it.
        signal = record.stopped if self.streams.offers("extensions", _TASKS) else None
        self._perform(
            record,
            lambda: self._client.call_tool_sync(
                "", tool, arguments, progress_callback=progress, cancel_signal=signal
            ),
        )
        return record

    def read(self, uri: str, caller: Caller) -> RequestRecord:
        record = RequestRecord(self._config.timeout, caller)
        # Strands would normalise a `str`, and the server must get the URI as it listed it.
        self._perform(record, lambda: self._client.read_resource_sync(UserString(uri)))  # type: ignore[arg-type]
        return record

    def expand(self, prompt: str, arguments: Json) -> RequestRecord:
        record = RequestRecord(min(self._config.timeout, LIST_SECONDS))
        self._perform(record, lambda: self._client.get_prompt_sync(prompt, arguments))
        return record

    def resources(self) -> Iterator[Json]:
        return self._list("resources", self._client.list_resources_sync)

    def templates(self) -> Iterator[Json]:
        return self._list("resourceTemplates", self._client.list_resource_templates_sync)

    def offerings(self) -> ServerListing:
        server, offers = self._config.server, self.streams.offers
        # Some servers have tools without saying so; one that offers only other things is not asked.
        toolless = not offers("tools") and (offers("prompts") or offers("resources"))
        tools = [] if toolless else list(self._list("tools", self._client.list_tools_sync))
        prompts: list[Json] = []
        try:
            if offers("prompts"):
                prompts = list(self._list("prompts", self._client.list_prompts_sync))
        except ServerFault as fault:
            log.debug("%s: no prompts: %s.", server.name, fault)
        return ServerListing(
            tuple(listed_tool(tool, self._secrets) for tool in tools),
            tuple(server_prompt(server, prompt) for prompt in prompts if first_text(prompt, "name")),
            self._secrets.mask(self._client.server_instructions or ""),
            offers("resources") and (_any(self.resources()) or _any(self.templates())),
        )

    def _list(self, key: str, request: Callable[[str | None], Any]) -> Iterator[Json]:
        started = time.monotonic()

        def fetch(cursor: str | None) -> Json:
            record = RequestRecord(LIST_SECONDS, started=started)
            parsed = self._perform(record, lambda: request(cursor))
            if not isinstance(page := record.reply, dict):
                raise ServerFault(failure_reason(record, self._secrets))
            if key != "tools":
                return page
            if parsed is None:
                raise ServerFault(phrase("its list of tools is not valid MCP"))
            allowed = {tool.mcp_tool.name for tool in parsed}
            return page | {key: [tool for tool in entries(page, key) if self._usable(tool, allowed)]}

        return paged(key, fetch)

    def _usable(self, tool: Json, allowed: set[str]) -> bool:
        """Say whether a tool can be offered, and log once why not. `allowed` is what the SDK kept."""
        name = first_text(tool, "name")
        why = why_unusable(tool, allowed)
        if why and name not in self._left_out and len(self._left_out) < _LOGGED_TOOLS:
            self._left_out.add(name)
            log.warning(
                "MCP server %s: the tool %r is left out: %s.", self._config.server.name, name[:80], why
            )
        return not why

    def _perform(self, record: RequestRecord, request: Callable[[], Any]) -> Any:
        with self._idle:
            if self._retired:
                return None
            self.streams.active.add(record)
        token = CURRENT.set(record)
        try:
            return request()
        except Exception:
            # The record has the facts. The exception may quote a secret URL.
            return None
        finally:
            CURRENT.reset(token)
            if record.caller and record.fault and record.deliveries > 0:
                self._abandoned_until = time.monotonic() + _ABANDONED_SECONDS
            if record.reply is None:
                record.fault = record.fault or self.streams.fault
            with self._idle:
                self.streams.forget(record)
                self._idle.notify_all()

    async def _elicit(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        record = CURRENT.get() or self._only_call()
        if record is None or record.caller is None or record not in self.streams.active:
            return ElicitResult(action="cancel")
        asked = params.model_dump(by_alias=True, mode="json", exclude_none=True)
        if question := question_from(asked, self._secrets):
            return await ask_caller(question, record, record.caller)
        return ElicitResult(action="decline")

    def _only_call(self) -> RequestRecord | None:
        """Return the one call that can have asked. Before 2026-07-28, a question over stdio or SSE does not say."""
        calls = [record for record in tuple(self.streams.active) if not record.method.endswith("/list")]
        if len(calls) == 1 and time.monotonic() > self._abandoned_until:
            return calls[0]
        for record in calls:
            record.question_dropped = True
        return None


def _any(listing: Iterator[Json]) -> bool:
    # Servers built on the SDK claim resources whether or not they have any.
    with suppress(ServerFault):
        return next(listing, None) is not None
    return False
