"""The stand-ins behind their relays, and the bot's processes in front of them."""

import asyncio
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
from aiohttp import web

from tests.benchmarks.jobs import Incorrect, Job
from tests.benchmarks.model import Model
from tests.benchmarks.relay import Network, relay
from tests.benchmarks.servers import USUAL_TOOLS, Servers
from tests.fakes.slack import FakeSlack
from tests.harness import COLLMBO, environment

MIB = 2**20
SECRET_KEY = "k" * 32
COLLMBO_RUN = (COLLMBO, "run")
BASELINE = (sys.executable, "-P", str(Path(__file__).with_name("baseline.py")))


@dataclass(frozen=True)
class Delays:
    """In seconds."""

    network: Network
    slack: float = 0
    first_token: float = 0
    token: float = 0
    call: float = 0
    greeting: float = 0


USUAL = Delays(Network(round_trip=0.02, handshake=0.04), slack=0.04, first_token=0.3, token=0.01, call=0.5)
# For works that measure the difference between two turns, or that need thousands.
INSTANT = Delays(Network(0, 0))
QUICK_MODEL = Delays(Network(0, 0), token=0.002)
LONG_ANSWERS = (1_000, 10_000)


@dataclass(frozen=True)
class Setup:
    command: tuple = COLLMBO_RUN
    quick: bool = False
    # A tests.programs.Postgres. Without one, the bot keeps its default SQLite file.
    postgres: object = None
    # A folder for py-spy's profiles.
    profiles: Path | None = None
    # A folder of real servers' lists of tools, in place of generated ones.
    tool_lists: Path | None = None
    # How long the bot may go without finishing a turn before the rest count as lost.
    patience: float = 60

    def size(self, full, quick):
        return quick if self.quick else full


class Testbed(ExitStack):
    """The bot's processes, and stand-ins with set delays, for one measurement.

    Every stand-in and relay shares one event loop, so that none waits for another's hold on the GIL.
    """

    __test__ = False

    def __init__(self, setup, delays=USUAL, shelves=(USUAL_TOOLS,), **variables):
        super().__init__()
        self.setup, self.bots, self.jobs = setup, [], {}
        self.peak_memory = 0
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="collmbo-benchmark-")))
        self.slack = self.enter_context(FakeSlack(delay=delays.slack, timeout=120))
        self.servers = Servers(self.jobs, delays, shelves)
        app = web.Application(client_max_size=64 * MIB)
        app.router.add_post("/v1/chat/completions", Model(self.jobs, delays).serve)
        app.router.add_post("/{number}/mcp", self.servers.serve)
        app.router.add_get("/{number}/mcp/events", self.servers.feed)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        self._run(runner.setup())
        self._run(web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start())
        self.callback(lambda: self._run(runner.cleanup()))
        url = self._relayed(runner.addresses[0][1], delays.network)
        self.slack.public_url = self._relayed(self.slack.port, delays.network)
        database = setup.postgres and {
            "DATABASE_URL": setup.postgres.new_database(),
            "SECRET_KEY": SECRET_KEY,
        }
        self.env = environment(
            self.slack,
            database or {},
            LLM_MODEL="openai/gpt-4.1",
            OPENAI_API_KEY="sk-stand-in-openai-key",
            OPENAI_API_BASE=f"{url}/v1",
            MCP_SERVER_URL="|".join(f"{url}/{number}/mcp" for number in range(len(shelves))),
            LITELLM_OFFLINE_MODE="true",
            **variables,
        )
        self._places = [(self.slack.user, self.slack.channel)]
        self.callback(self.stop)

    @property
    def database_url(self):
        return self.env.get("DATABASE_URL", f"sqlite:///{self.folder}/.collmbo/collmbo.db")

    def start(self):
        """Start one more process. Returns the seconds until its socket to Slack is open."""
        opened, started = self.slack.sockets.opened, time.monotonic()
        with (self.folder / "log").open("a") as log:
            bot = psutil.Popen(
                self.setup.command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.bots.append(bot)
        self.slack.wait_for(lambda: self.slack.sockets.opened > opened or bot.poll() is not None)
        if bot.poll() is not None:
            self.fail("the bot ended as it started")
        return time.monotonic() - started

    def warm_up(self, job=None):
        """Start a process, and have it answer once. Profiles begin here, after the imports."""
        connected = self.start()
        self.turn(job or Job(words=3, rounds=1))
        if self.setup.profiles:
            self._profile(self.bots[-1].pid)
        return connected

    def stop(self):
        while self.bots:
            bot = self.bots.pop()
            if bot.poll() is None:
                bot.terminate()
            try:
                bot.wait(30)
            except psutil.TimeoutExpired:
                bot.kill()
        self.slack.drop_sockets()

    def turn(self, job, thread=None):
        """One mention, to its right answer."""
        self.ask(job, thread=thread)
        self.wait([job])
        self.check([job])
        return job

    def together(self, jobs):
        """Mentions that start together, each from its own person and channel. The caller checks them."""
        self.add_places(len(jobs))
        for place, job in enumerate(jobs):
            self.ask(job, place)
        self.wait(jobs)
        return jobs

    def add_places(self, count):
        """Have so many people, each with a channel."""
        for number in range(len(self._places), count):
            self._places.append(
                (self.slack.add_user(f"person{number}"), self.slack.add_channel(f"c{number}"))
            )

    def check(self, jobs):
        if faults := [fault for job in jobs if (fault := job.fault)]:
            self.fail(f"{len(faults)} of {len(jobs)} answers were lost or wrong; {faults[0]}")

    def fail(self, reason):
        raise Incorrect(f"{reason}\n{(self.folder / 'log').read_text()[-2000:]}")

    @property
    def cpu(self):
        return sum(sum(bot.cpu_times()[:2]) for bot in self.bots)

    @property
    def memory(self):
        return sum(bot.memory_info().rss for bot in self.bots) / MIB

    def ask(self, job, place=0, thread=None):
        person, channel = self._places[place]
        self.jobs[job.id] = job
        if thread:
            job.position = len(thread.channel.threads.get(thread.ts, ()))
            job.thread, job.asked_at = thread, thread.reply(job.text, person, mention=True).created_at
        else:
            job.thread = self.slack.mention(job.text, person, channel)
            job.asked_at = job.thread.root.created_at

    def wait(self, jobs):
        # The stand-in for Slack notes the times, so a slow poll costs no precision.
        progress = time.monotonic()
        while jobs and time.monotonic() - progress < self.setup.patience:
            time.sleep(0.02 if len(jobs) <= 20 else 0.1)
            if any(bot.poll() is not None for bot in self.bots):
                self.fail("the bot ended")
            self.peak_memory = max(self.peak_memory, self.memory)
            left = [job for job in jobs if not (job.answered or job.complaint)]
            progress, jobs = time.monotonic() if len(left) < len(jobs) else progress, left

    def _profile(self, pid):
        self.setup.profiles.mkdir(parents=True, exist_ok=True)
        output = self.setup.profiles / f"{pid}.txt"
        options = f"record --pid {pid} --gil --nonblocking --format raw --output"
        spy = subprocess.Popen(["py-spy", *options.split(), output], stdout=subprocess.DEVNULL)
        self.callback(spy.wait)
        self.callback(spy.send_signal, signal.SIGINT)

    def _relayed(self, port, network):
        server = self._run(relay(port, network))
        self.callback(self.slack.loop.call_soon_threadsafe, server.close)
        return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.slack.loop).result(30)
