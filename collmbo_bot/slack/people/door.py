"""The check that every message, click and command passes: who is this, and may they?"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.turns import Person
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.people.audience import Audience
from collmbo_bot.slack.people.directory import Directory, Profile, Standing
from collmbo_bot.slack.people.groups import Groups, Roster

MEMBERS_ONLY = phrase("Sorry, I can only help full members of this workspace.")
NOT_LISTED = phrase("Sorry, you are not among the people I may help. An admin of this bot can add you.")
NOT_HERE = phrase("Sorry, I am not set up to work in this conversation.")
UNVERIFIED = phrase("Slack did not confirm that you are a full member")


@dataclass(frozen=True)
class Visitor:
    person: Person
    timezone: str = "UTC"
    # What to tell them, if they may not use the bot.
    refusal: str = ""
    # What could not be checked about them. They may chat, but get no tools.
    doubt: str = ""
    locale: str = ""

    def admitted(self) -> Person:
        """Raises NotAllowed."""
        if self.refusal:
            raise NotAllowed(self.refusal)
        return self.person


class Door:
    def __init__(
        self, audience: Audience, directory: Directory, groups: Groups, ruled: Collection[str]
    ) -> None:
        """`ruled` are the groups that the policy names."""
        self.audience, self._directory, self._groups, self._ruled = audience, directory, groups, ruled

    def begin(self, user: str, team: str | None, *, fresh: bool) -> Callable[[], Visitor]:
        """Start the look-ups now; calling the result waits for them."""
        profile = self._directory.begin(user, team)
        roster = self._groups.roster(fresh=fresh) if self._ruled or self.audience.groups else None
        return lambda: self._judge(profile(), roster.result() if roster else Roster())

    def admit(self, user: str, team: str | None, channel: str) -> Visitor:
        """For a click or a command. The Home tab and modals have no channel."""
        visitor = self.begin(user, team, fresh=True)()
        return (
            replace(visitor, refusal=NOT_HERE) if channel and not self.audience.covers(channel) else visitor
        )

    def language(self, user: str | None) -> str:
        return self._directory.language(user)

    def identify(self, user: str, team: str | None) -> Person:
        """Whatever the lists say, and without their groups."""
        return self._directory.begin(user, team)().person

    def admit_to_controls(self, user: str, team: str | None, channel: str) -> Visitor:
        """No list, and no outage of user groups, keeps an admin from the freeze."""
        person = self.identify(user, team)
        return Visitor(person) if person.admin else self.admit(user, team, channel)

    def _judge(self, profile: Profile, roster: Roster) -> Visitor:
        person = replace(profile.person, groups=roster.groups_of(profile.person.id))
        if not self.audience.admits(person, profile.standing):
            refusal = MEMBERS_ONLY if self.audience.users == {"members"} else NOT_LISTED
            if roster.failure and (gap := roster.gap(self.audience.groups)):
                refusal = phrase("{gap}, so I can't tell whether I may help you. Please try again.", gap=gap)
            return Visitor(person, refusal=refusal)
        if profile.standing is Standing.UNKNOWN and not self.audience.names(person):
            return Visitor(person, profile.timezone, doubt=UNVERIFIED, locale=profile.locale)
        return Visitor(person, profile.timezone, doubt=roster.gap(self._ruled), locale=profile.locale)
