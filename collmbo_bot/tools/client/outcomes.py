"""Decides from the record of a request whether the call ran, failed, never left, or is in doubt."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, REQUEST_TIMEOUT, ErrorData

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.locales.phrases import edited, joined, phrase
from collmbo_bot.tools.client.http_client import LOST
from collmbo_bot.tools.client.listing import first_text
from collmbo_bot.tools.client.request_record import RequestRecord
from collmbo_bot.tools.result_secrets import without_secrets

# How the SDKs, ours or a proxy's, report that they lost their connection to the server that has the tool.
_CONNECTION_ERROR = re.compile(r"SSE stream|connection closed|timed out", re.IGNORECASE)
_SDK_WORDS = ("", "Server returned an error response", "Not Found", "Session terminated")
_QUESTION_DROPPED = (
    "\n\n[The server asked a question, but other calls were running on it, so it could not be told whose the"
    " question was. It was cancelled."
    " Make this call again on its own, a minute after any that was cut off.]"
)
_LONGEST_ERROR = 20_000


def unsent(server: str, reason: str, *, transient: bool) -> Result:
    text = phrase("The call was not sent to {server}: {clause}.", server=server, clause=reason)
    return Result(Outcome.UNSENT, text, transient=transient)


def outcome(record: RequestRecord, server: str, read: Callable[[Json], Result], secrets: Secrets) -> Result:
    result = without_secrets(_classify(record, server, read, secrets), secrets)
    return (
        replace(result, text=joined("", [result.text, _QUESTION_DROPPED]))
        if record.question_dropped
        else result
    )


def failure_reason(record: RequestRecord, secrets: Secrets) -> str:
    """Say why a request has no result."""
    error = record.reply
    if not isinstance(error, ErrorData) or _is_connection_error(error):
        return record.fault or LOST
    if error.code == PARSE_ERROR:
        return record.fault or phrase("its reply is not valid MCP")
    if record.fault and (error.message in _SDK_WORDS or (record.status or 0) < 400):
        return record.fault
    detail = f" {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
    said = secrets.scrub(secrets.mask(error.message + detail)[:_LONGEST_ERROR])
    if record.fault:
        return phrase("{clause}. It says: {said}", clause=record.fault, said=said)
    return phrase("it reported an error: {said}", said=said)


def _classify(record: RequestRecord, server: str, read: Callable[[Json], Result], secrets: Secrets) -> Result:
    match record.reply:
        case {"taskId": _, "status": "completed", "result": dict(reply)}:
            return read(reply)
        case {"taskId": _, "status": "failed", "error": dict(error)}:
            said = first_text(error, "message")
            return Result(Outcome.FAILED, secrets.scrub(f"The task on {server} failed: {said}"))
        case {"taskId": _, "status": _} | {"resultType": "input_required"}:
            return _unknown(server, record.fault or phrase("it did not finish the call"), transient=False)
        case dict(reply):
            result = read(reply)
            # mcp-proxy's words for a child that died during the call.
            died = result.outcome is Outcome.FAILED and result.text == "Connection closed"
            return _unknown(server, LOST, transient=True) if died else result
    reason = edited(failure_reason(record, secrets), lambda text: text.rstrip("."))
    if record.deliveries <= 0:
        return replace(unsent(server, reason, transient=record.transient), sign_in=record.sign_in)
    if _is_server_error(record):
        text = phrase("The call to {server} failed: {clause}.", server=server, clause=reason)
        return Result(Outcome.FAILED, text)
    return _unknown(server, reason, transient=record.transient)


def _is_server_error(record: RequestRecord) -> bool:
    error = record.reply
    # Once a call has become a task, an error is about our look at it, and the task may be running still.
    if (
        not isinstance(error, ErrorData)
        or record.polled
        or error.code == PARSE_ERROR
        or _is_connection_error(error)
    ):
        return False
    # 2026-07-28 sends errors such as invalid parameters with HTTP 400.
    return not record.fault or (record.status == 400 and error.message not in _SDK_WORDS)


def _is_connection_error(error: ErrorData) -> bool:
    return error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT, 408) and bool(
        _CONNECTION_ERROR.search(error.message)
    )


def _unknown(server: str, reason: str, *, transient: bool) -> Result:
    text = phrase("No result came from {server}: {clause}.", server=server, clause=reason)
    return Result(Outcome.UNKNOWN, text, transient=transient)
