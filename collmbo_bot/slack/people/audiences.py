"""Who can read a channel, and which channels a person is in. What Slack will not tell raises NotAllowed."""

import threading
from collections.abc import Collection

from cachetools import TTLCache, cached

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import (
    PAGE,
    all_users,
    channel_info,
    members,
    missing_scope,
    pages,
    refusing_on_errors,
)
from collmbo_bot.slack.people.access_check import UNVERIFIED
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import NEW_NAMES_PER_READ, REMEMBER_SECONDS, Directory, Membership

# So long may a process that did not get the event take to notice that a guest has joined a channel.
# The guest can read what was said there a minute earlier in any case.
CHANNEL_SECONDS = 60
_TYPES = {"channels:read": "public_channel", "groups:read": "private_channel", "mpim:read": "mpim"}


class Audiences:
    def __init__(
        self, client: SlackClient, directory: Directory, allow_lists: AllowLists, scopes: Collection[str]
    ) -> None:
        self._client, self._directory, self._allow_lists = client, directory, allow_lists
        self._types = ",".join(kind for scope, kind in _TYPES.items() if scope in scopes)
        # Why `channels_of` leaves some out.
        self.unlisted = [missing_scope(scope) for scope in _TYPES if scope not in scopes]
        self._channels: TTLCache[str, bool | None] = TTLCache(10_000, CHANNEL_SECONDS)
        self._changing = threading.Condition()
        # With a condition, a burst of turns makes one look-up.
        self._checked = cached(self._channels, key=str, condition=self._changing)(self._only_members)
        self._guests = cached(TTLCache(1, REMEMBER_SECONDS), condition=threading.Condition())(
            self._list_guests
        )

    def refresh(self, channel: str) -> None:
        """Have the channel's members looked up again."""
        with self._changing:
            self._channels.pop(channel, None)

    def has_only_members(self, channel: str) -> bool:
        """Whether everyone in the channel is a full member."""
        if (answer := self._checked(channel)) is None:
            raise NotAllowed(
                phrase("Slack's list of this workspace lacks people of this channel, who may be guests.")
            )
        return answer

    def is_member(self, user: str) -> bool:
        """Whether they are a full member of the workspace."""
        membership = self._directory.begin(user)().membership
        if membership is Membership.UNKNOWN:
            raise NotAllowed(phrase("{doubt}. That needs the users:read scope.", doubt=UNVERIFIED))
        return membership is Membership.MEMBER

    def is_public(self, channel: str) -> bool:
        """Whether every full member may read it, and the bot may still work there."""
        with refusing_on_errors():
            about = channel_info(self._client, channel)
        shared = bool(about.get("is_ext_shared"))
        return not about.get("is_private", True) and self._allow_lists.covers(channel, shared=shared)

    def channels_of(self, user: str) -> dict[str, str]:
        """Return the names of the channels and group DMs that they are in, by id."""
        if not self._types:
            return {}
        with refusing_on_errors():
            found = pages(self._client, "users.conversations", user=user, types=self._types, limit=PAGE)
            return {each["id"]: each.get("name", each["id"]) for page in found for each in page["channels"]}

    def _only_members(self, channel: str) -> bool | None:
        """Return None if some could not be identified."""
        with refusing_on_errors():
            readers, guests = members(self._client, channel), self._guests()
        # Those who are newer than the list, or of another workspace.
        others = readers - guests.keys()
        if any(map(guests.get, readers)):
            return False
        if len(others) > NEW_NAMES_PER_READ:
            return None
        profiles = [self._directory.begin(user) for user in others]
        memberships = {profile().membership for profile in profiles} - {Membership.MEMBER}
        return None if memberships == {Membership.UNKNOWN} else not memberships

    def _list_guests(self) -> dict[str, bool]:
        """Return, for each account of the workspace, whether it can read and is less than a full member."""
        return {
            user["id"]: not user.get("deleted") and self._directory.membership(user) is not Membership.MEMBER
            for user in all_users(self._client)
        }
