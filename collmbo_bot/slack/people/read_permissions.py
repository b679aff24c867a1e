"""Whether a conversation may be read on someone's behalf, and repeated where they asked."""

from contextlib import suppress

from slack_sdk.errors import SlackApiError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext
from collmbo_bot.core.tools import Json, Server
from collmbo_bot.core.turns import Request
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import channel_info, direct_channel, is_in
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import Directory, Membership

# The source of what was said in a private channel or a DM.
SLACK = Server("Slack", "slack")
# One text for every cause, so that it tells nobody what exists or who is in it.
UNSEEN = (
    "That cannot be read here. The bot and the person asking must both be able to see it, and what is in a "
    "private channel or a DM is read only there or in a DM with the bot."
)


class ReadPermissions:
    def __init__(self, client: SlackClient, directory: Directory, allow_lists: AllowLists) -> None:
        self._client, self._directory, self._allow_lists = client, directory, allow_lists

    def require(self, context: CallContext, channel: str) -> bool:
        """Whether what is read there is private data. Raises NotAllowed, or SlackUnavailable."""
        return self.require_for(context.request, channel, private=context.turn_context.private)

    def require_for(self, request: Request, channel: str, *, private: bool) -> bool:
        """As `require`, outside a call. `private`: nobody but the requester reads the answer."""
        asker, dm = request.requester, channel.startswith("D")
        if channel == request.channel:
            return dm
        with suppress(SlackApiError):
            if asker and dm and private and direct_channel(self._client, asker) == channel:
                return True
            if asker and not dm:
                there = channel_info(self._client, channel)
                if self._may_read(request, private, asker, channel, there):
                    return bool(there.get("is_private", True))
        raise NotAllowed(UNSEEN)

    def _may_read(self, request: Request, private: bool, asker: str, channel: str, there: Json) -> bool:
        if not self._allow_lists.covers(channel, shared=bool(there.get("is_ext_shared"))):
            return False
        if there.get("is_private", True):
            return private and is_in(self._client, asker, channel)
        if not private and Origin.of(request).shared:
            return False
        is_member = self._directory.begin(asker)().membership is Membership.MEMBER
        return is_member or is_in(self._client, asker, channel)
