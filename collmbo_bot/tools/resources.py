"""The built-in tools through which the model lists and reads servers' resources."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from collmbo_bot.core.tools import BUILT_IN, Caller, Json, LocalTool, Outcome, Result, Tool, ToolSpec
from collmbo_bot.tools.channel import ServerFault
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.connection import Connection
from collmbo_bot.tools.requests import request
from collmbo_bot.tools.results import described_link, resource_result

_URI = {"type": "string", "description": "A listed or linked URI, or a template with its {parts} filled in."}

# Runs something on the caller's own connection.
Reach = Callable[[Caller, Callable[[Connection], Result]], Result]


def resource_tools(connections: Sequence[Connection]) -> list[LocalTool]:
    """None unless some server has resources."""
    by_name = {c.config.server.name: c for c in connections if c.condition.offerings.has_resources}
    if not by_name:
        return []

    def list_resources(arguments: Json, caller: Caller) -> Result:
        chosen = [arguments["server"]] if "server" in arguments else list(by_name)
        text = "\n\n".join("\n".join(_listing(name, by_name[name], caller)) for name in chosen)
        return Result(Outcome.OK, text)

    def read_resource(arguments: Json, caller: Caller) -> Result:
        return _read(by_name[arguments["server"]], arguments["uri"], caller)

    server = {"type": "string", "enum": list(by_name)}
    return [
        _tool(
            list_resources,
            "List the resources (documents, data) and URI templates of MCP servers.",
            {"server": server},
            [],
        ),
        _tool(
            read_resource,
            "Read one resource of an MCP server.",
            {"server": server, "uri": _URI},
            ["server", "uri"],
        ),
    ]


def own_resource_tools(config: ServerConfig, reach: Reach, *, private: bool) -> list[LocalTool]:
    """A personal server's belong to it, so that its privacy and the policy's rules for it cover them."""
    name = config.server.name

    def list_resources(arguments: Json, caller: Caller) -> Result:
        return reach(caller, lambda own: Result(Outcome.OK, "\n".join(_listing(name, own, caller))))

    def read_resource(arguments: Json, caller: Caller) -> Result:
        return reach(caller, lambda own: _read(own, arguments["uri"], caller))

    def owned(local: LocalTool) -> LocalTool:
        spec = replace(local.tool.spec, name=f"{local.tool.name}_{config.index}")
        tool = replace(
            local.tool, server=config.server, name=f"collmbo/{local.tool.name}", spec=spec, private=private
        )
        return replace(local, tool=tool)

    return [
        owned(_tool(list_resources, f'List the resources and URI templates of the server "{name}".', {}, [])),
        owned(_tool(read_resource, f'Read one resource of the server "{name}".', {"uri": _URI}, ["uri"])),
    ]


def _read(connection: Connection, uri: str, caller: Caller) -> Result:
    return request(connection, lambda link: link.read(uri, caller), resource_result, caller)


def _tool(
    run: Callable[[Json, Caller], Result],
    description: str,
    properties: Mapping[str, Json],
    required: list[str],
) -> LocalTool:
    schema = {"type": "object", "properties": properties, "required": required}
    return LocalTool(
        Tool(BUILT_IN, run.__name__, ToolSpec(run.__name__, description, schema), read_only=True), run
    )


def _listing(name: str, connection: Connection, caller: Caller) -> list[str]:
    lines = []
    for title in ("Resources", "Templates"):
        lines.append(f"{title} of {name}:")
        try:
            link = connection.link(caller.given_up)
            for entry in link.resources() if title == "Resources" else link.templates():
                lines.append(f"- {described_link(entry)}")
        except ServerFault as fault:
            lines.append(f"(The list is incomplete: {fault}.)")
    return lines
