"""The check that every message, click and command passes: who is this, and may they?"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from cachetools import TTLCache

from collmbo_bot.core.approvals import Quorum
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click
from collmbo_bot.slack.client import SlackUnavailable
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import Directory, Membership, Profile
from collmbo_bot.slack.people.groups import GroupMembers, Groups

MEMBERS_ONLY = phrase("Sorry, I can only help full members of this workspace.")
NOT_LISTED = phrase("Sorry, you are not among the people I may help. An admin of this bot can add you.")
NOT_HERE = phrase("Sorry, I am not set up to work in this conversation.")
UNKNOWN_PERSON = phrase("Slack did not tell me who you are")
UNVERIFIED = phrase("Slack did not confirm that you are a full member")
# Listing a large workspace takes many calls.
REMEMBER_ADMINS_SECONDS = 60


@dataclass(frozen=True)
class AccessResult:
    """Who someone is, and whether they may use the bot."""

    person: Person
    timezone: str = "UTC"
    # What to tell them, if they may not use the bot.
    refusal: str = ""
    # What could not be checked about them. With no refusal, they may chat, but get no tools.
    doubt: str = ""
    locale: str = ""

    def admitted(self) -> Person:
        """Raises NotAllowed."""
        if self.refusal:
            raise NotAllowed(self.refusal)
        return self.person


@dataclass(frozen=True)
class AccessCheck:
    """Judges people by ALLOWED_USERS and ALLOWED_CHANNELS, from what Slack says of them."""

    allow_lists: AllowLists
    directory: Directory
    groups: Groups
    # Gives the groups that the newest policy names.
    ruled: Callable[[], frozenset[str]]
    _listed: TTLCache[str, Collection[str]] = field(
        default_factory=lambda: TTLCache(1, REMEMBER_ADMINS_SECONDS)
    )

    def begin(self, user: str, team: str | None, *, fresh: bool) -> Callable[[], AccessResult]:
        """Start the look-ups now; calling the result waits for them."""
        profile = self.directory.begin(user, team)
        ruled = self.ruled()
        named = ruled | self.allow_lists.groups
        group_members = self.groups.group_members(named, fresh=fresh) if named else None
        return lambda: self._judge(
            profile(), group_members.result() if group_members else GroupMembers(), ruled
        )

    def admit(self, user: str, team: str | None, channel: str) -> AccessResult:
        """For a click or a command. The Home tab and modals have no channel."""
        found = self.begin(user, team, fresh=True)()
        return replace(found, refusal=NOT_HERE) if channel and not self.allow_lists.covers(channel) else found

    def admit_click(self, click: Click) -> AccessResult:
        """ALLOWED_CHANNELS need not cover the copy of a card, which a rule may send anywhere."""
        return self.admit(click.user, click.team, "" if click.on_copy else click.channel)

    def submitter(self, body: Json) -> Person:
        """Return who submitted the form. Raises NotAllowed."""
        return self.admit(body["user"]["id"], body["user"].get("team_id"), "").admitted()

    def may_use(self, user: str, team: str | None) -> bool:
        """Whether the author of an earlier message is known to be someone who may use the bot."""
        group_members = self._group_members() if self.allow_lists.groups else GroupMembers()
        found = self._judge(self.directory.known(user, team), group_members, frozenset())
        return not (found.refusal or found.doubt)

    def approvers(self, quorum: Quorum) -> set[str]:
        """Return everyone whom the quorum admits, and who may use the bot. For one thread. Raises SlackUnavailable."""
        found = set(quorum.people).union(self._admins() if quorum.admins else ())
        if quorum.groups:
            groups = self._group_members()
            if groups.failure:
                raise SlackUnavailable(groups.failure, maybe_done=False)
            found = found.union(*(groups.members.get(group, ()) for group in quorum.groups))
        # The policy also takes "you", which is the person at a terminal.
        people = (person for person in found - quorum.excluded if person[0] in "UW")
        checks = {person: self.begin(person, None, fresh=False) for person in people}
        return {person for person, check in checks.items() if not check().refusal}

    def identify(self, user: str, team: str | None) -> Person:
        """Whatever the lists say, and without their groups."""
        return self.directory.begin(user, team)().person

    def admit_to_controls(self, user: str, team: str | None, channel: str) -> AccessResult:
        """No list, and no outage of user groups, keeps an admin from the freeze."""
        person = self.identify(user, team)
        return AccessResult(person) if person.admin else self.admit(user, team, channel)

    def _admins(self) -> Collection[str]:
        if not (admins := self._listed.get("admins")):
            admins = self._listed["admins"] = self.directory.admins()
        return admins

    def _group_members(self) -> GroupMembers:
        """Return who is in the groups that the policy and the lists name."""
        return self.groups.group_members(self.ruled() | self.allow_lists.groups, fresh=False).result()

    def _judge(self, profile: Profile, group_members: GroupMembers, ruled: frozenset[str]) -> AccessResult:
        lists, unknown = self.allow_lists, profile.membership is Membership.UNKNOWN
        person = replace(
            profile.person, groups=group_members.groups_of(profile.person.id), checked_groups=ruled
        )
        if lists.admits(person, profile.membership):
            doubt = UNVERIFIED if unknown and not lists.names(person) else group_members.gap(ruled)
            return AccessResult(person, profile.timezone, doubt=doubt, locale=profile.locale)
        gap = group_members.gap(lists.groups) if group_members.failure else ""
        if not gap and unknown and lists.users & {"guests", "external"}:
            gap = UNKNOWN_PERSON
        if gap:
            refusal = phrase("{gap}, so I can't tell whether I may help you. Please try again.", gap=gap)
            return AccessResult(person, refusal=refusal, doubt=gap)
        return AccessResult(person, refusal=MEMBERS_ONLY if lists.users == {"members"} else NOT_LISTED)
