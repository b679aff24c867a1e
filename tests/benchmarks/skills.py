"""What a large folder of skills costs."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Job
from tests.benchmarks.testbed import INSTANT, Testbed


def skills(setup):
    """The bot's CPU for a turn and while idle, with 200 skills and with none."""
    count = setup.size(200, 10)
    with TemporaryDirectory() as folder:
        write_skills(Path(folder), count)
        (turn, idle), (plain_turn, plain_idle) = _cpu(setup, SKILLS=folder), _cpu(setup)
    yield Figure(f"CPU for a turn, {count} skills", turn, "ms", plain_turn, over=10)
    yield Figure(f"idle CPU, {count} skills", idle, "ms/s", plain_idle)


def write_skills(folder, count):
    for number in range(count):
        (skill := folder / f"skill-{number}").mkdir()
        description = f"Prepares report {number}. " + "Use it when someone asks for that report. " * 6
        head = f"---\nname: {skill.name}\ndescription: {description}\n---\n"
        (skill / "SKILL.md").write_text(head + "Take the next step.\n" * 300)


def _cpu(setup, **variables):
    turns, seconds = setup.size(60, 2), setup.size(5, 1)
    with Testbed(setup, INSTANT, **variables) as testbed:
        testbed.warm_up()
        before = testbed.cpu
        time.sleep(seconds)
        idle = (testbed.cpu - before) / seconds
        before, began = testbed.cpu, time.monotonic()
        for _ in range(turns):
            testbed.turn(Job(words=1))
        busy = testbed.cpu - before - idle * (time.monotonic() - began)
    return 1000 * busy / turns, 1000 * idle
