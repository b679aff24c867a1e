"""`collmbo run`: the life of the bot's process."""

import logging
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from collmbo_bot.app import CONNECT_SECONDS, App, loading
from collmbo_bot.core.accounts import Accounts
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Server, Toolbox
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.settings import SetupError

logger = logging.getLogger(__name__)

# After SIGTERM, turns get this long to finish, and writes in flight this long. ECS kills at 120 seconds.
FINISH_SECONDS = 20
WRITE_SECONDS = 105
_SWEEP_SECONDS = 3600


class _StopSignal:
    """SIGTERM or Ctrl-C. A pipe, because a signal handler must not take a lock."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._handle)

    def wait(self, seconds: float) -> bool:
        return bool(select.select([self._read], [], [], seconds)[0])

    def _handle(self, number: int, _: object) -> None:
        os.write(self._write, b".")
        # A second Ctrl-C ends the process at once. The store makes that safe.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def serve(app: App) -> None:
    settings = app.settings
    app.log(settings.log_level, as_json=not sys.stderr.isatty())
    app.log_remarks()
    for name in ("slack_bot_token", "slack_app_token", "llm_model"):
        settings.require(name)
    if settings.public_url and not settings.port:
        raise SetupError("PUBLIC_URL is set, but PORT is not. Set PORT to the port that it leads to.")
    servers, policy = app.servers, app.policy
    stop = _StopSignal()

    # Slack first: messages are stored while the heavy libraries load.
    with loading():
        from collmbo_bot.guard.controls import Controls
        from collmbo_bot.slack.bot import SlackBot
        from collmbo_bot.store.private_turns import moved_answer
        from collmbo_bot.store.retention import expire

        database = app.gate.database
        bot = SlackBot(settings, app.secrets, policy.groups, app.channels)
        app.local_tools += bot.tools
        app.callback(bot.release)
        surface, agenda = app.unattended(bot.surface, bot.outlet)
        desk, runner = app.desk(surface)

    def problems() -> list[str]:
        found = [
            None if runner.at_work else "starting or stopping",
            None if bot.connected else "not connected to Slack",
            database.problem() or app.receipts.problem(),
        ]
        return [app.secrets.scrub(problem) for problem in found if problem]

    def toolbox() -> Toolbox:
        runner.started.wait()
        return app.toolbox

    def accounts() -> Accounts:
        runner.started.wait()
        return app.accounts

    if settings.port:
        _listen(app, settings.port, problems, runner.started)
    try:
        bot.connect(
            desk,
            Controls(app.gate),
            toolbox,
            lambda: app.toolbox.statuses(0) if runner.started.is_set() else None,
            accounts,
            partial(moved_answer, database),
            agenda,
        )
        app.start(runner, surface)
        background = app.start_unattended(runner, surface, agenda)
        logger.info("Collmbo is ready. MCP servers configured: %d.", len(servers))
        threading.Thread(target=_warn, args=(app, policy), daemon=True).start()
        while True:
            with suppress(StoreError):
                expire(database, settings.retention_days)
            if stop.wait(_SWEEP_SECONDS):
                break
        logger.info("Stopping: no new work is taken.")
        background.close()
        runner.stop_claiming()
    finally:
        bot.close()
    runner.stop(FINISH_SECONDS, WRITE_SECONDS)


def _listen(app: App, port: int, problems: Callable[[], list[str]], started: threading.Event) -> None:
    from collmbo_bot.oauth.site import Site
    from collmbo_bot.web.callback import sign_in_routes
    from collmbo_bot.web.server import WebServer, health_routes

    def arrive(query: str) -> tuple[Server, str]:
        started.wait()
        return app.accounts.arrive(query)

    routes, site = dict(health_routes(problems, app.metrics)), Site.at(app.settings.public_url)
    if site.served:
        routes |= sign_in_routes(site, arrive)
    web = WebServer(app.settings.host, port, routes)
    web.start()
    app.callback(web.close)


def _warn(app: App, policy: Policy) -> None:
    if app.settings.forgets_on_deploy:
        logger.warning(
            "SQLite on a task's own disk is lost at each deploy, with its cards, freeze and receipts. Standing "
            "grants and calls under a running limit are refused. Set DATABASE_URL to PostgreSQL."
        )
    statuses = app.toolbox.statuses(CONNECT_SECONDS)
    unknown = " Personal servers' tools were not looked at." * any(
        status.state == "personal" for status in statuses
    )
    for idle in policy.idle_rules([tool for status in statuses for tool in status.tools]):
        logger.warning("POLICY: %s%s", idle, unknown)
