"""Reads from Slack that a person is waiting on. They give up early rather than sit out a quota."""

import time
from typing import Any

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackClient, SlackUnavailable

ATTEMPTS = 2
PATIENCE = 2.0
PAGE = 999


def look_up(client: SlackClient, method: str, **arguments: Any) -> Json:
    """Raises SlackApiError if Slack refuses, and SlackUnavailable if a later try may go better."""
    failure = SlackUnavailable("ratelimited", maybe_done=False)
    for _ in range(ATTEMPTS):
        if (pause := client.quotas.paused_for(method, arguments.get("channel", ""))) > PATIENCE:
            break
        time.sleep(pause)
        try:
            found = client.call_once(method, arguments, as_json=False).data
        except SlackUnavailable as error:
            failure = error
        except SlackApiError as error:
            if cause(error) != "ratelimited":
                raise
        else:
            assert isinstance(found, dict)
            return found
    raise failure


def all_messages(client: SlackClient, method: str, **arguments: Any) -> list[Json]:
    """Every page, oldest first."""
    # A thread's first message leads each of its pages.
    found: dict[str, Json] = {}
    cursor = None
    while True:
        page = look_up(client, method, limit=PAGE, cursor=cursor, **arguments)
        found.update((message["ts"], message) for message in page.get("messages", ()))
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return [found[ts] for ts in sorted(found, key=float)]


def cause(error: SlackClientError) -> str:
    return str(error.response["error"] if isinstance(error, SlackApiError) else error)
