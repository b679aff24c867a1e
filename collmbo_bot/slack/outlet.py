"""Posts that answer no message: a schedule's results, a feed's events."""

import logging
from collections.abc import Callable

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.schedules import PostTarget
from collmbo_bot.core.surface import Reply
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Turn
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import cause, is_in, look_up
from collmbo_bot.slack.outbound.destination import Destination
from collmbo_bot.slack.outbound.sender import Sender

log = logging.getLogger(__name__)


class SlackOutlet:
    def __init__(self, client: SlackClient, sender: Sender) -> None:
        self._client, self._sender = client, sender

    def dm_of(self, person: str) -> str:
        try:
            return str(self._client.conversations_open(users=person)["channel"]["id"])
        except SlackClientError as error:
            log.warning("Could not open a direct message: %s", cause(error))
            # Slack posts to a person's id too, but will not read or edit by it.
            return person

    def reaches(self, place: PostTarget) -> bool:
        origin = Origin.of(place.source)
        if origin.dm or origin.moved:
            return True
        try:
            channel = look_up(self._client, "conversations.info", channel=origin.channel)["channel"]
            opened = channel.get("is_ext_shared") and not origin.shared
            if opened or channel.get("is_archived") or not channel.get("is_member", True):
                return False
            return is_in(self._client, place.source.requester or "", origin.channel)
        except SlackClientError as error:
            # Without the scope, or in an outage, Slack has said nothing against it.
            return cause(error) != "channel_not_found"

    def reply(self, channel: str, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        return self._sender.reply(Destination(channel, None, turn.request.requester, None), turn, remember)
