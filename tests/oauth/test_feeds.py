"""A person's feed, read with their OAuth token."""

from collmbo_bot.core.surface import Allowed
from collmbo_bot.core.turns import Request, TurnContext
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.reader import FeedLimits, FeedReader, ReaderDependencies
from collmbo_bot.features.feeds.sources import FeedSources
from collmbo_bot.features.feeds.store import Feeds
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.store.tables import turns


def test_a_feed_renews_its_token_and_asks_for_a_sign_in_once_the_grant_is_revoked(start, broker, monkeypatch):
    async def one_event(grant, seen):
        token = broker.auth.consents[0].access
        broker.auth.revoke("U1")
        yield f"id: 1\nevent: fill\ndata: for {token}\n\n"

    monkeypatch.setattr(broker, "_feed", one_event)
    bot = start({"algovesta": {"url": broker.url, "events": f"{broker.url}/events"}})
    bot.sign_in("U1", broker.auth)
    broker.auth.expire("U1")
    feeds, place = (
        Feeds(bot.database, "slack"),
        PostTarget(Request("D1:1", "D1", "D1", "U1", 1.0), "D1", "D1"),
    )
    feeds.add(Feed("f", "U1", place, bot.servers[0].server), lambda _: "")
    sources = FeedSources(bot.servers, lambda: bot.accounts)
    means = ReaderDependencies(
        feeds,
        sources,
        lambda _: Allowed(TurnContext([], None)),
        bot.secrets,
        list,
        FeedLimits(first_retry=0.001),
    )

    FeedReader(means, *feeds.claim_feeds(60)).run()

    with bot.database.read() as connection:
        rows = connection.execute(turns.select().order_by(turns.c.at)).all()
    event, alarm = (row.cause.text for row in rows)
    assert event == "algovesta: fill\nfor [secret]"
    assert "connect to algovesta again" in alarm
