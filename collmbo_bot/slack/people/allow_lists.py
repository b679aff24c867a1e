"""Who may use the bot, and where: ALLOWED_USERS and ALLOWED_CHANNELS. Pure decisions."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from collmbo_bot.core.turns import Person
from collmbo_bot.core.visible import visible
from collmbo_bot.settings import Settings, SetupError
from collmbo_bot.slack.people.directory import Membership
from collmbo_bot.text import normalized

_USER_ADVICE = (
    "Use member ids (U012AB3CD), user groups (@traders or S012AB3CD), members, guests, external or apps."
)
_CHANNEL_ADVICE = "Use channel ids (C012AB3CD, at the foot of a channel's details), dm or internal."


@dataclass(frozen=True)
class AllowLists:
    """Ids are in capitals. Words and @handles are in lower case."""

    users: frozenset[str]
    # Empty for anywhere.
    channels: frozenset[str]

    @classmethod
    def of(cls, settings: Settings) -> "AllowLists":
        """Raises SetupError."""
        kinds = "members|guests|external|apps|@[^@]+"
        users = _entries("ALLOWED_USERS", settings.allowed_users, "UWS", kinds, _USER_ADVICE)
        channels = _entries(
            "ALLOWED_CHANNELS", settings.allowed_channels, "CGD", "dm|internal", _CHANNEL_ADVICE
        )
        return cls(users or frozenset({"members"}), channels)

    @property
    def groups(self) -> frozenset[str]:
        return frozenset(entry.removeprefix("@") for entry in self.users if entry[0] in "@S")

    @property
    def admits_apps(self) -> bool:
        # Any member can make a workflow, so a short list of people must not let apps in.
        return not self.users.isdisjoint({"members", "apps"})

    def names(self, person: Person) -> bool:
        return person.id in self.users or not self.groups.isdisjoint(person.groups)

    def admits(self, person: Person, membership: Membership) -> bool:
        kind = Membership.MEMBER if membership is Membership.UNKNOWN else membership
        return self.names(person) or kind in self.users

    def covers(self, channel: str, *, shared: bool = False) -> bool:
        kind = "dm" if channel.startswith("D") else None if shared else "internal"
        return not self.channels or channel in self.channels or kind in self.channels

    def has_tools(self, channel: str, *, shared: bool) -> bool:
        return not shared or channel in self.channels


def _entries(
    setting: str, given: Iterable[str], initials: Collection[str], words: str, advice: str
) -> frozenset[str]:
    found = set()
    # Japanese keyboards type full-width letters and commas.
    for entry in re.findall(r"[^\s,]+", normalized(",".join(given))):
        # In lower case, only a digit tells an id from a name.
        is_id = re.fullmatch(r"[A-Z0-9]{9,}|(?=.\d)[A-Za-z0-9]{9,}", entry) and entry[0].upper() in initials
        if is_id:
            found.add(entry.upper())
        elif re.fullmatch(words, entry.lower()):
            found.add(entry.lower())
        else:
            raise SetupError(f'{setting}: "{visible(entry[:40])}" is not understood. {advice}')
    return frozenset(found)
