"""What a large folder of skills and many saved notes cost together."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from collmbo_bot.features.memory.note import MAX_NOTES, WORKSPACE
from collmbo_bot.features.memory.store import notes as table
from collmbo_bot.store.schema import open_database
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, Testbed


def skills(setup):
    """The bot's CPU for a turn and while idle, with 200 skills and 10,000 notes, and with neither."""
    count, notes = setup.size(200, 10), setup.size(10_000, 200)
    with TemporaryDirectory() as folder:
        write_skills(Path(folder), count)
        (turn, idle), (plain_turn, plain_idle) = _cpu(setup, notes, SKILLS=folder), _cpu(setup)
    yield Figure(f"CPU for a turn, {count} skills and {notes:,} notes", turn, "ms", plain_turn, over=10)
    yield Figure(f"idle CPU, {count} skills", idle, "ms/s", plain_idle)


def write_skills(folder, count):
    for number in range(count):
        (skill := folder / f"skill-{number}").mkdir()
        description = f"Prepares report {number}. " + "Use it when someone asks for that report. " * 6
        head = f"---\nname: {skill.name}\ndescription: {description}\n---\n"
        (skill / "SKILL.md").write_text(head + "Take the next step.\n" * 300)


def add_notes(testbed, count):
    """Fill the notes of the channel and the workspace, and give the rest to people."""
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


def _cpu(setup, notes=0, **variables):
    turns, seconds = setup.size(60, 2), setup.size(5, 1)
    with Testbed(setup, INSTANT, **variables) as testbed:
        testbed.warm_up()
        if notes:
            add_notes(testbed, notes)
        testbed.turn(Job(words=1))
        before = testbed.cpu
        time.sleep(seconds)
        idle = (testbed.cpu - before) / seconds
        before, began = testbed.cpu, time.monotonic()
        for _ in range(turns):
            testbed.turn(Job(words=1))
        busy = testbed.cpu - before - idle * (time.monotonic() - began)
    return 1000 * busy / turns, 1000 * idle
