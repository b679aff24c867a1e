"""A trigger, what it waits for, and how a list shows it."""

from dataclasses import dataclass, replace
from typing import Literal

from collmbo_bot.core.tools import Json, Server
from collmbo_bot.features.standing.instruction import TaskInstruction
from collmbo_bot.locales.phrases import phrase


@dataclass(frozen=True, kw_only=True)
class AppPost:
    """One app posts in a channel."""

    kind: Literal["post"] = "post"
    channel: str
    channel_name: str
    # Slack's id of the bot. Any app can post under any name.
    bot: str
    name: str
    # Empty for every post.
    contains: str = ""


@dataclass(frozen=True, kw_only=True)
class Reaction:
    """One of these people adds an emoji to a message in a channel."""

    kind: Literal["reaction"] = "reaction"
    channel: str
    channel_name: str
    emoji: str
    # Their names, by id.
    people: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class FeedEvent:
    """A server's feed sends an event."""

    kind: Literal["feed"] = "feed"
    server: Server
    # Empty for all.
    types: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Watch:
    """A test of a read-only tool's result turns true."""

    kind: Literal["watch"] = "watch"
    server: Server
    tool: str
    arguments: Json
    # A Python expression over `result`.
    test: str
    seconds: int


Source = AppPost | Reaction | FeedEvent | Watch


@dataclass(frozen=True)
class Trigger(TaskInstruction):
    source: Source
    # Whose private data its events hold, if anyone's.
    private_to: Server | None = None
    last_event_id: str = ""
    # How many polls of a watch in a row have given nothing.
    misses: int = 0

    @property
    def when(self) -> str:
        return in_words(self.source)

    @property
    def subject(self) -> str:
        return phrase("your trigger “{title}”", title=self.title)

    @property
    def answers_in_thread(self) -> bool:
        """Whether it listens where it speaks, and so answers under the message that fired it."""
        return isinstance(self.source, AppPost | Reaction) and self.source.channel == self.place.channel


def post_topic(channel: str, bot: str) -> str:
    return f"post:{channel}:{bot}"


def reaction_topic(channel: str, emoji: str) -> str:
    return f"reaction:{channel}:{emoji}"


def topic_of(source: Source) -> str:
    """Return the key under which an event, or a background job, finds the triggers that it concerns."""
    match source:
        case AppPost():
            return post_topic(source.channel, source.bot)
        case Reaction():
            return reaction_topic(source.channel, source.emoji)
    return source.kind


def without_person(source: Source, person: str) -> Source:
    """Return it with this person no longer among those who fire it."""
    if not isinstance(source, Reaction):
        return source
    return replace(source, people={id: name for id, name in source.people.items() if id != person})


def in_words(source: Source) -> str:
    """Say what fires it, as a sentence for its card and for lists."""
    match source:
        case AppPost():
            app, channel = f"{source.name} ({source.bot})", source.channel_name
            if not source.contains:
                return phrase("Fires when the app {app} posts in {channel}.", app=app, channel=channel)
            return phrase(
                "Fires when the app {app} posts “{words}” in {channel}.",
                app=app,
                words=source.contains,
                channel=channel,
            )
        case Reaction():
            return phrase(
                "Fires when :{emoji}: is added to a message in {channel} by: {people}.",
                emoji=source.emoji,
                channel=source.channel_name,
                people=", ".join(f"{name} ({person})" for person, name in source.people.items())
                or phrase("nobody"),
            )
        case FeedEvent():
            types = ", ".join(source.types) or phrase("all")
            return phrase("Fires on {types} events from {server}.", types=types, server=source.server.name)
        case Watch():
            return phrase(
                "Calls {tool} on {server} every {seconds} seconds, and fires each time this turns true: {test}",
                tool=source.tool,
                server=source.server.name,
                seconds=source.seconds,
                test=source.test,
            )
