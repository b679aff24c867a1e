"""Lists the people who may approve a card."""

from collections.abc import Callable, Collection

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.people.access_check import AccessCheck


def approvers_of(
    access_check: AccessCheck, admins: Callable[[], Collection[str]], quorum: Quorum
) -> set[str]:
    """Return everyone whom the quorum admits, and who may use the bot. Raises SlackUnavailable."""
    found = set(quorum.people).union(admins() if quorum.admins else ())
    if quorum.groups:
        groups = access_check.group_members()
        if groups.failure:
            raise SlackUnavailable(groups.failure, maybe_done=False)
        found = found.union(*(groups.members.get(group, ()) for group in quorum.groups))
    checks = {person: access_check.begin(person, None, fresh=False) for person in found - quorum.excluded}
    return {person for person, check in checks.items() if not check().refusal}
