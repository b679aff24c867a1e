"""Who people are and what channels are called: looked up side by side, and remembered for a while."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cachetools import TTLCache
from slack_sdk.errors import SlackApiError, SlackClientError

from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Person
from collmbo_bot.core.visible import visible
from collmbo_bot.locales.translation import language_of
from collmbo_bot.slack.checks import Installation
from collmbo_bot.slack.client import SlackClient, SlackUnavailable
from collmbo_bot.slack.inbound.messages import InboundMessage, parse
from collmbo_bot.slack.lookups import PATIENCE, all_users, cause, channel_info, look_up

log = logging.getLogger(__name__)

REMEMBERED = 10_000
# So long may it take the bot to notice that someone has become a guest, or is no longer an admin.
REMEMBER_SECONDS = 600
# One crowded thread must not use up the quota that identifies the people who ask.
NEW_NAMES_PER_READ = 30
# A form or an event must be answered within three seconds.
QUICK_SECONDS = 1.5


class Membership(StrEnum):
    """A value is the word for such people in ALLOWED_USERS."""

    MEMBER = "members"
    GUEST = "guests"
    OUTSIDER = "external"
    # Slack would not say. They may chat where members may, but get no tools.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Profile:
    person: Person
    membership: Membership
    timezone: str = "UTC"
    # Such as ja-JP. Empty if unknown, or turned off.
    locale: str = ""


def one_line(name: str) -> str:
    """A name that can't pass for anything else: people and apps choose their own."""
    return visible(" ".join(name.split())).translate(str.maketrans("()", "[]"))[:80]


class Directory:
    def __init__(
        self, client: SlackClient, installed: Installation, admins: Collection[str], *, locales: bool
    ) -> None:
        self._client, self.me, self._scopes = client, installed.me, installed.scopes
        self._admins, self._locales = admins, locales
        self._lock = threading.Lock()
        # Futures, so that a burst from one person makes one look-up.
        self._entries: TTLCache[str, Future[Json]] = TTLCache(REMEMBERED, REMEMBER_SECONDS)
        self._pool = ThreadPoolExecutor(16, thread_name_prefix="slack-lookup")

    def begin(self, user: str, team: str | None = None) -> Callable[[], Profile]:
        """Start the look-up now; calling the result waits for it. `team` is theirs, as an event gave it."""
        entry = self._entry(user)
        return lambda: self._profile(user, team, {} if entry.exception() else entry.result())

    def known(self, user: str, team: str | None) -> Profile:
        """Return what has been looked up already. It asks Slack nothing, and never waits."""
        with self._lock:
            entry = self._entries.get(user)
        return self._profile(user, team, _found(entry) if entry else {})

    def language(self, user: str | None) -> str:
        """English for an app, and for someone whom Slack is slow to tell of."""
        if not (user and self._locales):
            return "en"
        return language_of(self._locale(self._quickly(user)))

    def known_language(self, user: str) -> str:
        """As `language`, for words that cannot wait for a look-up."""
        return language_of(self.known(user, None).locale)

    def is_person(self, user: str) -> bool:
        """Whether Slack confirms that this is a person's account, and not a bot's."""
        info = self._quickly(user)
        return bool(info) and not (info.get("is_bot") or info.get("is_workflow_bot"))

    def messages(self, found: Iterable[Json]) -> list[InboundMessage]:
        """Parse Slack's messages. Each author of a post that came through an app is looked up once."""
        is_person = cache(self.is_person)
        return [message for wire in found if (message := parse(wire, self.me, is_person))]

    def names(self, ids: Iterable[str]) -> dict[str, str]:
        """Names of people and channels, where they can be had soon. The first ids count most."""
        wanted = [each for each in dict.fromkeys(ids) if each != self.me.user]
        with self._lock:
            skipped = set([each for each in wanted if each not in self._entries][NEW_NAMES_PER_READ:])
        entries = {each: self._entry(each) for each in wanted if each not in skipped}
        wait(entries.values(), timeout=PATIENCE)
        found = {each: display_name(info) for each, entry in entries.items() if (info := _found(entry))}
        return found | {self.me.user: self.me.name}

    def admins(self) -> Collection[str]:
        """Return those named in ADMIN_USERS, or else as many of the workspace's admins as Slack lists."""
        found: list[str] = []
        try:
            for user in () if self._admins else all_users(self._client):
                if _is_admin(user) and not user.get("deleted"):
                    found.append(user["id"])
        except SlackClientError as error:
            log.warning("Could not list the workspace's admins: %s. Name them in ADMIN_USERS.", cause(error))
        return self._admins or found

    def _quickly(self, user: str) -> Json:
        wait([entry := self._entry(user)], QUICK_SECONDS)
        return _found(entry)

    def _entry(self, name: str) -> Future[Json]:
        with self._lock:
            entry = self._entries.get(name)
            if entry is None or (entry.done() and entry.exception()):
                entry = self._entries[name] = self._pool.submit(self._fetch, name)
            return entry

    def _fetch(self, name: str) -> Json:
        try:
            if name[0] in "UW" and "users:read" in self._scopes:
                return dict(look_up(self._client, "users.info", user=name, include_locale="true")["user"])
            if name[0] == "C" and "channels:read" in self._scopes:
                channel = channel_info(self._client, name)
                # Not everyone who reads the answer may know a private channel's name.
                return {} if channel.get("is_private") else {"name": channel.get("name")}
        except SlackApiError:
            pass
        except SlackUnavailable as error:
            log.warning("Could not look up %s. %s", name, error)
            raise
        return {}

    def _profile(self, user: str, team: str | None, info: Json) -> Profile:
        membership = self.membership(info) if info else Membership.UNKNOWN
        if not info and user in self._admins:
            membership = Membership.MEMBER
        elif not info and team not in (None, self.me.team, self.me.enterprise):
            membership = Membership.OUTSIDER
        admin = user in self._admins if self._admins else _is_admin(info)
        person = Person(user, display_name(info) or user, admin=admin and membership is Membership.MEMBER)
        return Profile(person, membership, _zone(info.get("tz") or "UTC"), self._locale(info))

    def _locale(self, info: Json) -> str:
        return (info.get("locale") or "") if self._locales else ""

    def membership(self, info: Json) -> Membership:
        """Return what the holder of this account is, given Slack's record of it."""
        enterprise = (info.get("enterprise_user") or {}).get("enterprise_id")
        ours = info.get("team_id") == self.me.team or (enterprise and enterprise == self.me.enterprise)
        if info.get("is_stranger") or not ours:
            return Membership.OUTSIDER
        limited = info.get("is_restricted") or info.get("is_ultra_restricted") or info.get("deleted")
        return Membership.GUEST if limited else Membership.MEMBER


def _found(entry: Future[Json]) -> Json:
    """Return what the look-up has found so far, without waiting."""
    return entry.result() if entry.done() and not entry.exception() else {}


def _is_admin(info: Json) -> bool:
    return bool(info.get("is_admin") or info.get("is_owner"))


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return "UTC"


def display_name(info: Json) -> str:
    profile = info.get("profile") or {}
    return one_line(profile.get("display_name") or profile.get("real_name") or info.get("name") or "")
