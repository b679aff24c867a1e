"""`collmbo tools`."""

from rich.console import Console

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.terminal.listing import ServerReport, print_servers

_STATES = {"personal": "personal. Each person gets its tools once they have connected their own account."}


def list_tools(app: App) -> None:
    reports = [
        ServerReport(
            status.server.name,
            f"{status.state}: {status.reason}" if status.reason else _STATES.get(status.state, status.state),
            status.tools,
        )
        for status in app.toolbox.statuses(CONNECT_SECONDS)
    ]
    print_servers(Console(), reports)
