"""Reads from Slack that a person is waiting on. They give up early rather than sit out a quota."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackClient, SlackUnavailable

ATTEMPTS = 2
PATIENCE = 2.0
PAGE = 999


def look_up(client: SlackClient, method: str, **arguments: Any) -> Json:
    """Raises SlackApiError if Slack refuses, and SlackUnavailable if a later try may go better."""
    try:
        return cast(Json, client.call(method, arguments, ATTEMPTS, PATIENCE, as_json=False).data)
    except SlackApiError as error:
        if cause(error) == "ratelimited":
            raise SlackUnavailable("ratelimited", maybe_done=False) from None
        raise


def pages(client: SlackClient, method: str, **arguments: Any) -> Iterator[Json]:
    cursor = None
    while True:
        yield (page := look_up(client, method, cursor=cursor, **arguments))
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return


def all_messages(client: SlackClient, method: str, **arguments: Any) -> list[Json]:
    """Every page, oldest first."""
    # A thread's first message leads each of its pages.
    every = pages(client, method, limit=PAGE, **arguments)
    found = {message["ts"]: message for page in every for message in page.get("messages", ())}
    return [found[ts] for ts in sorted(found, key=float)]


def is_in(client: SlackClient, user: str, channel: str) -> bool:
    found = pages(client, "conversations.members", channel=channel, limit=PAGE)
    return any(user in page["members"] for page in found)


def members(client: SlackClient, channel: str) -> set[str]:
    found = pages(client, "conversations.members", channel=channel, limit=PAGE)
    return {user for page in found for user in page["members"]}


def all_users(client: SlackClient) -> Iterator[Json]:
    return (user for page in pages(client, "users.list", limit=PAGE) for user in page["members"])


def channel_info(client: SlackClient, channel: str) -> Json:
    return dict(look_up(client, "conversations.info", channel=channel)["channel"])


def direct_channel(client: SlackClient, user: str) -> str:
    """The id of the bot's DM with this person."""
    return str(look_up(client, "conversations.open", users=user)["channel"]["id"])


def cause(error: SlackClientError) -> str:
    return str(error.response["error"] if isinstance(error, SlackApiError) else error)


@contextmanager
def refusing_on_errors() -> Iterator[None]:
    """Turn Slack's errors into NotAllowed, for someone whose request needed the look-up that failed."""
    try:
        yield
    except SlackClientError as error:
        if isinstance(error, SlackApiError) and (needed := error.response.get("needed")):
            raise NotAllowed(missing_scope(needed)) from None
        if cause(error) == "not_in_channel":
            raise NotAllowed(phrase("I am not in that channel. Invite me to it first.")) from None
        raise NotAllowed(phrase("Slack would not tell me ({cause}).", cause=cause(error))) from None


def missing_scope(scope: str) -> str:
    return phrase(
        "For that, my Slack app may need the scope {scope}. An admin can add it and reinstall the app.",
        scope=scope,
    )
