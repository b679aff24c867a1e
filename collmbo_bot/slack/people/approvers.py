"""Lists the people who may approve a card."""

from collections.abc import Collection

from cachetools import TTLCache

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.people.admins import workspace_admins

# Listing a large workspace takes many calls.
REMEMBER_ADMINS_SECONDS = 60


class ApproverLookup:
    """Looks up who may approve a card. For one thread's use."""

    def __init__(self, client: SlackClient, access_check: AccessCheck, named_admins: Collection[str]) -> None:
        self._client, self._access_check, self._named_admins = client, access_check, named_admins
        self._listed: TTLCache[str, list[str]] = TTLCache(1, REMEMBER_ADMINS_SECONDS)

    def of(self, quorum: Quorum) -> set[str]:
        """Return everyone whom the quorum admits, and who may use the bot. Raises SlackUnavailable."""
        found = set(quorum.people).union(self._admins() if quorum.admins else ())
        if quorum.groups:
            groups = self._access_check.group_members()
            if groups.failure:
                raise SlackUnavailable(groups.failure, maybe_done=False)
            found = found.union(*(groups.members.get(group, ()) for group in quorum.groups))
        # The policy also takes "you", which is the person at a terminal.
        people = (person for person in found - quorum.excluded if person[0] in "UW")
        checks = {person: self._access_check.begin(person, None, fresh=False) for person in people}
        return {person for person, check in checks.items() if not check().refusal}

    def _admins(self) -> Collection[str]:
        if self._named_admins:
            return self._named_admins
        if not (admins := self._listed.get("admins")):
            admins = self._listed["admins"] = workspace_admins(self._client)
        return admins
