"""`collmbo chat` on a pseudo-terminal, where it draws as it does for a person."""

import os
import pty
import select
import subprocess
import time
from contextlib import contextmanager
from statistics import median

from tests.benchmarks import turns
from tests.benchmarks.figures import Figure
from tests.benchmarks.jobs import Incorrect, Job
from tests.benchmarks.testbed import LONG_ANSWERS, QUICK_MODEL, Testbed
from tests.harness import COLLMBO

# Of each floor in Slack: the event's trip, and the trip to Slack with its 40 ms.
_SLACKS_SHARE = 0.06


def terminal(setup):
    """First word, chat, tools and long answers in `collmbo chat`."""
    with Testbed(setup) as testbed, chat(testbed) as ask:
        chats = [ask(Job()) for _ in range(setup.size(5, 1))]
        tools = [ask(Job(rounds=2)) for _ in range(setup.size(3, 1))]
    for name, waits, floor, target in (
        ("first word", [first for first, _ in chats], turns.FIRST_WORD, 1.10),
        ("chat", [last for _, last in chats], turns.CHAT, 1.035),
        ("tools", [last for _, last in tools], turns.TOOLS, 1.05),
    ):
        yield Figure(f"terminal, {name}", median(waits), "s", floor - _SLACKS_SHARE, times=target)
    with Testbed(setup, QUICK_MODEL) as testbed, chat(testbed) as ask:
        for words in setup.size(LONG_ANSWERS, (200,)):
            _, last = ask(Job(words=words))
            yield Figure(f"terminal, an answer of {words:,} words", last, "s", words * QUICK_MODEL.token)


@contextmanager
def chat(testbed):
    """Start `collmbo chat`, and give the function that asks it for a job."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = testbed.env | {"TERM": "xterm-256color"}

    def ask(job):
        """The seconds until its first word and its last."""
        testbed.jobs[job.id] = job
        os.write(ours, f"{job.text}\n".encode())
        asked_at, waits, unread = time.monotonic(), [], b""
        for text in job.tokens[0], job.tokens[-1].strip(), "> ":
            while text.encode() not in unread:
                if job.complaint:
                    raise Incorrect(job.complaint)
                if not select.select([ours], [], [], testbed.setup.patience)[0]:
                    raise Incorrect(f"the terminal never showed {text!r}, but {unread!r}")
                unread = unread[-2000:] + os.read(ours, 65536)
            waits.append(time.monotonic() - asked_at)
            unread = unread.partition(text.encode())[2]
        if job.fault_in_calls:
            raise Incorrect(job.fault_in_calls)
        return waits[:2]

    with subprocess.Popen([COLLMBO, "chat"], cwd=testbed.folder, env=env, **streams) as process:
        try:
            ask(Job(words=3, rounds=1))
            yield ask
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
