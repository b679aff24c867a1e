"""Stand-ins for MCP servers: Streamable HTTP with JSON responses, at little cost in CPU."""

import asyncio
import itertools
import time
from functools import partial

from aiohttp import web

from tests.benchmarks.jobs import READ, WRITE, result_for

_VERBS = ["get", "list", "search", "count", "export", "compare", "summarise", "check", "trace", "rank"]
_THINGS = ["invoice", "ticket", "build", "alert", "contact", "shipment", "quote", "page", "meeting", "asset"]
_ROW = "\n2027-01-04,7203,トヨタ,2841.5,https://example.com/quotes/7203"
_AREAS = ["sales", "support", "billing", "staff", "stock", "legal"]


def _tool(name, description, read_only=True, **more):
    schema = {"type": "object", "properties": {"key": {"type": "string"}, **more}, "required": ["key"]}
    hints = {"readOnlyHint": read_only}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


USUAL_TOOLS = (
    _tool(READ, "Look up a record by its key."),
    _tool(WRITE, "Place the order with this key.", read_only=False),
    _tool("search_records", "Search the records."),
)


def generated_tools():
    """600 tools of about 900 characters each."""
    return [
        _tool(
            f"{verb}_{area}_{thing}",
            f"{verb.title()} {thing} records of the {area} team. Use it when someone asks about a {thing} in "
            f"{area}. Results come newest first, a page at a time; pass the cursor of one page to get the next. "
            f"An archived {thing} is left out unless its state is asked for.",
            state={
                "type": "string",
                "enum": ["open", "closed", "archived"],
                "description": "Only this state.",
            },
            since={"type": "string", "format": "date-time", "description": f"The oldest {thing} to include."},
            fields={"type": "array", "items": {"type": "string"}, "description": "The fields to return."},
            limit={"type": "integer", "minimum": 1, "maximum": 200, "description": "The size of a page."},
            cursor={"type": "string", "description": "From the previous page."},
        )
        for area, thing, verb in itertools.product(_AREAS, _THINGS, _VERBS)
    ]


class Servers:
    """`shelves` holds each server's tools."""

    def __init__(self, jobs, delays, shelves):
        self._jobs, self._delays, self._shelves = jobs, delays, shelves
        self.first_contact = None
        self.listed_at = {}
        # Sends an event's data to the feed's reader, once there is one. Any thread may call it.
        self.emit = None

    async def feed(self, http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        events = asyncio.Queue()
        self.emit = partial(asyncio.get_running_loop().call_soon_threadsafe, events.put_nowait)
        for id in itertools.count():
            await response.write(f"id: {id}\ndata: {await events.get()}\n\n".encode())

    async def serve(self, http):
        self.first_contact = self.first_contact or time.monotonic()
        request = await http.json()
        if "id" not in request:
            return web.Response(status=202)
        result = await self._result(int(http.match_info["number"]), request["method"], request.get("params"))
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        outcome = unknown if result is None else {"result": result}
        return web.json_response({"jsonrpc": "2.0", "id": request["id"], **outcome})

    async def _result(self, number, method, params):
        match method:
            case "initialize":
                await asyncio.sleep(self._delays.greeting)
                info = {"name": f"server{number}", "version": "1"}
                return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            case "tools/list":
                self.listed_at.setdefault(number, time.monotonic())
                return {"tools": self._shelves[number]}
            case "tools/call":
                key = params["arguments"]["key"]
                job = self._jobs[key.split(".")[0]]
                job.received.append(key)
                job.received_at = time.monotonic()
                await asyncio.sleep(3600 if job.hangs else self._delays.call)
                text = f"The record reads {result_for(key)}." + _ROW * (job.bulk // len(_ROW))
                return {"content": [{"type": "text", "text": job.result or text}]}
            case "ping":
                return {}
        return None
