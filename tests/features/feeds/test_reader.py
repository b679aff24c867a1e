"""Feeds that misbehave, read over real HTTP into a real store."""

import itertools
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.core.accounts import SignInNeeded
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.surface import Allowed, Declined, Unavailable
from collmbo_bot.core.tools import Server
from collmbo_bot.core.turns import Request, TurnContext
from collmbo_bot.features.feeds.feed import Feed, event_text
from collmbo_bot.features.feeds.reader import FeedLimits, FeedReader, FeedSupervisor, ReaderDependencies
from collmbo_bot.features.feeds.sources import FeedSources
from collmbo_bot.features.feeds.store import Feeds
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.store.tables import turns
from collmbo_bot.tools.config import Remote, ServerConfig
from tests.store.steps import until

BROKER = Server("broker", "broker-1")
PLACE = PostTarget(Request("C1:1", "C1:1", "C1", "U1", 1.0), "D1", "C1")
ALLOWED = Allowed(TurnContext([], None))
NO_ACCOUNTS = SimpleNamespace(of=lambda _: [])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.resumed_from.append(self.headers["Last-Event-ID"])
        answer = next(self.server.answers, 401)
        self.server.asked_at.append(time.monotonic())
        self.send_response(answer if isinstance(answer, int) else 200)
        if answer == 429:
            self.send_header("Retry-After", "0.3")
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            for chunk in () if isinstance(answer, int) else answer:
                self.wfile.write(chunk.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """Each connection gets the next of its answers, and once they are used up, a 401."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.resumed_from, server.asked_at = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def means(database, server):
    url, feeds = f"http://127.0.0.1:{server.server_port}/events", Feeds(database, "slack")
    sources = FeedSources([ServerConfig(BROKER, 0, Remote(url), events=url)], lambda: NO_ACCOUNTS)
    feeds.add(Feed("f", "U1", PLACE, BROKER), lambda _: "")
    return ReaderDependencies(
        feeds, sources, lambda _: ALLOWED, Secrets(), list, FeedLimits(first_retry=0.001)
    )


@pytest.fixture
def read(database, server, means):
    """Reads until the feed pauses."""

    def read(*answers, scenes=(), sources=means.sources, **limits):
        server.answers, server.resumed_from, scenes = iter(answers), [], iter(scenes)
        own = replace(
            means,
            sources=sources,
            authorize=lambda _: next(scenes, ALLOWED),
            limits=replace(means.limits, **limits),
        )
        means.feeds.resume(means.feeds.get("f"))
        FeedReader(own, *means.feeds.claim_feeds(60)).run()
        with database.read() as connection:
            rows = connection.execute(turns.select().order_by(turns.c.at)).all()
        texts = [(row.channel, row.cause.text) for row in rows]
        return SimpleNamespace(
            posts=[text.partition("\n")[2] for channel, text in texts if channel == "C1"],
            alarm=[text for channel, text in texts if channel == "D1"][-1],
            resumed_from=server.resumed_from,
        )

    return read


def events(*numbers):
    return [f"id: {number}\ndata: {number}\n\n" for number in numbers]


def test_a_torn_event_an_outage_and_a_server_that_replays_too_much_leave_no_gap_or_repeat(read):
    got = read([*events(1, 2), "id: 3\ndata: to"], 503, 429, 503, events(1, 2, 3))

    assert got.posts == ["1", "2", "3"]
    assert got.resumed_from == [None, "2", "2", "2", "2", "3", "3", "3"]
    assert "HTTP 401" in got.alarm


def test_alike_events_without_ids_of_their_own_are_each_shown(read):
    same = ["data: x\r\n\r\n"] * 2
    assert read([*same, *events(1), *same], [*same, *events(2)]).posts == ["x", "x", "1", "x", "x", "2"]


def test_a_flood_pauses_the_feed_and_resuming_loses_nothing(read):
    flood = (event for number in itertools.count(1) for event in events(number))
    assert "more than 3 events" in read(flood, posts_per_hour=3).alarm

    got = read(events(4))
    assert (got.resumed_from[0], got.posts) == ("3", ["1", "2", "3", "4"])


def test_an_endless_line_is_cut_off_and_its_owner_is_told(read):
    got = read(*[itertools.repeat("x" * 65536)] * 3)
    assert got.posts == []
    assert "1048576 byte limit" in got.alarm


def test_a_feed_is_left_alone_for_as_long_as_its_server_asks(read, server):
    read(429)

    refused, again, *_ = server.asked_at
    assert again - refused >= 0.3


def test_a_server_that_stays_out_of_reach_is_reported(read):
    assert "out of reach" in read(503, outage_seconds=0).alarm


def test_an_owner_who_loses_their_rights_gets_no_more_events(read):
    elsewhere = Allowed(TurnContext([], None, servers=frozenset({"other"})))
    scenes = [ALLOWED, ALLOWED, Declined(), elsewhere, Allowed(TurnContext([], None, tools_allowed=False))]
    got = read(events(1, 2), scenes=scenes, recheck_seconds=-1)

    assert got.posts == ["1"]
    assert "may still use" in got.alarm


def test_a_feed_waits_while_its_owner_cannot_be_checked_and_loses_no_event(read):
    outage = [Unavailable("I could not read Slack's user groups (503)")] * 5
    got = read(["data: a\n\n", "data: b\n\n"], scenes=[*outage, ALLOWED, *outage], recheck_seconds=-1)

    assert got.posts == ["a", "b"]
    assert "HTTP 401" in got.alarm


def test_a_feed_whose_owner_can_long_not_be_checked_pauses_and_says_why(read):
    got = read(
        scenes=itertools.repeat(Unavailable("Slack has no user group named traders")), outage_seconds=0
    )

    assert "no user group named traders" in got.alarm


def test_a_feed_pauses_unread_once_its_server_is_personal_or_gone(read, means):
    theirs = SimpleNamespace(of=lambda _: [SimpleNamespace(server=BROKER)])

    personal = read(events(1), sources=replace(means.sources, accounts=lambda: theirs))
    gone = read(events(1), sources=replace(means.sources, configs=[]))

    assert "now a personal one" in personal.alarm
    assert "no longer has a feed" in gone.alarm
    assert personal.resumed_from == gone.resumed_from == []


def test_a_feed_whose_secret_link_has_a_new_key_says_to_follow_it_again(read, means):
    rotated = [replace(each, server=replace(BROKER, identity="new")) for each in means.sources.configs]

    got = read(events(1), sources=replace(means.sources, configs=rotated))

    assert "The key changed; follow it again" in got.alarm
    assert got.resumed_from == []


def test_a_rejected_token_is_refreshed_and_a_lapsed_sign_in_pauses_the_feed(read, means):
    token, asked = means.sources.access("U1", BROKER), []

    def access(person, server, rejected):
        asked.append(rejected)
        if rejected:
            raise SignInNeeded
        return token

    got = read(401, sources=SimpleNamespace(account=lambda *_: None, access=access))

    assert asked == [None, token]
    assert "connect to broker again" in got.alarm


def test_only_refusals_in_a_row_pause_a_feed(read):
    assert read(403, 403, events(1), 403, 403, events(2)).posts == ["1", "2"]


def test_only_the_chosen_types_are_posted_and_without_the_bots_secrets(read, means):
    means.feeds.delete("f")
    means.feeds.add(Feed("f", "U1", PLACE, BROKER, ("fill",)), lambda _: "")
    means.secrets.add("a-made-up-key")

    got = read(["id: 1\nevent: Fill\ndata: by a-made-up-key\n\n", "id: 2\nevent: tick\ndata: 2\n\n"])

    assert (got.posts, got.resumed_from[1]) == (["by [secret]"], "2")


def test_an_event_that_could_not_be_stored_is_read_again(read, means, monkeypatch):
    take, errors = means.feeds.take, [StoreError(), RuntimeError()]

    def failing(*arguments, **limits):
        if errors:
            raise errors.pop()
        return take(*arguments, **limits)

    monkeypatch.setattr(means.feeds, "take", failing)

    assert read(events(1), events(1), events(1)).posts == ["1"]


@pytest.mark.parametrize("ending", ["shutdown", "cancelled"])
def test_a_reader_that_waits_for_events_ends_with_its_hold(database, server, means, ending):
    over = threading.Event()

    def silence():
        yield from events(1)
        over.wait(120)

    server.answers = iter([silence()])
    # One claim only, or on a slow machine the keeper would take over from itself.
    holds = [means.feeds.claim_feeds(3600)]
    means.feeds.claim_feeds = lambda _: holds.pop() if holds else []
    keeper = FeedSupervisor(means, seconds=0.01)
    until(lambda: means.feeds.of("U1")[0].last_event_id)
    (reader,) = (thread for thread in threading.enumerate() if thread.name == "feed")

    if ending == "cancelled":
        means.feeds.delete("f")
    else:
        keeper.stop()
        with database.read() as connection:
            assert connection.exec_driver_sql("SELECT held_until FROM feeds").scalar() == 0
    reader.join(30)
    keeper.stop()
    over.set()

    assert not reader.is_alive()


def test_an_event_keeps_its_digits_and_its_japanese():
    data = '{"price": 0.10000000000000000001, "銘柄": {"name": "\\u30c8\\u30e8\\u30bf"}, "legs": [2.50, {"a": null}]}'
    text = event_text("broker", "fill", data, str)

    assert text == "broker: fill\nprice: 0.10000000000000000001\n銘柄.name: トヨタ\nlegs: [2.50, {a: null}]"


@given(st.text(), st.sampled_from(["{}", '{{"a": "\\ud800{}"}}', "[" * 3000 + "{}"]))
def test_any_event_gives_a_short_text_that_can_be_stored(text, shape):
    shown = event_text("broker", "fill", shape.format(text * 500), str)
    assert len(shown.encode()) < 10_000
    assert "\0" not in shown
