"""Two real bots on real PostgreSQL, while things break: `python -m tests.resilience.chaos --seed 1 --turns 500`.

The seed fixes the messages, the votes and the order of faults. It cannot fix what each fault happens to hit.
"""

import argparse
import json
import os
import random
import re
import signal
import struct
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
from collmbo_bot.store.turns import LEASE_SECONDS
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.interactions import Card
from tests.harness import Bot, collmbo
from tests.programs import Postgres
from tests.resilience.chaos_servers import ERRORS, FILLED, NOTHING_NEW, Servers

FAULTS = ("kill", "sockets", "429", "5xx", "5xx_after_effect", "server", "lost_reply", "postgres", "kill")
FAULTS += ("pause", "clock", "hang", "error_after_effect", "clock", "error_after_effect")
SENDING = ("chat.postMessage", "chat.update", "chat.startStream", "chat.appendStream", "chat.stopStream")
TURNS_PER_FAULT = 6
SECONDS_PER_TURN = 0.25
CALL_SECONDS = 6
CLOCK_OFFSETS = (-3600, -60, -5, 0, 5, 60, 3600)
TOOLS = {"read": "look-0", "approve": "order-1", "deny": "order-1", "allowed": "allowed_order-1"}
NOT_SENT, MAY_HAVE_RUN = ("refused", "blocked", "unsent"), (["ok"], ["failed"], ["unknown"])
POLICY = "rules: [{name: No card, tool: allowed_order, then: allow}]"


@dataclass
class Job:
    number: int
    # chat, or one of TOOLS.
    kind: str
    thread: object = None
    # The one card that its person approves. They deny any other.
    approved: object = None
    clicked_at: float = 0


def answer(number):
    return f"Answer {number} begins, goes on for a good few words, and ends."


def respond(request):
    """A model that tries a failed call twice more, whatever it is told."""
    number, kind = re.search(r"job (\d+) (\w+)", request.text).groups()
    last = request.results[-1] if request.results else ""
    if kind == "chat" or len(request.results) > 2 or last in (FILLED, NOTHING_NEW) or "denied" in last:
        return say(answer(number))
    return call(TOOLS[kind], job=int(number))


class Chaos(ExitStack):
    def __init__(self, seed, turns):
        super().__init__()
        self.random = random.Random(seed)
        kinds = self.random.choices(("chat", *TOOLS), (2, 2, 3, 1, 3), k=turns)
        self.jobs = [Job(number, kind) for number, kind in enumerate(kinds)]
        self.faults, self.servers = Counter(), Servers()
        self.orders = self.servers.orders
        self._paused = None
        self.postgres = self.enter_context(Postgres())
        self.slack = self.enter_context(FakeSlack(redeliver_after=5, timeout=120))
        self.slack.duplicate_events = True
        for server in self.servers:
            self.enter_context(server)
        model = self.enter_context(FakeModel("openai", first_token_delay=0.2, token_interval=0.05))
        model.respond_with(respond)
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.env = {"DATABASE_URL": self.postgres.new_database(), "SECRET_KEY": "k" * 32}
        self.env["MCP_SERVER_URL"] = "|".join(server.url for server in self.servers)
        self.env |= {"POLICY": POLICY, "MCP_TIMEOUT_SECONDS": CALL_SECONDS}
        self.bots = [self._start_bot(model, Path(self.folder, f"clock-{number}")) for number in range(2)]

    def _start_bot(self, model, clock):
        clock.write_bytes(bytes(8))
        path = (
            f"{Path(__file__).with_name('stepped_clock')}{os.pathsep}{Path(collmbo_bot.__file__).parents[1]}"
        )
        return self.enter_context(
            Bot(self.folder, self.slack, model, self.env, PYTHONPATH=path, CLOCK_OFFSET=clock)
        )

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
        self._await_the_paused()
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self._count("state = 'done'") < len(self.jobs):
            self._vote()
            time.sleep(0.5)
        # A process that woke late may still be repairing what it wrote.
        time.sleep(3)

    def violations(self):
        found = [f"job {job.number}: {fault}\n{job.thread!r}" for job in self.jobs for fault in self._of(job)]
        if (done := self._count("state = 'done'")) != len(self.jobs):
            found.append(f"{done} of {len(self.jobs)} turns are done")
        if (verified := collmbo("receipts", "verify", cwd=self.folder, env=self.env)).returncode:
            found.append(verified.stdout + verified.stderr)
        receipts = self._receipts()
        found += [
            f"job {number}: ran, and its receipts say {receipts.get(number)}"
            for number in self.orders
            if [each for each in receipts.get(number, ()) if each not in NOT_SENT] not in MAY_HAVE_RUN
        ]
        for number, outcomes in receipts.items():
            said = " ".join(message.full_text for message in self.jobs[number].thread.bot_messages)
            if "ok" in outcomes and not self.orders[number]:
                found.append(f"job {number}: has a receipt, and never ran")
            if "ok" in outcomes and number in self.servers.failed:
                found.append(f"job {number}: its receipt says ok, and its server answered with an error")
            if {"unknown", "failed"} & set(outcomes) and "may have run" not in said:
                found.append(f"job {number}: nobody was told that it may have run")
        found += [f"a bot exited:\n{bot.log[-2000:]}" for bot in self.bots if bot.process.poll() is not None]
        return found

    def summary(self):
        return {
            "turns": Counter(job.kind for job in self.jobs),
            "faults": self.faults,
            "resumed after an interruption": self._count("lease > leg + 1"),
            "writes that ran": self.orders.total(),
            "writes that ran and answered with an error": len(self.servers.failed),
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
        if self.orders[job.number] and job.kind != "allowed" and not job.approved:
            yield "its write ran unapproved"

    def _vote(self):
        """People click twice, and again later if nothing seems to happen."""
        for job in self.jobs:
            if job.thread and time.monotonic() - job.clicked_at > 4:
                with self.slack.changing():
                    cards = [Card(m, job.thread.user) for m in job.thread.bot_messages if "Deny" in m.buttons]
                for card in cards * 2:
                    if job.kind == "approve":
                        job.approved = job.approved or card.message.ts
                    job.clicked_at = time.monotonic()
                    card.click("Approve" if card.message.ts == job.approved else "Deny")

    def _break(self, fault):
        self.faults[fault] += 1
        bot, methods = self.random.choice(self.bots), self.random.sample(SENDING, 3)
        if fault in ("kill", "pause", "postgres"):
            self._await_the_paused()
            # A bot that is still starting has nothing to lose, and exits if it finds no database.
            for each in self.bots:
                each.ready()
            self._await_a_write()
        match fault:
            case "kill":
                bot.kill()
                bot.start()
            case "pause":
                bot.process.send_signal(signal.SIGSTOP)
                self._paused = threading.Timer(LEASE_SECONDS + 5, bot.process.send_signal, [signal.SIGCONT])
                self._paused.start()
            case "postgres":
                self.postgres.stop("immediate")
                self.postgres.start()
            case "clock":
                with Path(bot.env["CLOCK_OFFSET"]).open("r+b") as clock:
                    clock.write(struct.pack("q", self.random.choice(CLOCK_OFFSETS)))
            case _:
                self._break_a_service(fault, methods)

    def _break_a_service(self, fault, methods):
        match fault:
            case "hang":
                self.servers.hang(CALL_SECONDS + 3)
            case "error_after_effect":
                self.servers.errors += self.random.sample(ERRORS, 3)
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
            case _:
                for method in methods:
                    status, late = 429 if fault == "429" else 503, fault.endswith("effect")
                    self.slack.fail(method, status=status, times=2, after_effect=late)

    def _await_the_paused(self):
        while self._paused and self._paused.is_alive():
            self._vote()
            self._paused.join(0.5)

    def _await_a_write(self):
        """A crash does the most harm just then."""
        self.servers.writing.clear()
        for _ in range(20):
            self._vote()
            if self.servers.writing.wait(0.2):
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
