"""The model's tool for following a feed. It is listed and ended as a schedule is."""

from dataclasses import dataclass

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Result, Server
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.features.built_in import built_in, is_attended, spec
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.sources import FeedSources, may_use
from collmbo_bot.features.feeds.store import Feeds
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.features.standing.tools import done
from collmbo_bot.locales.phrases import phrase

FEEDS_PER_PERSON = 5
FEEDS_IN_ALL = 200


@dataclass(frozen=True)
class FeedTools:
    agenda: Agenda
    feeds: Feeds
    sources: FeedSources

    def tools(self) -> list[LocalTool]:
        if not (servers := self.sources.servers):
            return []
        properties = {
            "server": {"type": "string", "enum": [server.name for server in servers]},
            "types": {
                "type": "array",
                "items": {"type": "string", "minLength": 1, "maxLength": 50},
                "maxItems": 10,
                "description": "Exact event types to show. Leave out for all.",
            },
        }
        follow = spec("follow_feed", "Post a server's live events from now on.", properties, "server")
        return [built_in(follow, self._follow, self._terms, self._offered)]

    def _offered(self, turn_context: TurnContext) -> bool:
        return is_attended(turn_context) and any(
            may_use(turn_context, server.name) for server in self.sources.servers
        )

    def _terms(self, context: CallContext) -> str:
        _, server, private = self._asked(context)
        where = phrase("the asker's direct messages")
        if not private:
            where = phrase("this channel, for all its members to read,")
        return phrase(
            "Events from {server} will be posted in {where} until this is cancelled.",
            server=server.name,
            where=where,
        )

    def _follow(self, context: CallContext) -> Result:
        owner, server, private = self._asked(context)
        self.sources.require_connected(owner, server)
        types = tuple(sorted({each.casefold() for each in context.call.arguments.get("types") or ()}))
        feed = Feed(context.call.id, owner, self.agenda.place_for(context, private=private), server, types)
        if why := self.feeds.add(feed, lambda others: _objection(feed, others)):
            raise NotAllowed(why)
        return done(
            f"Feed {feed.id} posts {feed.events} in {'direct messages' if private else 'this channel'}."
        )

    def _asked(self, context: CallContext) -> tuple[str, Server, bool]:
        """Return the feed's owner, its server, and whether it posts in private."""
        owner, turn_context = self.agenda.owner_for(context), context.turn_context
        server, personal = self.sources.chosen(turn_context, owner, context.call.arguments["server"])
        return owner, server, personal or turn_context.private


def _objection(feed: Feed, others: list[Feed]) -> str:
    for other in others:
        overlap = not (feed.types and other.types) or set(feed.types) & set(other.types)
        if overlap and (other.server, other.place.channel) == (feed.server, feed.place.channel):
            return f"Following {other.events} is already set up there. Cancel or resume that one."
    if sum(other.owner == feed.owner for other in others) >= FEEDS_PER_PERSON:
        return f"A person can follow {FEEDS_PER_PERSON} feeds. Cancel one first."
    return f"This bot follows at most {FEEDS_IN_ALL} feeds." if len(others) >= FEEDS_IN_ALL else ""
