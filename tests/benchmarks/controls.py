"""What answers without a model: buttons, the slash command, the Home tab and the web pages."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import httpx

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import WRITE, Job
from tests.benchmarks.servers import USUAL_TOOLS, generated_tools
from tests.benchmarks.testbed import Testbed
from tests.programs import free_port

# Half a round trip for the event, and half for what the bot sends.
_TO_SERVER = 0.02
# The same, and Slack's 40 ms.
_TO_SLACK = 0.06


def controls(setup):
    """Approve, `/collmbo` and the Home tab, with 3 tools and with 600."""
    for label, shelves in ("3 tools", [USUAL_TOOLS]), ("600 tools", [USUAL_TOOLS, generated_tools()]):
        with Testbed(setup, shelves=shelves) as testbed:
            testbed.warm_up()
            for name, work, floor in (
                ("from Approve until the server has the call", approve, _TO_SERVER),
                ("/collmbo", _command, _TO_SLACK),
                ("the Home tab", _home, _TO_SLACK),
            ):
                seconds = median(work(testbed) for _ in range(setup.size(5, 1)))
                yield Figure(f"{name}, {label}", 1000 * seconds, "ms", 1000 * floor)


def approve(testbed):
    testbed.ask(job := Job(words=1, rounds=1, calls=1, tool=WRITE))
    card = job.thread.wait_for_card()
    # A person reads a card first.
    time.sleep(0.3)
    clicked_at = time.monotonic()
    card.click("Approve")
    testbed.wait([job])
    if fault := job.fault_in_calls:
        testbed.fail(fault)
    return job.received_at - clicked_at


def _command(testbed):
    return _timed(lambda: testbed.slack.command("/collmbo").wait_for_reply())


def _home(testbed):
    return _timed(testbed.slack.open_home)


def web(setup):
    """Liveness, readiness and metrics: idle, and the slowest during a burst."""
    port = free_port()
    with (
        Testbed(setup, PORT=port) as testbed,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
        ThreadPoolExecutor() as threads,
    ):
        testbed.warm_up()

        def probe(path):
            time.sleep(0.02)
            return 1000 * _timed(lambda: client.get(path).raise_for_status())

        for path in "/healthz", "/readyz", "/metrics":
            yield Figure(path, median(probe(path) for _ in range(20)), "ms")
            burst, waits = threads.submit(testbed.together, [Job(rounds=2) for _ in range(50)]), []
            while not burst.done():
                waits.append(probe(path))
            testbed.check(burst.result())
            yield Figure(f"{path}, the slowest in a burst", max(waits), "ms")


def _timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began
