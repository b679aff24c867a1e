"""What the wiring itself promises, whichever parts it joins."""

import os
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from collmbo_bot import cli, service
from collmbo_bot.app import App, SlackApp
from collmbo_bot.commands import run
from collmbo_bot.guard.redaction import RedactedModel
from collmbo_bot.settings import SetupError, parse_settings

BOT = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "LLM_MODEL": "openai/gpt-5.5"}
CRASHING = """
import logging, threading
from collmbo_bot.app import App
from collmbo_bot.settings import parse_settings

def crash():
    raise ValueError("their words")

App(parse_settings({})).log("DEBUG")
logging.getLogger("a_library").info("their words")
logging.getLogger("collmbo_bot.part").debug("Our words.")
thread = threading.Thread(target=crash)
thread.start()
thread.join()
crash()
"""


@pytest.fixture
def pytests_logging(monkeypatch):
    monkeypatch.setattr(App, "log", Mock())


def test_neither_a_library_nor_a_crash_puts_peoples_words_in_the_log():
    log = subprocess.run([sys.executable, "-c", CRASHING], capture_output=True, text=True).stderr

    assert [line.partition(" (")[0] for line in log.splitlines()] == [
        "debug: Our words.",
        "error: A thread has crashed.",
        "critical: Collmbo has crashed.",
    ]
    assert "their words" not in log


@pytest.mark.usefixtures("pytests_logging")
def test_a_commands_last_words_hold_no_secret(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"CRM_TOKEN": "t0ken-t0ken"})

    def serve(app: App):
        raise SetupError("t0ken-t0ken was refused.")

    monkeypatch.setattr(run, "serve", serve)

    with pytest.raises(SystemExit, match=r"^\[secret\] was refused\.$"):
        cli.cli(["run"])


@pytest.mark.usefixtures("pytests_logging")
def test_a_public_address_that_leads_to_no_port_stops_start_up(monkeypatch):
    monkeypatch.setattr(run, "_Signals", Mock(side_effect=AssertionError("It went on.")))

    with pytest.raises(SetupError, match="PORT is not"):
        run.serve(App(parse_settings(BOT | {"PUBLIC_URL": "https://bot.example"})))


@pytest.mark.usefixtures("pytests_logging")
def test_a_stop_that_hangs_ends_the_process_before_ecs_does(monkeypatch):
    ended = threading.Event()
    assert service.WRITE_SECONDS < run.EXIT_SECONDS < 120
    monkeypatch.setattr(run, "EXIT_SECONDS", 0)
    monkeypatch.setattr(run, "_Signals", Mock())
    monkeypatch.setattr(run, "os", SimpleNamespace(_exit=lambda code: ended.set()))
    monkeypatch.setattr(service, "Service", lambda app: Mock(stop=lambda: ended.wait(30)))

    run.serve(App(parse_settings(BOT)))

    assert ended.is_set()


def test_redaction_covers_a_channels_own_model_too(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-stand-in")
    variables = {"REDACTION_ENABLED": "true", "DATABASE_URL": f"sqlite:///{tmp_path}/bot.db"}
    settings = parse_settings(variables | {"CHANNELS": "C012AB3CD: {model: openai/gpt-4o}"})
    runner = Mock()
    with SlackApp(settings, []) as app:
        app.slack = Mock(tools=[])

        app.start(runner, Mock())

    (play,) = runner.start.call_args.args
    assert [type(each.model) for each in play.__self__.models.values()] == [RedactedModel, RedactedModel]
