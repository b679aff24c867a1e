"""What schedules cost while none is due."""

import time
from contextlib import closing

from collmbo_bot.core.turns import Request
from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.features.standing.instruction import PostTarget
from collmbo_bot.store.schema import open_database
from tests.benchmarks.figures import Figure
from tests.benchmarks.testbed import INSTANT, Testbed

_PLACE = PostTarget(Request("C1:1", "C1:1", "C1", "U1", 1.0), "D1", "C1")


def schedules(setup):
    """The CPU of an idle bot with 10,000 schedules, against the same process with none."""
    count, seconds = setup.size(10_000, 200), setup.size(20, 2)
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        empty = _idle_cpu(testbed, seconds)
        with closing(open_database(testbed.database_url)) as database:
            store, tomorrow = Schedules(database, "slack"), time.time() + 86400
            for n in range(count):
                store.add(Schedule(f"s{n}", f"U{n}", _PLACE, "Look.", "UTC", "0 8 * * *", tomorrow + n), 1)
        # CPU time is counted in steps of 10 ms, and two runs differ by a few of them.
        yield Figure(f"idle CPU, {count:,} schedules", _idle_cpu(testbed, seconds), "ms/s", empty, over=2)


def _idle_cpu(testbed, seconds):
    before = testbed.cpu
    time.sleep(seconds)
    return 1000 * (testbed.cpu - before) / seconds
