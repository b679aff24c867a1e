"""The command line."""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
import yaml

from tests.benchmarks import stores
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, WRITE, Incorrect, Job, result_for
from tests.benchmarks.servers import USUAL_TOOLS, generated_tools
from tests.benchmarks.sizes import policy
from tests.benchmarks.testbed import INSTANT, MIB, SECRET_KEY, Testbed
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
                times[name].append(run_command(command, folder, expected, POLICY=policy(10)).seconds)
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
            runs.append(run_command(command, folder, expected, DATABASE_URL=url, SECRET_KEY=SECRET_KEY))
    yield Figure(f"verify {count:,} receipts, start included", count / runs[1].seconds, "/s", least=5000)
    yield Figure(f"verify {count:,} receipts, memory", runs[1].memory, "MiB", runs[0].memory, times=1.1)


def policies(setup):
    """`collmbo policy test` with 100 rules and as many tests, and with ten times that."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for count in setup.size((100, 1000), (10, 100)):
            tests = [
                {"tool": WRITE, "arguments": {"key": f"k{n | 1}"}, "expect": "deny"} for n in range(count)
            ]
            Path(folder, "policy.yaml").write_text(
                yaml.safe_dump(json.loads(policy(count)) | {"tests": tests})
            )
            times.append(
                run_command([COLLMBO, "policy", "test"], folder, WRITE, POLICY="policy.yaml").seconds
            )
    yield Figure(f"collmbo policy test, {count:,} rules and tests", times[1], "s", times[0], times=10)


def connecting(setup):
    """The commands that connect to servers, with 3 tools and with 600."""
    many = generated_tools()
    for label, shelves in ("3 tools", [USUAL_TOOLS]), ("600 tools", [USUAL_TOOLS, many]):
        with Testbed(setup, INSTANT, shelves) as testbed:
            job = Job()
            testbed.jobs[job.id] = job
            [key, *_] = job.keys(0)
            commands = {
                "tools": (["tools"], shelves[-1][-1]["name"]),
                "call": (["call", f"{READ}-0", json.dumps({"key": key})], result_for(key)),
                "call run_code": (["call", "run_code", json.dumps({"code": "print(6 * 7)"})], "42"),
                "doctor": (["doctor"], "answers"),
                "doctor --live": (["doctor", "--live", testbed.slack.channel.id], "were streamed"),
            }
            for name, (arguments, expected) in commands.items():
                runs = [
                    run_command([COLLMBO, *arguments], testbed.folder, expected, **testbed.env)
                    for _ in range(3)
                ]
                yield Figure(f"collmbo {name}, {label}", median(run.seconds for run in runs), "s")
    with tempfile.TemporaryDirectory() as folder:
        run = run_command([COLLMBO, "demo"], folder, "BTC is at", typed="What is the price of BTC?\n")
    yield Figure("collmbo demo, one question", run.seconds, "s")


def stored(setup):
    """The commands that go through what is stored, with 10,000 steps and receipts and with ten times that."""
    for rows in setup.size((10_000, 100_000), (100, 1000)):
        with Testbed(setup, INSTANT, POLICY=policy(10)) as testbed:
            testbed.warm_up(Job(words=1, rounds=2, tool=WRITE))
            testbed.stop()
            stores.multiply_steps(testbed.database_url, rows)
            stores.multiply_receipts(testbed.database_url, rows)
            commands = {
                "policy replay": "calls",
                "receipts list": WRITE,
                "receipts totals": "ok",
                "receipts export": WRITE,
                "receipts export --format csv": WRITE,
                f"erase {testbed.slack.user.id}": f"theirs: {rows}",
            }
            for command, expected in commands.items():
                run = run_command([COLLMBO, *command.split()], testbed.folder, expected, **testbed.env)
                yield Figure(f"collmbo {command}, {rows:,} rows", run.seconds, "s")
                yield Figure(f"collmbo {command}, {rows:,} rows, memory", run.memory, "MiB")


def run_command(command, folder, expected, typed="", **variables):
    output, memory = Path(folder, "output"), 0
    (lines := Path(folder, "input")).write_text(typed)
    with output.open("w") as file, lines.open() as stdin:
        started, env = time.monotonic(), environment(**variables)
        process = psutil.Popen(command, cwd=folder, env=env, stdin=stdin, stdout=file, stderr=file)
        # Sampled, because the peak that the kernel reports includes the parent's size at the fork.
        while process.poll() is None:
            time.sleep(0.002)
            with suppress(psutil.NoSuchProcess):
                memory = max(memory, process.memory_info().rss)
        seconds = time.monotonic() - started
    if process.poll() or expected not in output.read_text():
        raise Incorrect(f"{command[1:]} printed: {output.read_text()[-2000:]}")
    return _Run(seconds, memory / MIB)
