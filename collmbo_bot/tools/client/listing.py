"""What a server lists, read so that one bad entry never costs the others."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from collmbo_bot.core.questions import Field, Question
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import ServerPrompt
from collmbo_bot.core.tools import Json, Server, object_at
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.limits import MAX_LIST_ITEMS, MAX_LIST_PAGES, MAX_MESSAGE_BYTES, TOO_LARGE
from collmbo_bot.tools.client.transport import ServerFault
from collmbo_bot.tools.offer.catalogue import ListedTool


@dataclass(frozen=True)
class ServerListing:
    tools: tuple[ListedTool, ...] = ()
    prompts: tuple[ServerPrompt, ...] = ()
    instructions: str = ""
    has_resources: bool = False


def entries(page: Json, key: str) -> list[Json]:
    found = page.get(key)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def first_text(entry: Json, *keys: str) -> str:
    """Return the value of the first of these keys that holds text."""
    return next((entry[key] for key in keys if isinstance(entry.get(key), str) and entry[key]), "")


def paged(key: str, fetch: Callable[[str | None], Json]) -> Iterator[Json]:
    """Yield the entries of every page.

    An empty cursor is valid. But some servers mean the end by it, and refuse it or begin again.
    """
    cursor, count, size = None, 0, 0
    first: list[Json] = []
    for _ in range(MAX_LIST_PAGES):
        try:
            page = fetch(cursor)
        except ServerFault:
            if cursor == "":
                return
            raise
        found = entries(page, key)
        if cursor == "" and (not found or found[0] in first):
            return
        first = first or found
        yield from found[: MAX_LIST_ITEMS - count]
        count, size = count + len(found), size + len(json.dumps(found))
        if count > MAX_LIST_ITEMS:
            break
        if size > MAX_MESSAGE_BYTES:
            raise ServerFault(TOO_LARGE)
        before, cursor = cursor, page.get("nextCursor")
        if not isinstance(cursor, str) or before == cursor == "":
            return
    raise ServerFault(
        phrase(
            "its list of {key} passes the limit of {count} entries or {pages} pages",
            key=key,
            count=f"{MAX_LIST_ITEMS:,}",
            pages=MAX_LIST_PAGES,
        )
    )


def tolerable_tools(page: Json) -> Json:
    """Reduce a page to what the SDK needs, since it would reject all of it for one odd tool.

    Output schemas are left out, or it would also throw away the result of a call that has run.
    """

    def tolerable(tool: Json) -> Json:
        properties = object_at(object_at(tool, "inputSchema"), "properties")
        # It needs only the parameters that a server wants repeated as headers.
        mirrored = {name: schema for name, schema in properties.items() if "x-mcp-header" in str(schema)}
        return {"name": tool["name"], "inputSchema": {"type": "object", "properties": mirrored}}

    return page | {"tools": [tolerable(tool) for tool in entries(page, "tools") if first_text(tool, "name")]}


def listed_tool(tool: Json, secrets: Secrets) -> ListedTool:
    hints = object_at(tool, "annotations")
    return ListedTool(
        tool["name"],
        secrets.mask(first_text(tool, "description", "title")),
        object_at(tool, "inputSchema") or {"type": "object"},
        read_only_hint=_flag(hints.get("readOnlyHint")),
        destructive_hint=_flag(hints.get("destructiveHint")),
        hints=hints,
    )


def why_unusable(tool: Json, allowed: set[str]) -> str:
    if not (name := first_text(tool, "name")):
        return "it has no name"
    if name not in allowed:
        return "the protocol forbids its x-mcp-header annotations"
    if object_at(tool, "execution").get("taskSupport") == "required":
        return "it requires the experimental tasks of 2025-11-25, which the MCP SDK lacks"
    return ""


def server_prompt(server: Server, prompt: Json) -> ServerPrompt:
    fields = tuple(
        Field(
            argument["name"],
            first_text(argument, "title", "name"),
            description=first_text(argument, "description"),
            required=argument.get("required") is True,
        )
        for argument in entries(prompt, "arguments")
        if first_text(argument, "name")
    )
    return ServerPrompt(
        server, prompt["name"], Question(first_text(prompt, "description", "title", "name"), fields)
    )


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None
