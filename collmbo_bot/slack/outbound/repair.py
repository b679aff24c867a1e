"""Undoes the writes that may have reached Slack after their turn had passed to another claim.

Slack has no conditional write, so a process that is paused just after checking its lease can still write
late. The claim that takes over stores its finished messages, and the late writer puts them back.
"""

import logging
from contextlib import suppress

from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Fence
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import cause
from collmbo_bot.slack.outbound.reply_client import ReplyClient

log = logging.getLogger(__name__)


def repair(client: ReplyClient, fence: Fence) -> None:
    """Wait until the turn is at rest, and make each message that was written late what it should be."""
    late = {ts: method for ts, (method, at) in client.writes.items() if at > fence.confirmed_at}
    restored: Json = {}
    # A later leg may change a card meanwhile. Go on until what shows is what is stored.
    while late and (finished := fence.await_successor()) is not None:
        stale = {ts: finished.get(ts) for ts in late if restored.get(ts, ()) != finished.get(ts)}
        if not stale:
            return
        for ts, body in stale.items():
            where = {"channel": client.to.channel, "ts": ts}
            try:
                if body and late[ts] == "chat.delete":
                    _post_again(client, body)
                elif body:
                    _rewrite(client, where, body)
                elif ts not in finished:
                    _remove(client.web, where)
            except SlackClientError as error:
                log.error("Could not repair message %s, which was written late: %s", ts, cause(error))
        restored |= stale


def _rewrite(client: ReplyClient, where: Json, body: Json) -> None:
    try:
        client.web.api_call("chat.update", json=where | body)
    except SlackApiError as error:
        if cause(error) == "message_not_found":
            return
        _post_again(client, body)
        _remove(client.web, where)


def _post_again(client: ReplyClient, body: Json) -> None:
    place = {"channel": client.to.channel, "thread_ts": client.to.thread_ts}
    client.web.api_call(
        "chat.postMessage", json=place | body | {"unfurl_links": False, "unfurl_media": False}
    )


def _remove(web: SlackClient, where: Json) -> None:
    with suppress(SlackApiError):
        web.api_call("chat.stopStream", json=where)
    try:
        web.api_call("chat.delete", json=where)
    except SlackApiError as error:
        if cause(error) != "message_not_found":
            raise
