"""Takes one request to a server, and says what became of it."""

from collections.abc import Callable

from mcp.types import URL_ELICITATION_REQUIRED, ErrorData

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.tools.client.connection import ServerConnection
from collmbo_bot.tools.client.elicitation import question_from
from collmbo_bot.tools.client.listing import entries
from collmbo_bot.tools.client.outcomes import outcome, unsent
from collmbo_bot.tools.client.request_record import RequestRecord
from collmbo_bot.tools.client.session import Session
from collmbo_bot.tools.client.transport import ServerFault


def request(
    connection: ServerConnection,
    perform: Callable[[Session], RequestRecord],
    read: Callable[[Json], Result],
    caller: Caller | None = None,
) -> Result:
    name, secrets = connection.config.server.name, connection.secrets
    for _ in range(2):
        if caller and caller.given_up.is_set():
            return unsent(name, phrase("the call was given up"), transient=False)
        try:
            session = connection.session(caller.given_up if caller else None)
        except ServerFault as fault:
            return unsent(name, str(fault), transient=True)
        record = perform(session)
        if record.expired:
            connection.drop(session)
        # Only what provably never arrived, because its session was over, goes to the next session.
        if record.deliveries > 0 or not (record.expired or session.streams.fault or not record.method):
            break
    result = outcome(record, name, read, secrets)
    match record.reply:
        case dict(reply):
            # The SDK holds on to a session's last message, however large, until the next one comes.
            reply.clear()
        case ErrorData(code=code, data=dict(data)) if code == URL_ELICITATION_REQUIRED and caller:
            return _after_visits(data, caller, secrets) or result
    return result


def _after_visits(data: Json, caller: Caller, secrets: Secrets) -> Result | None:
    """Ask the person to open the pages that a server of 2025-11-25 requires before it takes the call."""
    visits = [question_from(params | {"mode": "url"}, secrets) for params in entries(data, "elicitations")]
    if not visits or None in visits:
        return None
    done = all(visit and caller.ask(visit).action == "accept" for visit in visits)
    then = "They agreed to, so make the call again." if done else "They chose not to."
    return Result(Outcome.FAILED, f"The server needs the person to visit a page first. {then}")
