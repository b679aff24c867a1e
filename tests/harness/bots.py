"""A running bot, in this process or in its own, and what a test can do with either."""

import json
import logging
import os
import signal
import sqlite3
import subprocess
import threading
import uuid
from contextlib import ExitStack, chdir, closing, contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import psycopg

from collmbo_bot.app import SlackApp
from collmbo_bot.core.clock import SYSTEM_CLOCK
from collmbo_bot.core.logs import LogFormatter
from collmbo_bot.service import Service
from collmbo_bot.settings import load_settings
from tests.fakes.models import FakeModel, hold, say
from tests.fakes.slack import FakeSlack
from tests.harness.command import COLLMBO, environment
from tests.harness.exchange import ANSWER, Exchange


class BaseBot:
    """A bot whose state is under `folder`. It starts at once; `slack` and `model` are the stand-ins in `parts`."""

    clock = SYSTEM_CLOCK

    def __init__(self, folder, *parts, **variables):
        self.folder = Path(folder)
        self.env = environment(*parts, **variables)
        self.slack = next((part for part in parts if isinstance(part, FakeSlack)), None)
        self.model = next((part for part in parts if isinstance(part, FakeModel)), None)
        self.lines = []
        self._logged = threading.Condition()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start it, or start it again after `kill` or `stop`."""
        self._first_line, self._ended = len(self.lines), False
        self._launch()
        return self

    def ready(self):
        self.wait_for_log("Collmbo is ready")
        return self

    def restart(self):
        """Stop it, and start it on the same database. Changes to `env` apply."""
        self.stop()
        return self.start().ready()

    # People

    @property
    def alice(self):
        """Who writes, unless another user is named."""
        return self.slack.user

    @cached_property
    def bob(self):
        return self.slack.add_user("bob")

    def newcomer(self, **traits):
        """Return a new user, who has used up no limit, and a new channel."""
        name = uuid.uuid4().hex[:8]
        return self.slack.add_user(name, **traits), self.slack.add_channel(name)

    def ask(self, text, *steps, answer=ANSWER, thread=None, release=None, **options):
        """Mention the bot, in a new thread or in `thread`. The model takes these steps, and then answers.

        The answer waits for the Event `release`, if there is one. The options are those of `FakeSlack.mention`,
        such as `user`, `channel` and `files`.
        """
        self._script(*steps, hold(release, say(answer)))
        if thread:
            message = thread.reply(text, mention=True, **options)
        else:
            thread = self.slack.mention(text, **options)
            message = thread.root
        return Exchange(self, thread, message, len(steps) + 1, answer)

    def newcomer_asks(self, text, *steps, **options):
        """As `ask`, from a new user in a new channel, so that earlier tests have no bearing on it."""
        user, channel = self.newcomer()
        return self.ask(text, *steps, user=user, channel=channel, **options)

    def dm(self, text, *steps, answer=ANSWER, release=None, **options):
        """As `ask`, in a direct message."""
        self._script(*steps, hold(release, say(answer)))
        thread = self.slack.dm(text, **options)
        return Exchange(self, thread, thread.root, len(steps) + 1, answer)

    def _script(self, *steps):
        self.model.reset()
        self.model.will(*steps)

    # What an operator can see

    @property
    def database_url(self):
        return self.env.get("DATABASE_URL", f"sqlite:///{self.folder}/.collmbo/collmbo.db")

    def connect_to_database(self):
        """Return a connection, for a `with` block, on which each statement commits by itself."""
        if not self.database_url.startswith("sqlite"):
            return psycopg.connect(self.database_url.replace("+psycopg", ""), autocommit=True)
        path = self.folder / self.database_url.removeprefix("sqlite:///")
        return closing(sqlite3.connect(path, isolation_level=None, timeout=30))

    def sql(self, statement, *values):
        """Run one statement on its database and return the rows. Each `?` stands for a value."""
        if not self.database_url.startswith("sqlite"):
            statement = statement.replace("%", "%%").replace("?", "%s")
        with self.connect_to_database() as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    def get(self, path):
        """Fetch one of the pages that it serves on PORT."""
        return httpx.get(f"http://127.0.0.1:{self.env['PORT']}{path}", timeout=30, trust_env=False)

    def wait_until_idle(self):
        """Wait until every message is stored, and each turn is over or waits for a person.

        An answer shows before its turn has ended, and a turn that outlived its test would take the next one's script.
        """

        def idle():
            if any(delivery.kind == "events_api" for delivery in list(self.slack.sockets.pending)):
                return False
            return not self.sql(
                "SELECT id FROM turns WHERE state = 'running' OR due_at <= ?", self.clock.now() + 1
            )

        self.slack.wait_for(idle, what="the bot to be idle", every=0.01)

    @property
    def log(self):
        return "".join(self.lines)

    @property
    def records(self):
        return [json.loads(line) for line in self.lines]

    def wait_for_log(self, text, timeout=90):
        """Return the first line since the last start that holds `text`."""

        def found():
            return next((line for line in self.lines[self._first_line :] if text in line), None)

        with self._logged:
            self._logged.wait_for(lambda: found() or self._ended, timeout)
        assert found(), f"The bot never logged {text!r}:\n{self.log}"
        return found()

    def _add_line(self, line):
        with self._logged:
            self.lines.append(line)
            self._logged.notify_all()


class InProcessBot(BaseBot):
    """What `collmbo run` builds, in this process: `app` holds its parts.

    While it runs, its settings are this process's whole environment and its folder is the working directory, as
    LiteLLM and relative paths need. So of two that run at once, the later one's hold, and it must end first.
    """

    def __init__(self, folder, *parts, clock=SYSTEM_CLOCK, **variables):
        self.clock = clock
        super().__init__(folder, *parts, **variables)

    def ready(self):
        """Wait until each server is up, or has failed."""
        self.app.toolbox.statuses(60)
        return self

    def stop(self):
        """Let its turns finish, as on SIGTERM."""
        self._service.stop()
        self.kill()

    def kill(self):
        """End it without waiting for its turns. Only a process of its own can really crash."""
        self._running.close()

    def _launch(self):
        with ExitStack() as stack:
            stack.enter_context(chdir(self.folder))
            stack.enter_context(_environment_replaced(self.env | {"DATABASE_URL": self.database_url}))
            self.app = SlackApp(load_settings(), clock=self.clock)
            self._record_log(stack)
            stack.enter_context(self.app)
            self._service = Service(self.app)
            self._service.start()
            self._running = stack.pop_all()

    def _record_log(self, stack):
        formatter, ours = LogFormatter(self.app.secrets, as_json=True), logging.getLogger("collmbo_bot")
        handler = logging.Handler()
        handler.emit = lambda record: self._add_line(formatter.format(record) + "\n")
        stack.callback(ours.setLevel, ours.level)
        stack.callback(ours.removeHandler, handler)
        ours.setLevel(self.app.settings.log_level)
        ours.addHandler(handler)


class Bot(BaseBot):
    """`collmbo run` in a process of its own, for signals, crashes and all that the process writes."""

    def stop(self):
        """Send SIGTERM, as ECS does. Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()

    def wait(self):
        code = self.process.wait(120)
        self._reader.join(10)
        return code

    def _launch(self):
        self.process = subprocess.Popen(
            [COLLMBO, "run"],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._add_line(line)
        with self._logged:
            self._ended = True
            self._logged.notify_all()


@contextmanager
def _environment_replaced(variables):
    def replace(new):
        # LiteLLM sets the first once, as it loads, and would download its tokeniser without it.
        kept = {
            name: os.environ[name]
            for name in ("TIKTOKEN_CACHE_DIR", "PYTEST_CURRENT_TEST")
            if name in os.environ
        }
        os.environ.clear()
        os.environ.update(new | kept)

    before = dict(os.environ)
    replace(variables)
    try:
        yield
    finally:
        replace(before)
