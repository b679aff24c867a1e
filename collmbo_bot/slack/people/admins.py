"""Sends a direct message to each admin of the bot."""

import logging
from collections.abc import Collection

from slack_sdk.errors import SlackClientError

from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import PAGE, cause, direct_channel, pages
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender

log = logging.getLogger(__name__)


def tell_admins(client: SlackClient, sender: Sender, named: Collection[str], text: str) -> None:
    """Tell those named in ADMIN_USERS, or else the workspace's admins, each in their own language."""
    for admin in named or workspace_admins(client):
        try:
            sender.notice(Destination(direct_channel(client, admin), user=admin), text)
        except SlackClientError as error:
            log.warning("Could not write to the admin %s: %s", admin, cause(error))


def workspace_admins(client: SlackClient) -> list[str]:
    admins: list[str] = []
    try:
        for page in pages(client, "users.list", limit=PAGE):
            active = (user for user in page["members"] if not user.get("deleted"))
            admins += [user["id"] for user in active if user.get("is_admin") or user.get("is_owner")]
    except SlackClientError as error:
        log.warning("Could not list the workspace's admins: %s. Name them in ADMIN_USERS.", cause(error))
    return admins
