"""A followed feed, and how a list shows it."""

from dataclasses import dataclass

from collmbo_bot.core.tools import Server
from collmbo_bot.features.standing.agenda import Item
from collmbo_bot.features.standing.posts import PostTarget
from collmbo_bot.locales.phrases import phrase


@dataclass(frozen=True)
class Feed:
    id: str
    owner: str
    place: PostTarget
    server: Server
    # The types of event to show. Empty for all.
    types: tuple[str, ...] = ()
    last_event_id: str = ""
    paused: str = ""


def feed_title(feed: Feed) -> str:
    return phrase(
        "{types} events from {server}", types=", ".join(feed.types) or phrase("all"), server=feed.server.name
    )


def as_item(feed: Feed) -> Item:
    return Item(
        feed.id,
        feed.owner,
        phrase("Follow {feed_title}", feed_title=feed_title(feed)),
        phrase("Live."),
        feed.place,
        feed.paused,
    )
