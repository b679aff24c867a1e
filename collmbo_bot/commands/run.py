"""`collmbo run`: the life of the bot's process."""

import os
import signal
import sys
import threading
from collections.abc import Callable

from collmbo_bot.app import SlackApp, loading
from collmbo_bot.core.ram_budget import return_large_blocks_to_system
from collmbo_bot.core.threads import switch_threads_less
from collmbo_bot.settings import Settings, SetupError

# Whatever still hangs by then, on a database or a Slack that is down, the store makes it safe to leave.
EXIT_SECONDS = 115


class _Signals:
    """SIGTERM or Ctrl-C to stop, and SIGHUP to reload. A pipe, because a signal handler must not take a lock."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        # After a pause, any thread may get the signal. This wakes the main one, which alone runs handlers.
        os.set_blocking(self._write, False)
        signal.set_wakeup_fd(self._write)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._handle)
        signal.signal(signal.SIGHUP, lambda *_: os.write(self._write, b"r"))

    def wait_for_stop(self, reload: Callable[[], None]) -> None:
        while (heard := os.read(self._read, 1)) != b".":
            if heard == b"r":
                reload()

    def _handle(self, number: int, _: object) -> None:
        os.write(self._write, b".")
        # A second Ctrl-C ends the process at once.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def check_port(settings: Settings) -> None:
    if settings.public_url and not settings.port:
        raise SetupError("PUBLIC_URL is set, but PORT is not. Set PORT to the port that it leads to.")


def serve(app: SlackApp) -> None:
    settings = app.settings
    app.log(settings.log_level, as_json=not sys.stderr.isatty())
    app.log_config_warnings()
    for name in ("slack_bot_token", "slack_app_token", "llm_model"):
        settings.require(name)
    check_port(settings)
    signals = _Signals()
    return_large_blocks_to_system()
    switch_threads_less()
    with loading():
        from collmbo_bot.service import Service

        service = Service(app)
    service.start()
    signals.wait_for_stop(service.reloader.reload_now)
    deadline = threading.Timer(EXIT_SECONDS, os._exit, [1])
    deadline.daemon = True
    deadline.start()
    service.stop()
