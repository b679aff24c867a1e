"""The command line."""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Incorrect
from tests.benchmarks.sizes import policy
from tests.benchmarks.stage import MIB, SECRET_KEY
from tests.guard.receipts.books import Book, order
from tests.harness import COLLMBO, environment

# Each command, and what its output must hold.
_LIGHT = {"--help": "manifest", "manifest": "chat:write", "policy check": "Rules: 10"}


class _Run(NamedTuple):
    seconds: float
    memory: float


def cli(setup):
    """The start of the light commands, against importing Typer and pydantic-settings."""
    commands = {"floor": ([sys.executable, "-c", "import typer, pydantic_settings"], "")}
    commands |= {name: ([COLLMBO, *name.split()], expected) for name, expected in _LIGHT.items()}
    times = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        # In turns, so that a busy moment slows all alike.
        for _ in range(setup.size(7, 1)):
            for name, (command, expected) in commands.items():
                times[name].append(_run(command, folder, expected, POLICY=policy(10)).seconds)
    for name in _LIGHT:
        yield Figure(f"collmbo {name}", median(times[name]), "s", median(times["floor"]), times=2)


def verify(setup):
    """`collmbo receipts verify` on 50,000 receipts, and its memory against a tenth of them."""
    count, runs, written = setup.size(50_000, 5_000), [], 0
    with tempfile.TemporaryDirectory() as folder:
        url = setup.postgres.new_database() if setup.postgres else f"sqlite:///{folder}/collmbo.db"
        for total in count // 10, count:
            with Book(url) as book:
                for start in range(written, written := total, 500):
                    book.add(*(order(n, symbol="BTC", size_usd=n) for n in range(start, start + 500)))
            command, expected = [COLLMBO, "receipts", "verify"], f"Verified {total:,} receipts"
            runs.append(_run(command, folder, expected, DATABASE_URL=url, SECRET_KEY=SECRET_KEY))
    yield Figure(f"verify {count:,} receipts, start included", count / runs[1].seconds, "/s", least=5000)
    yield Figure(f"verify {count:,} receipts, memory", runs[1].memory, "MiB", runs[0].memory, times=1.1)


def _run(command, folder, expected, **variables):
    output, memory = Path(folder, "output"), 0
    with output.open("w") as file:
        started = time.monotonic()
        process = psutil.Popen(command, cwd=folder, env=environment(**variables), stdout=file, stderr=file)
        # Sampled, because the peak that the kernel reports includes the parent's size at the fork.
        while process.poll() is None:
            time.sleep(0.002)
            with suppress(psutil.NoSuchProcess):
                memory = max(memory, process.memory_info().rss)
        seconds = time.monotonic() - started
    if process.poll() or expected not in output.read_text():
        raise Incorrect(f"{command[1:]} printed: {output.read_text()}")
    return _Run(seconds, memory / MIB)
