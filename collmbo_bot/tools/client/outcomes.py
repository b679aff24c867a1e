"""Decides from the record of an exchange whether the call ran, failed, never left, or is in doubt."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, REQUEST_TIMEOUT, ErrorData

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.locales.phrases import edited, joined, phrase
from collmbo_bot.tools.client.http_client import LOST
from collmbo_bot.tools.client.listing import words
from collmbo_bot.tools.client.request_record import RequestRecord
from collmbo_bot.tools.result_secrets import without_secrets

# How the SDKs, ours or a proxy's, report that they lost touch with the server that has the tool.
_LOST_TOUCH = re.compile(r"SSE stream|connection closed|timed out", re.IGNORECASE)
_SDK_WORDS = ("", "Server returned an error response", "Not Found", "Session terminated")
_UNASKED = (
    "\n\n[The server asked a question, but other calls were running on it, so it could not be told whose the"
    " question was. It was cancelled."
    " Make this call again on its own, a minute after any that was cut off.]"
)
_LONGEST_ERROR = 20_000


def unsent(server: str, reason: str, *, transient: bool) -> Result:
    return Result(
        Outcome.UNSENT,
        phrase("The call was not sent to {server}: {clause}.", server=server, clause=reason),
        transient=transient,
    )


def outcome(exchange: RequestRecord, server: str, read: Callable[[Json], Result], secrets: Secrets) -> Result:
    result = without_secrets(_judged(exchange, server, read, secrets), secrets)
    return replace(result, text=joined("", [result.text, _UNASKED])) if exchange.unasked else result


def trouble(exchange: RequestRecord, secrets: Secrets) -> str:
    """Why an exchange has no result."""
    error = exchange.reply if isinstance(exchange.reply, ErrorData) else None
    if error is None:
        return exchange.fault or LOST
    if error.code == PARSE_ERROR:
        return exchange.fault or phrase("its reply is not valid MCP")
    if _lost_touch(error):
        return exchange.fault or LOST
    if exchange.fault and (error.message in _SDK_WORDS or (exchange.status or 0) < 400):
        return exchange.fault
    detail = f" {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
    said = secrets.scrub(secrets.mask(error.message + detail)[:_LONGEST_ERROR])
    if exchange.fault:
        return phrase("{clause}. It says: {said}", clause=exchange.fault, said=said)
    return phrase("it reported an error: {said}", said=said)


def _judged(exchange: RequestRecord, server: str, read: Callable[[Json], Result], secrets: Secrets) -> Result:
    match exchange.reply:
        case {"taskId": _, "status": "completed", "result": dict(reply)}:
            return read(reply)
        case {"taskId": _, "status": "failed", "error": dict(error)}:
            return Result(
                Outcome.FAILED, secrets.scrub(f"The task on {server} failed: {words(error, 'message')}")
            )
        case {"taskId": _, "status": _} | {"resultType": "input_required"}:
            return _unknown(server, exchange.fault or phrase("it did not finish the call"), transient=False)
        case dict(reply):
            result = read(reply)
            # mcp-proxy's words for a child that died during the call.
            died = result.outcome is Outcome.FAILED and result.text == "Connection closed"
            return _unknown(server, LOST, transient=True) if died else result
    reason = edited(trouble(exchange, secrets), lambda text: text.rstrip("."))
    if exchange.deliveries <= 0:
        return replace(unsent(server, reason, transient=exchange.transient), sign_in=exchange.sign_in)
    if _server_said_no(exchange):
        return Result(
            Outcome.FAILED,
            phrase("The call to {server} failed: {clause}.", server=server, clause=reason),
        )
    return _unknown(server, reason, transient=exchange.transient)


def _server_said_no(exchange: RequestRecord) -> bool:
    error = exchange.reply
    # Once a call has become a task, an error is about our look at it, and the task may be running still.
    if not isinstance(error, ErrorData) or exchange.polled or error.code == PARSE_ERROR or _lost_touch(error):
        return False
    # 2026-07-28 sends errors such as invalid parameters with HTTP 400.
    return not exchange.fault or (exchange.status == 400 and error.message not in _SDK_WORDS)


def _lost_touch(error: ErrorData) -> bool:
    return error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT, 408) and bool(_LOST_TOUCH.search(error.message))


def _unknown(server: str, reason: str, *, transient: bool) -> Result:
    return Result(
        Outcome.UNKNOWN,
        phrase("No result came from {server}: {clause}.", server=server, clause=reason),
        transient=transient,
    )
