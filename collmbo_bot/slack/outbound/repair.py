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


def repair(wire: ReplyClient, fence: Fence) -> None:
    """Wait until the turn is at rest, and make each message that was written late what it should be."""
    late = {ts: method for ts, (method, at) in wire.writes.items() if at > fence.confirmed_at}
    restored: Json = {}
    # A later leg may change a card meanwhile. Go on until what shows is what is stored.
    while late and (finished := fence.await_successor()) is not None:
        stale = {ts: finished.get(ts) for ts in late if restored.get(ts, ()) != finished.get(ts)}
        if not stale:
            return
        for ts, body in stale.items():
            where = {"channel": wire.to.channel, "ts": ts}
            try:
                if body and late[ts] == "chat.delete":
                    _post_again(wire, body)
                elif body:
                    _rewrite(wire, where, body)
                elif ts not in finished:
                    _remove(wire.client, where)
            except SlackClientError as error:
                log.error("Could not repair message %s, which was written late: %s", ts, cause(error))
        restored |= stale


def _rewrite(wire: ReplyClient, where: Json, body: Json) -> None:
    try:
        wire.client.api_call("chat.update", json=where | body)
    except SlackApiError as error:
        if cause(error) == "message_not_found":
            return
        _post_again(wire, body)
        _remove(wire.client, where)


def _post_again(wire: ReplyClient, body: Json) -> None:
    place = {"channel": wire.to.channel, "thread_ts": wire.to.thread_ts}
    wire.client.api_call(
        "chat.postMessage", json=place | body | {"unfurl_links": False, "unfurl_media": False}
    )


def _remove(client: SlackClient, where: Json) -> None:
    with suppress(SlackApiError):
        client.api_call("chat.stopStream", json=where)
    try:
        client.api_call("chat.delete", json=where)
    except SlackApiError as error:
        if cause(error) != "message_not_found":
            raise
