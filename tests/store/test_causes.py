"""A turn's cause in the store, and format 1's flags that it replaces."""

import json
from contextlib import closing
from dataclasses import replace

import sqlalchemy as sa

from collmbo_bot.core.approvals import Vote
from collmbo_bot.core.causes import IncomingMessage, PlainPost, ScheduledRun
from collmbo_bot.store.lease import Lease
from collmbo_bot.store.schema import open_database
from collmbo_bot.store.tables import turns
from tests.store.formats.samples import load, sample
from tests.store.steps import ALICE, request

MESSAGE = {"message": {"thread": "1.0", "markup": "残高は 12 です。"}, "shared": False}
RUN = {"schedule": "s1", "title": "Look.", "dm": "D1", "channel": None}
WORDING = ["Scheduled: {title}", {"title": "Look."}]
# Format 1's origin, and the origin, cause and resumed leg that it becomes.
TURNS = {
    "plain": (MESSAGE | {"sharing": False}, MESSAGE, IncomingMessage(), None),
    "refused": (MESSAGE | {"refused": True}, MESSAGE, IncomingMessage(refused=True), None),
    "retried": (MESSAGE | {"resumed": 0}, MESSAGE, IncomingMessage(), 0),
    "run": (
        MESSAGE | {"run": RUN, "resumed": 0},
        MESSAGE,
        ScheduledRun(feature="schedule", id="s1", title="Look.", dm="D1", channel=None),
        None,
    ),
    "event": ({"bulletin": {"channel": "C1", "text": "fill"}}, {}, PlainPost(text="fill"), None),
    "alarm": (
        {"bulletin": {"channel": "C1", "text": "Scheduled: Look.", "wording": WORDING}},
        {},
        PlainPost(text="Scheduled: Look.", wording=WORDING),
        None,
    ),
    "share": (
        MESSAGE | {"sharing": True, "refused": True},
        {},
        PlainPost(text="残高は 12 です。", thread="1.0", shared=True),
        None,
    ),
}


def test_format_1_turns_keep_their_causes_and_a_schedule_loses_a_copied_retry(url):
    place = json.dumps({"source": {"origin": MESSAGE | {"resumed": 0, "sharing": False}}, "dm": "D1"})
    schema = "" if url.startswith("sqlite") else "public."
    rows = [
        f"INSERT INTO {schema}turns VALUES ('{key}', 'old', '{key}', 'c', 'C1', 'U1', 1, '{json.dumps(origin)}', "
        "NULL, 'queued', 1, 0, 0, NULL, 0, NULL, false, 0, 0, '{}');"
        for key, (origin, *_) in TURNS.items()
    ]
    rows.append(
        f"INSERT INTO {schema}schedules VALUES ('s1', 'U1', '{place}', '\"Look.\"', 'UTC', NULL, 1, '', '[]', "
        "NULL, false, 0, 0, NULL);"
    )
    load(url, sample(url, "1").read_text(encoding="utf-8") + "\n".join(rows))

    with closing(open_database(url)) as database, database.read() as connection:
        found = connection.execute(turns.select().where(turns.c.surface == "old")).all()
        stored = connection.scalar(sa.select(sa.table("schedules", sa.column("place", sa.JSON))))

    assert {row.id: [row.origin, row.cause, row.resumed_leg] for row in found} == {
        key: after for key, (_, *after) in TURNS.items()
    }
    assert stored == {"source": {"origin": MESSAGE}, "dm": "D1"}


def test_a_quick_retry_has_no_effect_on_a_turn_that_is_made_from_its_request(database, queue):
    first = queue.add(request("set-up"), claim=True)
    assert queue.resume(first.id, 0, ALICE) is Vote.COUNTED
    Lease(database, first).pause(shown=0)
    retried = queue.claim(first.id)
    Lease(database, retried).finish()

    run = queue.add(replace(retried.request, key="run"), claim=True)
    Lease(database, run).pause(shown=0)

    assert queue.due() == []


def test_the_words_of_a_post_are_not_kept_once_it_is_out(database, queue):
    turn = queue.add(replace(request("post"), cause=PlainPost(text="You hold 12.")), claim=True)
    assert turn.request.cause == PlainPost(text="You hold 12.")

    Lease(database, turn).finish()

    with database.read() as connection:
        assert connection.scalar(sa.select(turns.c.cause)) is None
