"""Finds the people whom a post is to mention, by the names or ids that the model gives."""

from collections.abc import Collection, Sequence

from cachetools.func import ttl_cache

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Request
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.inbound.markup import addressees
from collmbo_bot.slack.inbound.origin import Origin
from collmbo_bot.slack.lookups import all_users, look_up, members, refusing_on_errors
from collmbo_bot.slack.people.directory import REMEMBER_SECONDS, display_name, one_line
from collmbo_bot.text import folded

MOST_MENTIONS = 10
# The schema of a tool's argument that lists them.
PEOPLE: Json = {"type": "array", "items": {"type": "string"}, "description": "People's ids or names"}


class Mentions:
    def __init__(self, client: SlackClient) -> None:
        self._client = client
        # Slack lets an app fetch only 20 pages of this list a minute.
        self._by_name = ttl_cache(1, REMEMBER_SECONDS)(self._list)

    def find(self, given: Sequence[str], channel: str, request: Request) -> dict[str, str]:
        """Return each person's name, by id. Raises NotAllowed unless each is one person who is in the channel."""
        if len(given) > MOST_MENTIONS:
            raise NotAllowed(phrase("A post can mention at most {most} people.", most=MOST_MENTIONS))
        if not given:
            return {}
        with refusing_on_errors():
            present, meant = members(self._client, channel), addressees(Origin.of(request).message.markup)
            return dict(self._one(each, present, meant) for each in given)

    def _one(self, given: str, present: Collection[str], meant: Collection[str]) -> tuple[str, str]:
        """`meant` are those whom the asker mentioned. They come before others of the same name."""
        word = given.strip().strip("<>").removeprefix("@").partition("|")[0]
        if word in present:
            users = [self._user(word)]
        else:
            mentioned = [self._user(each) for each in sorted(meant) if each in present]
            users = [user for user in mentioned if _folded(word) in _names(user)] or [
                user for user in self._by_name().get(_folded(word), ()) if user["id"] in present
            ]
        found = {
            user["id"]: display_name(user)
            for user in users
            if not (user.get("is_bot") or user.get("deleted"))
        }
        if len(found) == 1:
            return found.popitem()
        if found:
            raise NotAllowed(
                phrase(
                    "Several people are called {name}: {people}.", name=one_line(word), people=listed(found)
                )
            )
        raise NotAllowed(
            phrase(
                "Nobody in that channel is called {name}. I mention only people who are in it, and never a group, "
                "an app or everyone.",
                name=one_line(word),
            )
        )

    def _user(self, user: str) -> Json:
        return dict(look_up(self._client, "users.info", user=user)["user"])

    def _list(self) -> dict[str, list[Json]]:
        found: dict[str, list[Json]] = {}
        for user in all_users(self._client):
            brief = {key: user.get(key) for key in ("id", "is_bot", "deleted")} | {"name": display_name(user)}
            for name in _names(user):
                found.setdefault(name, []).append(brief)
        return found


def listed(people: dict[str, str]) -> str:
    """Return them for a card. Names are neither unique nor true, so each has its id."""
    return ", ".join(f"{name} ({person})" for person, name in people.items())


def _names(user: Json) -> set[str]:
    profile = user.get("profile") or {}
    names = (profile.get("display_name"), profile.get("real_name"), user.get("name"))
    return {_folded(name) for name in names if name}


def _folded(name: str) -> str:
    # Japanese names are written with a wide space, a narrow one or none.
    return "".join(folded(one_line(name)).split())
