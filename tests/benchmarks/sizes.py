"""What size adds. Each floor is the same work at the small size, measured in the same run."""

import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from collmbo_bot.slack.client import SlackClient
from collmbo_bot.slack.lookups import all_messages
from tests.benchmarks import stores
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import READ, WRITE, Job
from tests.benchmarks.servers import USUAL_TOOLS, generated_tools
from tests.benchmarks.testbed import INSTANT, LONG_ANSWERS, QUICK_MODEL, USUAL, Testbed

_ALLOW = {"name": "Orders", "tool": WRITE, "then": "allow"}


def policy(rules):
    """One rule allows the write. Of the others, half name other tools, and half must look at its argument."""
    others = [
        {
            "name": f"Rule {n}",
            "tool": WRITE if n % 2 else f"tool_{n}_*",
            "when": {"key": f"k{n}"},
            "then": "deny",
        }
        for n in range(1, rules)
    ]
    return json.dumps({"rules": [*others, _ALLOW]})


def calls(setup):
    """A read and an allowed write through the whole path, also with 1,000 rules and a million receipts."""
    receipts = setup.size(1_000_000, 10_000)
    with Testbed(setup, INSTANT, POLICY="policy.yaml") as testbed:
        for rules, label in (1, ""), (1000, f", 1,000 rules, {receipts:,} receipts"):
            (testbed.folder / "policy.yaml").write_text(policy(rules))
            if label:
                stores.multiply_receipts(testbed.database_url, receipts)
            testbed.warm_up(Job(words=1, rounds=2, tool=WRITE))
            # In turn, because the machine's speed drifts by more than what is measured.
            with _bare(testbed) as bare:
                runs = [
                    (bare(_rounds(READ)), testbed.turn(_rounds(READ)), testbed.turn(_rounds(WRITE)))
                    for _ in range(setup.size(16, 2))
                ]
            floor, read, write = map(_gap, zip(*runs[1:], strict=True))
            yield Figure("a read" + label, read, "ms", floor, over=10)
            yield Figure("a write" + label, write, "ms", floor, over=10)
            testbed.stop()


def _rounds(tool):
    return Job(words=1, rounds=10, calls=1, tool=tool)


def _gap(jobs):
    """From the model's asking for a call until it has the result. The wire shows nothing finer."""
    return 1000 * median(gap for job in jobs for gap in job.gaps)


@contextmanager
def _bare(testbed):
    script = [sys.executable, "-P", Path(__file__).with_name("bare.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(script, env=testbed.env, **pipes) as process:

        def run(job):
            testbed.jobs[job.id] = job
            print(job.text, file=process.stdin, flush=True)
            if (answer := process.stdout.readline().strip()) != job.tokens[0]:
                testbed.fail(f"the bare calls gave {answer!r}")
            return job

        yield run


def catalogue(setup):
    """A turn with 600 tools on ten servers, against 3 tools."""
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        few = _short_turn(testbed)
    tools = generated_tools()
    with Testbed(setup, INSTANT, [tools[start : start + 60] for start in range(0, 600, 60)]) as testbed:
        testbed.warm_up(Job(words=1, rounds=1, tool=tools[-1]["name"]))
        yield Figure("a turn with 600 tools", _short_turn(testbed), "ms", few, over=50)
        size = max(job.spec_size for job in testbed.jobs.values())
        yield Figure("specs in a request, 600 tools", size, "chars", most=30_000)


def thread(setup):
    """A turn in a thread of 500 messages, half of them stored answers, against a new thread and Slack's paging."""
    messages = setup.size(500, 40)
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up(first := Job(words=40, rounds=1))
        for number in range(1, messages // 2):
            last = testbed.turn(Job(words=40, rounds=int(number % 5 == 0), calls=1), first.thread)
        # A new process has spent none of Slack's quotas, and has nothing of this thread in memory.
        testbed.stop()
        testbed.warm_up()
        new = _short_turn(testbed)
        long = _short_turn(testbed, first.thread, context=(first.id, last.tokens[0]))
        paging = _paging(testbed, first.thread)
        yield Figure(f"a turn in a thread of {messages} messages", long, "ms", new + paging, over=50)


def _paging(testbed, thread):
    """What it takes any client to be handed the thread."""
    times = []
    with closing(SlackClient(testbed.slack.bot_token, testbed.env["SLACK_API_URL"])) as client:
        for _ in range(7):
            began = time.perf_counter()
            all_messages(client, "conversations.replies", channel=thread.channel.id, ts=thread.ts)
            times.append(1000 * (time.perf_counter() - began))
    return median(times)


def million(setup):
    """A turn with a million stored steps and as many receipts, against an empty database."""
    rows, times = setup.size(1_000_000, 10_000), []
    with Testbed(setup, INSTANT, POLICY=policy(1)) as testbed:
        for full in False, True:
            if full:
                stores.multiply_steps(testbed.database_url, rows)
                stores.multiply_receipts(testbed.database_url, rows)
            testbed.warm_up(Job(words=1, rounds=2, tool=WRITE))
            times.append(_short_turn(testbed, count=12, rounds=2, tool=WRITE))
            testbed.stop()
    # "As fast", within what two runs differ by.
    yield Figure(f"a turn with {rows:,} steps and receipts", times[1], "ms", times[0], times=1.15)


def servers(setup):
    """Ten servers that each take a second to greet, against one: from first contact to the last tool list."""
    spans = []
    for count in 1, 10:
        with Testbed(setup, replace(USUAL, greeting=1), [USUAL_TOOLS] * count) as testbed:
            testbed.warm_up(Job(words=1, rounds=1, tool=f"{READ}-{count - 1}"))
            if len(testbed.servers.listed_at) < count:
                testbed.fail("some servers were never asked for their tools")
            spans.append(max(testbed.servers.listed_at.values()) - testbed.servers.first_contact)
    yield Figure("ten servers connect", spans[1], "s", spans[0], times=1.25)


def answers(setup):
    """Answers of 1,000 and 10,000 words from a quick model, against the model's own time."""
    with Testbed(setup, QUICK_MODEL) as testbed:
        testbed.warm_up()
        for words in setup.size(LONG_ANSWERS, (200,)):
            job = testbed.turn(Job(words=words))
            yield Figure(f"an answer of {words:,} words", job.last_word, "s", words * QUICK_MODEL.token)


def results(setup):
    """A turn whose call returns 100,000 characters and ten times that, against a short result."""
    with Testbed(setup, INSTANT) as testbed:
        testbed.warm_up()
        short = _short_turn(testbed, count=4, rounds=1, calls=1)
        for bulk in 100_000, 1_000_000:
            long = _short_turn(testbed, count=4, rounds=1, calls=1, bulk=bulk)
            yield Figure(f"a result of {bulk:,} characters", long, "ms", short)


def _short_turn(testbed, thread=None, count=7, **job):
    jobs = [testbed.turn(Job(words=1, **job), thread) for _ in range(testbed.setup.size(count, 3))]
    return 1000 * median(job.last_word for job in jobs)
