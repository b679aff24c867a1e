"""Personal servers at scale: `python -m tests.benchmarks.personal`.

1,000 people are signed in, and 50 of them call a tool. The stand-in runs in a process of its own.
"""

import multiprocessing
import re
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from collmbo_bot.core.tools import Outcome
from collmbo_bot.oauth.client import Tokens
from collmbo_bot.oauth.keyring import Credential
from collmbo_bot.tools.connection import Pace
from tests.fakes.hosted.authorization import Consent
from tests.fakes.hosted.wealthfront import Wealthfront
from tests.oauth.rig import Process

PEOPLE = [f"U{number:04}" for number in range(1000)]
ACTIVE = PEOPLE[:50]


def serve(pipe):
    with Wealthfront() as bank:
        bank.auth.consents += [Consent(person, "client", ["read"], f"token-of-{person}") for person in PEOPLE]
        pipe.send(bank.url)
        pipe.recv()


def megabytes():
    return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def milliseconds(bot, person, name):
    started = time.perf_counter()
    assert bot.call(person, name).outcome is Outcome.OK
    return (time.perf_counter() - started) * 1000


def main():
    pipe, other = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(other,), daemon=True).start()
    url = pipe.recv()
    servers = {
        "own": {"url": url},
        "shared": {"url": url, "headers": {"Authorization": "Bearer token-of-U0000"}},
    }
    with TemporaryDirectory() as folder, Process(f"sqlite:///{folder}/bot.db", servers, Pace()) as bot:
        for person in PEOPLE:
            credential = Credential(tokens=Tokens(access=f"token-of-{person}"))
            bot.keyring.store().put(person, bot.identity, credential.packed())
        before = megabytes()
        first = [milliseconds(bot, person, "get_accounts-0") for person in ACTIVE]
        own = [milliseconds(bot, person, "get_accounts-0") for person in ACTIVE * 2]
        shared = [milliseconds(bot, None, "get_accounts-1") for _ in ACTIVE]
        print(f"memory added: {megabytes() - before:.0f} MB")
        for name, times in {"first call": first, "later call": own, "shared server's call": shared}.items():
            print(f"{name}: {statistics.median(times):.1f} ms (median)")


if __name__ == "__main__":
    main()
