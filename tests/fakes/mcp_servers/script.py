"""What a scripted server offers, whatever carries it."""

import contextvars
import json
import threading
from dataclasses import dataclass

import anyio
from mcp import types
from mcp.server.mcpserver import MCPServer
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged
from mcp.shared.exceptions import MCPError
from pydantic import TypeAdapter

MODERN = "2026-07-28"
LEGACY = "2025-11-25"

_context = contextvars.ContextVar("context")


@dataclass(frozen=True)
class Received:
    tool: str
    arguments: dict


class _NeedsInput(Exception):
    pass


class Script(MCPServer):
    """Tools are plain functions, each run in a thread. `resource` and `prompt` are the SDK's decorators."""

    def __init__(self, instructions=None, page_size=None):
        self._changes = InMemorySubscriptionBus()
        super().__init__(
            "scripted", instructions=instructions, subscriptions=self._changes, log_level="WARNING"
        )
        self.page_size = page_size
        self.calls = []
        self.called = threading.Event()
        self.cancelled = threading.Event()
        self._tools = {}
        self._sessions = []

    def tool(
        self, function=None, *, name=None, description=None, schema=None, read_only=None, destructive=None
    ):
        """The function returns text, a dict (structured content), content blocks or a CallToolResult."""

        def register(function):
            annotated = read_only is not None or destructive is not None
            hints = types.ToolAnnotations(read_only_hint=read_only, destructive_hint=destructive)
            spec = types.Tool(
                name=name or function.__name__,
                description=description or function.__doc__,
                input_schema=TypeAdapter(function).json_schema() if schema is None else schema,
                annotations=hints if annotated else None,
            )
            self._tools[spec.name] = spec, function
            return function

        return register(function) if function else register

    def remove_tool(self, name):
        del self._tools[name]

    def progress(self, done, total=None, message=None):
        """For use inside a tool."""
        anyio.from_thread.run(_context.get().report_progress, done, total, message)

    def ask(self, message, schema=None, *, url=None):
        """For use inside a tool; gives an ElicitResult. At 2026-07-28 the tool is run again."""
        context = _context.get()
        if context.request_context.protocol_version != MODERN:
            if url:
                return anyio.from_thread.run(
                    context.session.elicit_url, message, url, "visit", context.request_id
                )
            return anyio.from_thread.run(context.session.elicit_form, message, schema, context.request_id)
        if message in (context.input_responses or {}):
            return context.input_responses[message]
        if url:
            raise _NeedsInput(types.ElicitRequestURLParams(message=message, url=url))
        raise _NeedsInput(types.ElicitRequestFormParams(message=message, requested_schema=schema))

    async def announce(self):
        await self._changes.publish(ToolsListChanged())
        for session in self._sessions[-1:]:
            await session.send_tool_list_changed()

    async def list_tools(self):
        return [spec for spec, _ in self._tools.values()]

    async def _handle_list_tools(self, ctx, params):
        if ctx.protocol_version != MODERN:
            self._sessions.append(ctx.session)
        tools = await self.list_tools()
        start = int(params.cursor) if params and params.cursor else 0
        end = start + (self.page_size or len(tools))
        return types.ListToolsResult(
            tools=tools[start:end], next_cursor=str(end) if end < len(tools) else None
        )

    async def call_tool(self, name, arguments, context=None):
        self.calls.append(Received(name, arguments))
        self.called.set()
        _context.set(context)
        try:
            value = await anyio.to_thread.run_sync(
                lambda: self._tools[name][1](**arguments),
                abandon_on_cancel=True,
                limiter=anyio.CapacityLimiter(1),
            )
        except anyio.get_cancelled_exc_class():
            self.cancelled.set()
            raise
        except _NeedsInput as needed:
            params = needed.args[0]
            return types.InputRequiredResult(
                input_requests={params.message: types.ElicitRequest(params=params)}
            )
        except MCPError:
            raise
        except Exception as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return _result(value)


def _result(value):
    if isinstance(value, types.CallToolResult):
        return value
    if isinstance(value, dict):
        text = types.TextContent(text=json.dumps(value, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=value)
    blocks = value if isinstance(value, list) else [] if value is None else [str(value)]
    return types.CallToolResult(
        content=[types.TextContent(text=b) if isinstance(b, str) else b for b in blocks]
    )
