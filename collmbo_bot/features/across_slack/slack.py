"""What this feature asks of Slack."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from slack_sdk.errors import SlackClientError

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import PAGE, cause, channel_info, is_in, look_up, missing_scope, pages
from collmbo_bot.text import normalized

# Its groups are the channel, the two halves of the message's ts, and the thread's ts.
LINK = re.compile(r"https://[\w.-]+/archives/([CDG][A-Z0-9]+)/p(\d{10})(\d{6})(?:\S*?thread_ts=(\d+\.\d+))?")
# Channels' names have no capitals.
_ID = re.compile(r"(?:https://[\w.-]+/archives/)?([CDG][A-Z0-9]{8,})/?")
_KINDS = {"channels:read": "public_channel", "groups:read": "private_channel"}


@dataclass(frozen=True)
class Conversations:
    client: SlackClient
    scopes: Collection[str]

    def find(self, given: str) -> str | None:
        """Return the id in a mention or a link, or that of the bot's channel with this name, if there is one."""
        word = normalized(given).strip("<>").removeprefix("#").partition("|")[0]
        if found := _ID.fullmatch(word):
            return found[1]
        self.require("channels:read")
        kinds = ",".join(kind for scope, kind in _KINDS.items() if scope in self.scopes)
        # Only the channels that the bot is in: it can read no others, and a workspace may have thousands.
        for page in pages(self.client, "users.conversations", types=kinds, limit=PAGE):
            for channel in page["channels"]:
                if normalized(channel["name"]) == word.lower():
                    return str(channel["id"])
        self.require("groups:read")
        return None

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise NotAllowed(missing_scope(scope))

    def about(self, channel: str) -> Json:
        """Return the channel as it stands now, or nothing if the bot cannot see it."""
        try:
            return channel_info(self.client, channel)
        except SlackClientError as error:
            if cause(error) != "channel_not_found":
                raise
            return {}

    def user(self, person: str) -> Json:
        return dict(look_up(self.client, "users.info", user=person)["user"])

    def is_in(self, person: str, channel: str) -> bool:
        return is_in(self.client, person, channel)

    def take(self, method: str, count: int, **arguments: object) -> tuple[list[Json], bool]:
        """Return the first so many messages in Slack's order, and whether there are more."""
        found: dict[str, Json] = {}
        for page in pages(self.client, method, limit=count + 1, **arguments):
            found |= {wire["ts"]: wire for wire in page.get("messages", ())}
            if len(found) > count:
                break
        return list(found.values())[:count], len(found) > count

    def thread(self, channel: str, ts: str, count: int) -> tuple[list[Json], bool]:
        """Return a thread's first messages, and whether those are all. One that cannot be read has none."""
        try:
            found, more = self.take("conversations.replies", count, channel=channel, ts=ts)
        except SlackClientError:
            return [], False
        return found, not more
