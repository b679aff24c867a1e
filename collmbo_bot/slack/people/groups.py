"""Who is in the user groups that the policy and ALLOWED_USERS name."""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from slack_sdk.errors import SlackClientError

from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import cause, look_up

log = logging.getLogger(__name__)

REMEMBER_SECONDS = 30.0
# For a click, and after a read that fell short. Slack allows 20 reads a minute.
FRESH_SECONDS = 5.0


@dataclass(frozen=True)
class GroupMembers:
    """The members of each user group, as they were last fetched."""

    # By a group's id, and again by its handle.
    members: Mapping[str, frozenset[str]] = field(default_factory=dict)
    failure: str = ""

    def groups_of(self, user: str) -> frozenset[str]:
        return frozenset(group for group, members in self.members.items() if user in members)

    def gap(self, groups: Collection[str]) -> str:
        """Why it cannot be told who is in these, if it cannot. A renamed group must not switch its rule off."""
        missing = sorted(group for group in groups if group not in self.members)
        if missing and self.failure:
            return phrase("I could not read Slack's user groups ({failure})", failure=self.failure)
        return phrase("Slack has no user group named {names}", names=", ".join(missing)) if missing else ""


class Groups:
    def __init__(self, client: SlackClient, named: Collection[str]) -> None:
        self._client, self._named = client, named
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="slack-groups")
        # At once, so that a missing scope or a misspelt group is logged at start-up.
        self._latest, self._at = self._pool.submit(self._fetch, named), time.monotonic()

    def group_members(self, named: Collection[str], *, fresh: bool) -> Future[GroupMembers]:
        """Return who is in these groups. Everyone who asks during a read shares it."""
        with self._lock:
            stale = self._latest.done() and time.monotonic() - self._at >= self._lifetime(fresh=fresh)
            if stale or named != self._named:
                self._named = named
                self._latest, self._at = self._pool.submit(self._fetch, named), time.monotonic()
            return self._latest

    def _lifetime(self, *, fresh: bool) -> float:
        if self._latest.exception() or self._latest.result().failure:
            return 0
        return FRESH_SECONDS if fresh or self._latest.result().gap(self._named) else REMEMBER_SECONDS

    def _fetch(self, named: Collection[str]) -> GroupMembers:
        if not named:
            return GroupMembers()
        try:
            listed = look_up(self._client, "usergroups.list", include_users=True, include_disabled=True)
        except SlackClientError as error:
            group_members = GroupMembers(failure=cause(error))
        else:
            members: dict[str, frozenset[str]] = {}
            # A disabled group has nobody in it, and a live one may have taken its handle.
            for group in sorted(listed["usergroups"], key=lambda group: not group.get("date_delete")):
                names = (group["id"], group.get("handle", "").lower())
                if any(name in named for name in names):
                    users = frozenset(() if group.get("date_delete") else group.get("users", ()))
                    members |= dict.fromkeys(names, users)
            group_members = GroupMembers(members)
        if gap := group_members.gap(named):
            log.warning(
                "%s. Check the usergroups:read scope, and the groups in POLICY and ALLOWED_USERS.", gap
            )
        return group_members
