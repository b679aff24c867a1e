"""The check that every message, click and command passes: who is this, and may they?"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click
from collmbo_bot.slack.people.allow_lists import AllowLists
from collmbo_bot.slack.people.directory import Directory, Membership, Profile
from collmbo_bot.slack.people.groups import GroupMembers, Groups

MEMBERS_ONLY = phrase("Sorry, I can only help full members of this workspace.")
NOT_LISTED = phrase("Sorry, you are not among the people I may help. An admin of this bot can add you.")
NOT_HERE = phrase("Sorry, I am not set up to work in this conversation.")
UNKNOWN_PERSON = phrase("Slack did not tell me who you are")
UNVERIFIED = phrase("Slack did not confirm that you are a full member")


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
        access_result = self.begin(user, team, fresh=True)()
        return (
            replace(access_result, refusal=NOT_HERE)
            if channel and not self.allow_lists.covers(channel)
            else access_result
        )

    def admit_click(self, click: Click) -> AccessResult:
        """ALLOWED_CHANNELS need not cover the copy of a card, which a rule may send anywhere."""
        return self.admit(click.user, click.team, "" if click.on_copy else click.channel)

    def submitter(self, body: Json) -> Person:
        """Return who submitted the form. Raises NotAllowed."""
        return self.admit(body["user"]["id"], body["user"].get("team_id"), "").admitted()

    def may_use(self, user: str, team: str | None) -> bool:
        """Whether the author of an earlier message is known to be someone who may use the bot."""
        group_members = self.group_members() if self.allow_lists.groups else GroupMembers()
        found = self._judge(self.directory.known(user, team), group_members, frozenset())
        return not (found.refusal or found.doubt)

    def group_members(self) -> GroupMembers:
        """Return who is in the groups that the policy and the lists name."""
        return self.groups.group_members(self.ruled() | self.allow_lists.groups, fresh=False).result()

    def language(self, user: str | None) -> str:
        return self.directory.language(user)

    def identify(self, user: str, team: str | None) -> Person:
        """Whatever the lists say, and without their groups."""
        return self.directory.begin(user, team)().person

    def admit_to_controls(self, user: str, team: str | None, channel: str) -> AccessResult:
        """No list, and no outage of user groups, keeps an admin from the freeze."""
        person = self.identify(user, team)
        return AccessResult(person) if person.admin else self.admit(user, team, channel)

    def _judge(self, profile: Profile, group_members: GroupMembers, ruled: frozenset[str]) -> AccessResult:
        person = replace(
            profile.person, groups=group_members.groups_of(profile.person.id), checked_groups=ruled
        )
        if not self.allow_lists.admits(person, profile.membership):
            refusal = MEMBERS_ONLY if self.allow_lists.users == {"members"} else NOT_LISTED
            gap = group_members.gap(self.allow_lists.groups) if group_members.failure else ""
            if (
                not gap
                and profile.membership is Membership.UNKNOWN
                and self.allow_lists.users & {"guests", "external"}
            ):
                gap = UNKNOWN_PERSON
            if gap:
                refusal = phrase("{gap}, so I can't tell whether I may help you. Please try again.", gap=gap)
            return AccessResult(person, refusal=refusal, doubt=gap)
        if profile.membership is Membership.UNKNOWN and not self.allow_lists.names(person):
            return AccessResult(person, profile.timezone, doubt=UNVERIFIED, locale=profile.locale)
        return AccessResult(person, profile.timezone, doubt=group_members.gap(ruled), locale=profile.locale)
