"""The tools through which the model lists and reads a server's resources."""

from collections.abc import Callable

from collmbo_bot.core.toolbox import Caller, LocalTool, Tool
from collmbo_bot.core.tools import LIST_RESOURCES, READ_RESOURCE, Json, Outcome, Result, ToolSpec
from collmbo_bot.tools.client.connection import ServerConnection
from collmbo_bot.tools.client.requests import request
from collmbo_bot.tools.client.transport import ServerFault
from collmbo_bot.tools.config import ServerConfig
from collmbo_bot.tools.results import described_link, resource_result

_URI = {"type": "string", "description": "A listed or linked URI, or a template with its {parts} filled in."}

# Runs something on the connection that serves the caller.
Reach = Callable[[Caller, Callable[[ServerConnection], Result]], Result]


def resource_tools(config: ServerConfig, reach: Reach, *, private: bool) -> list[LocalTool]:
    """They belong to the server, so that its privacy, its rules and the check of destinations cover them."""
    server = config.server

    def list_resources(arguments: Json, caller: Caller) -> Result:
        return reach(caller, lambda connection: _listing(connection, caller))

    def read_resource(arguments: Json, caller: Caller) -> Result:
        return reach(caller, lambda connection: _read(connection, arguments["uri"], caller))

    def tool(
        name: str, run: Callable[[Json, Caller], Result], description: str, properties: Json
    ) -> LocalTool:
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        spec = ToolSpec(f"{run.__name__}_{config.index}", description, schema)
        return LocalTool(
            Tool(server, name, spec, read_only=True, private=private, internal=config.internal), run
        )

    return [
        tool(
            LIST_RESOURCES,
            list_resources,
            f'List the resources and URI templates of the server "{server.name}".',
            {},
        ),
        tool(
            READ_RESOURCE, read_resource, f'Read one resource of the server "{server.name}".', {"uri": _URI}
        ),
    ]


def _read(connection: ServerConnection, uri: str, caller: Caller) -> Result:
    return request(connection, lambda session: session.read(uri, caller), resource_result, caller)


def _listing(connection: ServerConnection, caller: Caller) -> Result:
    lines, failures = [], 0
    for title in ("Resources", "Templates"):
        lines.append(f"{title} of {connection.config.server.name}:")
        try:
            session = connection.session(caller.given_up)
            for entry in session.resources() if title == "Resources" else session.templates():
                lines.append(f"- {described_link(entry)}")
        except ServerFault as fault:
            lines.append(f"(The list is incomplete: {fault}.)")
            failures += 1
    # Many servers have only one of the two lists, and refuse the other.
    return Result(Outcome.FAILED if failures == 2 else Outcome.OK, "\n".join(lines))
