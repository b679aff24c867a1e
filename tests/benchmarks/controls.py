"""What answers without a model: buttons, the slash command, the Home tab and the web pages."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import httpx
import yaml

from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import WRITE, Job
from tests.benchmarks.servers import USUAL_TOOLS, generated_tools
from tests.benchmarks.sizes import policy
from tests.benchmarks.testbed import INSTANT, Testbed
from tests.programs import free_port

# Half a round trip for the event, and half for what the bot sends.
_TO_SERVER = 0.02
# The same, and Slack's 40 ms.
_TO_SLACK = 0.06
# A request that is under way ends first: its first token, and two more for the other calls.
_MODELS_ROUND = 0.32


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
    return timed(lambda: testbed.slack.command("/collmbo").wait_for_reply())


def _home(testbed):
    return timed(testbed.slack.open_home)


def interrupting(setup):
    """Stop and a correction, while the model writes and while a call runs."""
    with Testbed(setup) as testbed:
        testbed.warm_up()
        for name, work, floor in (
            ("from Stop until the answer has ended", _stop, _TO_SLACK),
            ("from a correction until its confirmation", _confirmation, _TO_SLACK),
            ("from a correction until the model has it", _correction, _TO_SERVER + _MODELS_ROUND),
        ):
            yield Figure(
                name, 1000 * median(work(testbed) for _ in range(setup.size(5, 1))), "ms", 1000 * floor
            )


def _stop(testbed):
    testbed.ask(job := Job(words=1000))
    answer = job.thread.wait_for_message(lambda message: job.tokens[0] in message.text)
    choose(testbed, "stop", answer)
    return timed(lambda: testbed.slack.wait_for(lambda: "Stopped" in answer.text and not answer.streaming))


def _confirmation(testbed):
    testbed.ask(job := Job(words=1, rounds=1))
    testbed.slack.wait_for(lambda: job.received, every=0.005)
    testbed.ask(correction := Job(words=1), thread=job.thread)
    seconds = timed(job.thread.wait_for_ephemeral)
    testbed.wait([correction])
    return seconds


def _correction(testbed):
    """The model is about to ask for calls, which are then dropped."""
    testbed.ask(job := Job(words=1, rounds=1))
    testbed.slack.wait_for(lambda: job.requests, every=0.005)
    began = time.monotonic()
    testbed.ask(correction := Job(words=1), thread=job.thread)
    testbed.wait([correction])
    if job.received or not correction.answered:
        testbed.fail("the correction did not replace the request")
    return correction.requested_at - began


def choose(testbed, shortcut, message):
    """Choose a shortcut from a message's menu."""
    slack, fields = testbed.slack, {"channel": {"id": message.channel.id}, "message": message.wire()}
    with slack.changing():
        slack.interactions.send("message_action", slack.user, callback_id=shortcut, **fields)


def reloading(setup):
    """From saving a policy of 10 rules, and one of 1,000, until it is in force."""
    with Testbed(setup, INSTANT, POLICY="policy.yaml") as testbed:
        file, log = testbed.folder / "policy.yaml", testbed.folder / "log"
        file.write_text(policy(1))
        testbed.warm_up()
        for done, rules in enumerate((10, setup.size(1000, 100))):
            file.write_text(yaml.safe_dump(json.loads(policy(rules))))
            began = time.monotonic()
            while log.read_text().count("is reloaded") == done:
                if time.monotonic() - began > setup.patience:
                    testbed.fail("the policy was not reloaded")
                time.sleep(0.02)
            yield Figure(f"a reload of {rules:,} rules", time.monotonic() - began, "s", most=5)
        testbed.turn(Job(words=1, rounds=1, tool=WRITE))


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
            return 1000 * timed(lambda: client.get(path).raise_for_status())

        for path in "/healthz", "/readyz", "/metrics":
            yield Figure(path, median(probe(path) for _ in range(20)), "ms")
            burst, waits = threads.submit(testbed.together, [Job(rounds=2) for _ in range(50)]), []
            while not burst.done():
                waits.append(probe(path))
            testbed.check(burst.result())
            yield Figure(f"{path}, the slowest in a burst", max(waits), "ms")


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began
