"""What saved notes add to a turn."""

from contextlib import closing

from collmbo_bot.features.memory.note import MAX_NOTES, WORKSPACE
from collmbo_bot.features.memory.store import notes as table
from collmbo_bot.store.schema import open_database
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, Testbed


def notes(setup):
    """A turn's CPU with 10,000 notes, its channel's and the workspace's being full, against one with none."""
    count, turns = setup.size(10_000, 200), setup.size(100, 5)
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        none = _cpu_of_a_turn(testbed, turns)
        add_notes(testbed, count)
        yield Figure(f"a turn's CPU, {count:,} notes", _cpu_of_a_turn(testbed, turns), "ms", none, over=10)


def add_notes(testbed, count):
    owners = [("workspace", WORKSPACE), ("channel", testbed.slack.channel.id)]
    owners += [("person", f"U{number}") for number in range(count // MAX_NOTES - len(owners))]
    usual = {"text": "The weekly report goes out on Friday, in euros.", "author": "U0", "outside": False}
    rows = [
        {"id": f"{owner}-{number}", "scope": scope, "owner": owner, "saved_at": number, **usual}
        for scope, owner in owners
        for number in range(MAX_NOTES)
    ]
    with closing(open_database(testbed.database_url)) as database, database.write() as connection:
        connection.execute(table.insert(), rows)


def _cpu_of_a_turn(testbed, turns):
    testbed.turn(Job(words=1, rounds=0))
    before = testbed.cpu
    for _ in range(turns):
        testbed.turn(Job(words=1, rounds=0))
    return 1000 * (testbed.cpu - before) / turns
