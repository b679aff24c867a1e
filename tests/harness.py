"""Starts the real `collmbo` command between stand-ins for Slack, the model and the MCP servers."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

COLLMBO = str(Path(sys.executable).with_name("collmbo"))
# A developer's own keys and settings must not reach the bot under test.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LITELLM_OFFLINE_MODE", "AWS_EC2_METADATA_DISABLED")


def environment(*parts, **variables):
    """Each part is a mapping of variables, or a stand-in that has one as `.env`."""
    merged = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    merged |= {"UV_PYTHON_DOWNLOADS": "never", "HOST": "127.0.0.1", "COLUMNS": "120"}
    for part in (*parts, variables):
        merged |= {name: str(value) for name, value in getattr(part, "env", part).items()}
    return merged


def collmbo(*arguments, cwd, env=None, typed=""):
    """Run one command to its end."""
    return subprocess.run(
        [COLLMBO, *arguments],
        cwd=cwd,
        env=environment(env or {}),
        input=typed,
        capture_output=True,
        text=True,
    )


class Bot:
    """`collmbo run` in a process of its own, with its state under `folder`."""

    def __init__(self, folder, *parts, **variables):
        self.folder = Path(folder)
        self.env = environment(*parts, **variables)
        self.lines = []
        self._changed = threading.Condition()
        self.start()

    def start(self):
        """Also starts it again after `kill` or `stop`."""
        self._first_line = len(self.lines)
        self.process = subprocess.Popen(
            [COLLMBO, "run"],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._ended = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        return self

    @property
    def log(self):
        return "".join(self.lines)

    @property
    def records(self):
        return [json.loads(line) for line in self.lines]

    def wait_for_log(self, text, timeout=90):
        """The first line since the last start that holds `text`."""

        def found():
            return next((line for line in self.lines[self._first_line :] if text in line), None)

        with self._changed:
            self._changed.wait_for(lambda: found() or self._ended, timeout)
        assert found(), f"The bot never logged {text!r}:\n{self.log}"
        return found()

    def ready(self):
        self.wait_for_log("Collmbo is ready")
        return self

    def stop(self):
        """As ECS does. Returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()

    def wait(self):
        code = self.process.wait(120)
        self._reader.join(10)
        return code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                with self._changed:
                    self.lines.append(line)
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()


@pytest.fixture
def start_bot(tmp_path):
    """`start_bot(slack, model, MCP_SERVER_URL=…)` gives a ready Bot. Its log is shown if the test fails."""
    bots = []

    def start(*parts, **variables):
        bots.append(Bot(tmp_path, *parts, **variables))
        return bots[-1].ready()

    yield start
    for bot in bots:
        bot.kill()
        print(bot.log)
