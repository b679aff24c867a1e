"""What a hung server, and the largest results and files, cost everyone else."""

import json
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.benchmarks.controls import approve
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, Job
from tests.benchmarks.servers import USUAL_TOOLS
from tests.benchmarks.testbed import INSTANT, MIB, Testbed
from tests.files import samples

_MOST_MIB = 800e6 / MIB
# In characters, which come to 30 MB on the wire.
_BULK = 24_000_000


def hung(setup):
    """Chat, another server's calls and an approved order, with 200 calls hung on one server, against none."""
    with Testbed(setup, shelves=[USUAL_TOOLS] * 2) as testbed:
        testbed.warm_up()
        works = {
            "chat": lambda: testbed.turn(Job(words=3)).last_word,
            "another server's calls": lambda: testbed.turn(Job(words=3, rounds=1)).last_word,
            "from Approve until another server has the order": lambda: approve(testbed),
        }

        def timed():
            return {name: median(work() for _ in range(setup.size(5, 1))) for name, work in works.items()}

        before = timed()
        jobs = [Job(rounds=1, calls=1, tool=f"{READ}-1", hangs=True) for _ in range(200)]
        # The first sixty are in the channel and from the person that are measured.
        places = [0] * 60 + list(range(1, 141))
        testbed.add_places(141)
        for job, place in zip(jobs, places, strict=True):
            testbed.ask(job, place)
        deadline = time.monotonic() + 3 * setup.patience
        while not all(job.received for job in jobs):
            if time.monotonic() > deadline:
                testbed.fail("not all of the calls reached the hung server")
            time.sleep(0.1)
        time.sleep(1)
        for name, seconds in timed().items():
            yield Figure(f"200 calls hung: {name}", 1000 * seconds, "ms", 1000 * before[name], over=50)
        yield Figure("200 calls hung: memory", testbed.memory, "MiB", most=_MOST_MIB)
        testbed.bots[0].kill()


def memory(setup):
    """The process's peak with results of 30 MB, over HTTP and stdio, and with CSV files of 47 MB."""
    count, setup = setup.size(36, 6), replace(setup, patience=600)
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        testbed.turn(Job(words=1, rounds=1, calls=count, bulk=_BULK, notices=True))
        yield _peak(testbed, f"one round of {count} results of 30 MB")
        if not setup.postgres:
            size = sum(file.stat().st_size for file in testbed.folder.glob(".collmbo/collmbo.db"))
            yield Figure("the database after that turn", size / MIB, "MiB", most=200)
        testbed.check(
            testbed.together(
                [Job(words=1, rounds=1, calls=1, bulk=_BULK, notices=True) for _ in range(count // 3)]
            )
        )
        yield _peak(testbed, f"{count // 3} turns with one such result each")
        content = samples.csv(samples.trades(1_740_000)).encode("cp932")
        jobs = [Job(words=1, context=("Columns: id",), notices=True) for _ in range(setup.size(10, 3))]
        for job in jobs:
            testbed.ask(job, thread=testbed.slack.post("", files={"trades.csv": content}, silent=True))
        testbed.wait(jobs)
        testbed.check(jobs)
        yield _peak(testbed, f"{len(jobs)} CSV files of {len(content) / 1e6:.0f} MB at once")
    server = {
        "command": sys.executable,
        "args": ["-m", "tests.benchmarks.bulky_server"],
        "env": {"PYTHONPATH": str(Path(__file__).parents[2])},
    }
    config = json.dumps({"mcpServers": {"bulky": server}})
    with Testbed(setup, INSTANT, shelves=(), MCP_CONFIG=config) as testbed:
        testbed.warm_up(Job(words=1))
        testbed.ask(job := Job(words=1, rounds=1, calls=count))
        testbed.wait([job])
        if not job.answered:
            testbed.fail("the results did not reach the model")
        yield _peak(testbed, f"one round of {count} JSON tables of 30 MB, over stdio")


def _peak(testbed, name):
    """The most that Linux has seen the process hold, since this was last asked."""
    process = Path(f"/proc/{testbed.bots[0].pid}")
    kibibytes = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])
    (process / "clear_refs").write_text("5")
    return Figure(name, kibibytes / 1024, "MiB", most=_MOST_MIB)
