"""Lists the people who may approve a card."""

from collections.abc import Collection

from cachetools import TTLCache

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.people.directory import Directory

# Listing a large workspace takes many calls.
REMEMBER_ADMINS_SECONDS = 60


class ApproverLookup:
    """Looks up who may approve a card. For one thread's use."""

    def __init__(self, directory: Directory, access_check: AccessCheck) -> None:
        self._directory, self._access_check = directory, access_check
        self._listed: TTLCache[str, Collection[str]] = TTLCache(1, REMEMBER_ADMINS_SECONDS)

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
        if not (admins := self._listed.get("admins")):
            admins = self._listed["admins"] = self._directory.admins()
        return admins
