"""Runs the tools through which the model lists and reads a server's resources."""

from collmbo_bot.core.toolbox import Caller, Tool
from collmbo_bot.core.tools import LIST_RESOURCES, Json, Outcome, Result
from collmbo_bot.tools.client.connection import ServerConnection
from collmbo_bot.tools.client.requests import request
from collmbo_bot.tools.client.transport import ServerFault
from collmbo_bot.tools.results import described_link, resource_result


def run_resource_tool(tool: Tool, arguments: Json, caller: Caller, connection: ServerConnection) -> Result:
    if tool.name == LIST_RESOURCES:
        return _listing(connection, caller)
    return request(
        connection, lambda session: session.read(arguments["uri"], caller), resource_result, caller
    )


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
