import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from collmbo_bot.app import App
from collmbo_bot.commands.erase import erase
from collmbo_bot.core.controls import Grant, Spending
from collmbo_bot.core.summaries import Summary
from collmbo_bot.core.turns import Person
from collmbo_bot.features.feeds.feed import Feed
from collmbo_bot.features.feeds.store import Feeds, feeds
from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.schedules.store import Schedules, schedules
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.oauth.signins import Attempt
from collmbo_bot.settings import SetupError, parse_settings
from collmbo_bot.store import switches, totals
from collmbo_bot.store.accounts import AttemptStore, CredentialStore
from collmbo_bot.store.announcements import AnnouncementStore
from collmbo_bot.store.approvals import ApprovalStore
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.past_calls import past_calls
from collmbo_bot.store.retention import OWNERS, expire
from collmbo_bot.store.summaries import SummaryStore
from collmbo_bot.store.tables import calls, feedback, files, metadata, prompt_texts, questions, sealed, turns
from collmbo_bot.store.turns import TurnQueue
from collmbo_bot.store.vault import Vault
from collmbo_bot.terminal.surface import TerminalSurface
from tests.fakes.clock import FixedClock
from tests.harness import collmbo
from tests.store.features import RETENTION, tables_of_later_features
from tests.store.formats.samples import KEY, dump
from tests.store.steps import ALICE, BOB, BROKER, begin, fill, order_of, park, request

MONTHS_AGO = time.time() - 90 * 86400


def keys(database):
    with database.read() as connection:
        return set(connection.scalars(sa.select(turns.c.key)))


def empty_tables(database):
    with database.read() as connection:
        return {
            name
            for name, table in metadata.tables.items()
            if not connection.scalar(sa.select(sa.func.count()).select_from(table))
        }


def her_attempt():
    urls = dict.fromkeys(("issuer", "authorization_endpoint", "token_endpoint"), "https://other.example")
    client = {"id": "bot", "authority": {"metadata": urls, "resource": "", "public": True}}
    unused = {"state": "", "values": {}, "redirect_uri": "", "verifier": "", "scope": None}
    return Attempt(person=ALICE.id, identity="other", client=client, **unused).packed()


def fill_her_other_tables(database, journal):
    place = PostTarget(journal.turn.request, "D1", None)
    Schedules(database, "slack").add(Schedule("s", ALICE.id, place, "task-xyzzy", "UTC", None, None), 5)
    Feeds(database, "slack").add(Feed("f", ALICE.id, place, BROKER), lambda _: "")
    CredentialStore(database, Vault([KEY])).put(ALICE.id, BROKER.identity, b"{}")
    AttemptStore(database, Vault([KEY])).open(
        "state", ALICE.id, "other", database.clock.now() + 600, her_attempt()
    )
    with database.write() as connection:
        mine = {"turn_id": journal.turn.id, "id": "x"}
        connection.execute(
            questions.insert().values(**mine, server="b", question=sa.literal_column("'{}'")),
        )
        connection.execute(
            files.insert().values(
                **mine, conversation="a", owner=ALICE.id, reading=sa.literal_column("'{}'"), content=b"xyzzy"
            )
        )
        hers = {"turn_id": journal.turn.id, "person": ALICE.id}
        connection.execute(feedback.insert().values(**hers, good=False, comment="xyzzy"))
        connection.execute(prompt_texts.insert().values(**hers, digest="d", text="xyzzy"))


def erase_as_operator(url, typed):
    with App(parse_settings({"DATABASE_URL": url, "SECRET_KEY": KEY})) as app:
        erase(app, typed)


def test_old_turns_expire_with_their_calls_unless_they_are_still_at_work(database):
    begin(database, "old", at=MONTHS_AGO).lease.finish()
    begin(database, "recent").lease.finish()
    begin(database, "running", at=MONTHS_AGO)
    park(begin(database, "waiting", at=MONTHS_AGO))
    begin(database, "due", at=MONTHS_AGO).lease.hand_over(even_mid_write=True)

    assert expire(database, 30) == 1

    assert keys(database) == {"recent", "running", "waiting", "due"}
    with database.read() as connection:
        assert "call-old" not in connection.scalars(sa.select(calls.c.id)).all()


def test_a_turn_that_was_handed_over_to_nobody_expires(database, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(database, "clock", FixedClock(MONTHS_AGO))
        begin(database, "left", at=MONTHS_AGO).lease.hand_over(even_mid_write=True)

    assert expire(database, 30) == 1


def test_a_message_that_was_turned_away_is_not_kept(database, queue):
    Lease(database, queue.add_refused(request("busy", text="a secret plan"))).finish()

    with database.read() as connection:
        assert connection.scalar(sa.select(turns.c.origin)) == {}


def test_erase_leaves_no_trace_of_a_person_even_while_a_bot_has_the_database_open(database, url, tmp_path):
    receipts = Receipts(database, Vault([KEY]))
    hers = begin(database, "a", text="plan-xyzzy " * 2000)
    fill(hers, "result-xyzzy")
    fill_her_other_tables(database, hers)
    his = begin(database, "b", person=BOB, text="his own words")
    SummaryStore(his.lease, (), [BOB.id, ALICE.id]).add(Summary("xyzzy", frozenset(), ""))
    card = park(his)
    AnnouncementStore(database).add(card.id, {}, None)
    ApprovalStore(database).vote(card.id, Person(ALICE.id, ALICE.name, admin=True), approve=True)
    with database.write() as transaction:
        receipts.append(transaction, ReceiptEntry.of_call(order_of(hers), hers.turn.request, ALICE))
        switches.put_grant(transaction, Grant("g", BROKER, "order", ALICE.id))
        totals.charge(transaction, "call-a", "cap", ALICE.id, 5, database.clock.now())
        totals.spend(0, ALICE.id, Spending(7, 0.5)).run(transaction)

    def stored():
        files = b"".join(map(Path.read_bytes, tmp_path.glob("bot.db*")))
        return files if database.is_sqlite else dump(url).encode()

    traces = [ALICE.id.encode(), ALICE.name.encode(), b"xyzzy"]
    assert all(trace in stored() for trace in traces)

    # A feature that brings its own migrations shows in its own tests that its rows are erased.
    assert empty_tables(database) <= tables_of_later_features()

    erase_as_operator(url, f"<@{ALICE.id.lower()}>")

    assert set(metadata.tables) - empty_tables(database) == {
        *("turns", "rounds", "calls", "approvals", "announcements"),  # Bob's
        *("marks", "sealed", "receipts", "spending", "usage_totals"),
    }
    with database.read() as connection:
        assert not [
            name for name in connection.scalars(sa.select(sealed.c.name)) if name.startswith("attempt")
        ]
    assert [trace for trace in traces if trace in stored()] == []
    assert b"his own words" in stored()
    assert verify(receipts.lines(), receipts.public_key).problems == ()
    with database.read() as connection:
        assert totals.spent(connection, 0) == Spending(7, 0.5)


def test_all_that_has_long_been_idle_expires(database, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(database, "clock", FixedClock(MONTHS_AGO - 86400))
        old = begin(database, "old", at=database.clock.now())
        fill_her_other_tables(database, old)
        card = park(old)
        ApprovalStore(database).vote(card.id, Person(BOB.id, BOB.name, admin=True), approve=True)
        with database.write() as transaction:
            switches.put_grant(transaction, Grant("g", BROKER, "order", ALICE.id, "a", database.clock.now()))
            totals.charge(transaction, "call-a", "cap", ALICE.id, 5, database.clock.now())
            totals.spend(database.clock.now(), ALICE.id, Spending(7, 0.5)).run(transaction)
            for table in (schedules, feeds):
                transaction.execute(table.update().values(idle_since=database.clock.now()))

    expire(database, 30, features=RETENTION)

    assert set(metadata.tables) - empty_tables(database) <= {"marks", "usage_totals"}


def test_erase_looks_in_every_table_that_says_whose_a_row_is():
    named = {
        str(column)
        for table in metadata.tables.values()
        for column in table.c
        if column.name in {"owner", "person", "person_id", "requester", "author", "editor"}
        and isinstance(column.type, sa.Text)
    }

    # A note's owner may be a channel. Only its owner writes a personal note, so it goes with its author.
    assert named - {"notes.owner"} == set(map(str, [*OWNERS, *(each.owner for each in RETENTION)]))


def test_erase_says_why_it_erased_nothing(database, url):
    hers = begin(database, "a")
    hers.intend([order_of(hers)], lambda _: None)

    for typed, why in {
        "UALICF": "Nothing is stored about UALICF",
        "alice": "not a Slack member id",
        "": "not a Slack member id",
        ALICE.id: "in flight",
    }.items():
        with pytest.raises(SetupError, match=why):
            erase_as_operator(url, typed)

    assert keys(database) == {"a"}


def test_the_command_fails_on_an_id_that_it_does_not_know(tmp_path):
    erased = collmbo("erase", "u012ab3cd", cwd=tmp_path)

    assert (erased.returncode, erased.stdout) == (1, "")
    assert erased.stderr.startswith("Nothing is stored about U012AB3CD")


def test_a_sign_in_stays_for_as_long_as_it_is_used_and_over_a_holiday(database, monkeypatch):
    credentials, now = CredentialStore(database, Vault([KEY])), time.time()
    with monkeypatch.context() as past:
        past.setattr(database, "clock", FixedClock(MONTHS_AGO - 86400))
        for server in ("used", "unused"):
            credentials.put(ALICE.id, server, b"{}")
        past.setattr(database, "clock", FixedClock(now - 40 * 86400))
        credentials.get(ALICE.id, "used")

    expire(database, 30)

    assert list(credentials.sessions(ALICE.id)) == ["used"]


def test_a_replay_reaches_every_past_call_a_page_at_a_time(database, monkeypatch):
    monkeypatch.setattr("collmbo_bot.store.past_calls._BATCH", 2)
    for key in "abc":
        begin(database, key)

    assert [past.request.key for past in past_calls(database)] == ["a", "b", "c"]


def test_a_terminal_expires_old_chats_and_leaves_slacks_turns_to_the_bot(database, url):
    begin(database, "slack", at=MONTHS_AGO).lease.finish()
    for key, at in (("old", MONTHS_AGO), ("recent", None)):
        chat = TurnQueue(database, TerminalSurface().name)
        Lease(database, chat.add(request(key, at=at), claim=True)).finish()

    with App(parse_settings({"DATABASE_URL": url, "SECRET_KEY": KEY})) as app:
        app.turn_service(TerminalSurface())

    assert keys(database) == {"slack", "recent"}


def test_a_short_retention_does_not_reset_a_running_limit(database):
    with database.write() as transaction:
        totals.charge(transaction, "call-a", "cap", ALICE.id, 5, database.clock.now())

    expire(database, 0)

    with database.read() as connection:
        assert totals.taken(connection, "cap", ALICE.id, 0, besides=()) == [5]
