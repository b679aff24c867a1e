"""Two real bots on real PostgreSQL, while things break: `python -m tests.resilience.chaos --seed 1 --turns 500`.

The seed fixes the messages, the votes and the order of faults. It cannot fix what each fault happens to hit.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psycopg

import collmbo_bot
from tests.fakes.mcp_servers.scripted import McpServer
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.interactions import Card
from tests.harness import Bot, collmbo
from tests.programs import Postgres

FAULTS = ("kill", "sockets", "429", "5xx", "5xx_after_effect", "server", "lost_reply", "postgres", "kill")
SENDING = ("chat.postMessage", "chat.update", "chat.startStream", "chat.appendStream", "chat.stopStream")
TURNS_PER_FAULT = 6
SECONDS_PER_TURN = 0.25


@dataclass
class Job:
    number: int
    # chat, read, approve or deny.
    kind: str
    thread: object = None
    approved: bool = False
    clicked_at: float = 0


def answer(number):
    return f"Answer {number} begins, goes on for a good few words, and ends."


def respond(request):
    number, kind = re.search(r"job (\d+) (\w+)", request.text).groups()
    if request.results or kind == "chat":
        return say(answer(number))
    return call("look-0" if kind == "read" else "order-1", job=int(number))


class Chaos(ExitStack):
    def __init__(self, seed, turns):
        super().__init__()
        self.random = random.Random(seed)
        kinds = self.random.choices(("chat", "read", "approve", "deny"), (2, 3, 4, 1), k=turns)
        self.jobs = [Job(number, kind) for number, kind in enumerate(kinds)]
        self.faults, self.orders, self.unapproved = Counter(), Counter(), []
        self._writing = threading.Event()
        self.postgres = self.enter_context(Postgres())
        self.slack = self.enter_context(FakeSlack(redeliver_after=5, timeout=120))
        self.slack.duplicate_events = True
        self.servers = [self.enter_context(server) for server in self._servers()]
        model = self.enter_context(FakeModel("openai", first_token_delay=0.2, token_interval=0.05))
        model.respond_with(respond)
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.env = {"DATABASE_URL": self.postgres.new_database(), "SECRET_KEY": "k" * 32}
        self.env["MCP_SERVER_URL"] = "|".join(server.url for server in self.servers)
        self.env["PYTHONPATH"] = Path(collmbo_bot.__file__).parents[1]
        self.bots = [self.enter_context(Bot(self.folder, self.slack, model, self.env)) for _ in range(2)]

    def run(self):
        people = [self.slack.add_user(f"person{number}") for number in range(20)]
        channels = [self.slack.add_channel(f"channel{number}") for number in range(10)]
        for bot in self.bots:
            bot.ready()
        deck = []
        for job in self.jobs:
            who, where = self.random.choice(people), self.random.choice(channels)
            job.thread = self.slack.mention(f"job {job.number} {job.kind}", user=who, channel=where)
            self._vote()
            time.sleep(SECONDS_PER_TURN)
            if job.number % TURNS_PER_FAULT == TURNS_PER_FAULT - 1:
                deck = deck or self.random.sample(FAULTS, len(FAULTS))
                self._break(deck.pop())
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self._count("state = 'done'") < len(self.jobs):
            self._vote()
            time.sleep(0.5)

    def violations(self):
        found = [f"job {job.number}: {fault}\n{job.thread!r}" for job in self.jobs for fault in self._of(job)]
        found += [f"job {number}: ran unapproved" for number in self.unapproved]
        if (done := self._count("state = 'done'")) != len(self.jobs):
            found.append(f"{done} of {len(self.jobs)} turns are done")
        if (verified := collmbo("receipts", "verify", cwd=self.folder, env=self.env)).returncode:
            found.append(verified.stdout + verified.stderr)
        receipts = self._receipts()
        found += [
            f"job {number}: ran, and its receipts say {receipts.get(number)}"
            for number in self.orders
            if receipts.get(number) not in (["ok"], ["unknown"])
        ]
        for number, outcomes in receipts.items():
            said = " ".join(message.full_text for message in self.jobs[number].thread.bot_messages)
            if "ok" in outcomes and not self.orders[number]:
                found.append(f"job {number}: has a receipt, and never ran")
            if "unknown" in outcomes and "is unknown" not in said:
                found.append(f"job {number}: nobody was told that its outcome is unknown")
        found += [f"a bot exited:\n{bot.log[-2000:]}" for bot in self.bots if bot.process.poll() is not None]
        return found

    def summary(self):
        return {
            "turns": Counter(job.kind for job in self.jobs),
            "faults": self.faults,
            "resumed after an interruption": self._count("lease > leg + 1"),
            "writes that ran": self.orders.total(),
            "receipts": Counter(outcome for outcomes in self._receipts().values() for outcome in outcomes),
        }

    def _of(self, job):
        messages = job.thread.bot_messages
        said = "\n".join(message.text for message in messages)
        if said.count(answer(job.number)) != 1 or said.count("Answer") != 1:
            yield "not exactly one answer"
        if any(message.streaming or message.buttons for message in messages):
            yield "a stream or a card is still open"
        if self.orders[job.number] > 1:
            yield "its write ran twice"

    def _servers(self):
        """Reads and writes are apart, so that a fault meant for the next call hits one of each."""
        library, broker = McpServer(), McpServer()

        @library.tool(read_only=True)
        def look(job: int) -> str:
            time.sleep(0.4)
            return "nothing new"

        @broker.tool(destructive=True)
        def order(job: int) -> str:
            self.orders[job] += 1
            if not self.jobs[job].approved:
                self.unapproved.append(job)
            self._writing.set()
            time.sleep(0.6)
            return "filled"

        return library, broker

    def _vote(self):
        """People click twice, and again later if nothing seems to happen."""
        for job in self.jobs:
            if job.thread and job.kind in {"approve", "deny"} and time.monotonic() - job.clicked_at > 4:
                label = job.kind.title()
                with self.slack.changing():
                    cards = [Card(m, job.thread.user) for m in job.thread.bot_messages if label in m.buttons]
                for card in cards * 2:
                    job.approved, job.clicked_at = job.kind == "approve", time.monotonic()
                    card.click(label)

    def _break(self, fault):
        self.faults[fault] += 1
        bot, methods = self.random.choice(self.bots), self.random.sample(SENDING, 3)
        match fault:
            case "kill":
                # One that is still starting would have nothing to lose.
                bot.ready()
                self._await_a_write()
                bot.kill()
                bot.start()
            case "sockets":
                self.slack.drop_sockets()
            case "server":
                self._await_a_write()
                for server in self.servers:
                    server.stop()
                    server.start()
            case "lost_reply":
                for server in self.servers:
                    server.lose_next_reply()
            case "postgres":
                # A bot that starts without its database exits, and leaves the next try to its supervisor.
                for each in self.bots:
                    each.ready()
                self._await_a_write()
                self.postgres.stop("immediate")
                self.postgres.start()
            case _:
                for method in methods:
                    status, late = 429 if fault == "429" else 503, fault.endswith("effect")
                    self.slack.fail(method, status=status, times=2, after_effect=late)

    def _await_a_write(self):
        """A crash does the most harm just then."""
        self._writing.clear()
        for _ in range(20):
            self._vote()
            if self._writing.wait(0.2):
                return

    def _receipts(self):
        outcomes = {}
        for (line,) in self._query("SELECT line FROM receipts"):
            event, asker, *_ = json.loads(line)["parts"]
            outcomes.setdefault(json.loads(asker["arguments"])["job"], []).append(event["outcome"])
        return outcomes

    def _count(self, condition):
        return self._query(f"SELECT count(*) FROM turns WHERE {condition}")[0][0]

    def _query(self, sql):
        with psycopg.connect(self.env["DATABASE_URL"]) as connection:
            return connection.execute(sql).fetchall()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--log", type=Path, help="Keep the bots' logs in this file.")
    options = parser.parse_args()
    with Chaos(options.seed, options.turns) as chaos:
        chaos.run()
        violations = chaos.violations()
        print(json.dumps(chaos.summary(), indent=2), *violations, f"{len(violations)} violations.", sep="\n")
        if options.log:
            options.log.write_text("".join(bot.log for bot in chaos.bots))
    sys.exit(bool(violations))


if __name__ == "__main__":
    main()
