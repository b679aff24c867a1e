"""The Slack bot's own wiring: the socket, the runner, unattended work and the web pages, on an App's parts."""

import logging
import threading
import time
from functools import partial

from collmbo_bot.app import CONNECT_SECONDS, App
from collmbo_bot.core.accounts import Accounts
from collmbo_bot.core.tools import Server, Toolbox
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.guard.controls import Controls
from collmbo_bot.slack.bot import SlackBot
from collmbo_bot.store.private_turns import moved_answer
from collmbo_bot.store.retention import expire
from collmbo_bot.unattended import Unattended

logger = logging.getLogger(__name__)

# From the start of `stop`, turns get this long to finish, and writes in flight this long. ECS kills at 120.
FINISH_SECONDS = 20
WRITE_SECONDS = 100
_SWEEP_SECONDS = 3600
# With every place for a turn taken for this long, the process is not ready.
_STUCK_SECONDS = 30


class Service:
    def __init__(self, app: App) -> None:
        self._app = app
        self._database = app.gate.database
        self._bot = SlackBot(app.settings, app.secrets, app.policy.groups, app.channels)
        app.local_tools += self._bot.tools
        app.shows_files = self._bot.shows_files
        app.callback(self._bot.release)
        app.callback(self._bot.close)
        self._unattended = Unattended(app, self._bot.surface, self._bot.outlet)
        app.local_tools += self._unattended.tools
        self._turn_service, self._runner = app.turn_service(self._unattended.surface)

    def start(self) -> None:
        app, started = self._app, self._runner.started
        if app.settings.port:
            self._listen(app.settings.port)
        # Slack first: messages are stored while the heavy libraries load.
        self._bot.connect(
            self._turn_service,
            Controls(app.gate),
            self._toolbox,
            lambda: app.toolbox.statuses(0) if started.is_set() else None,
            self._accounts,
            partial(moved_answer, self._database),
            self._unattended.agenda,
        )
        app.start(self._runner, self._unattended.surface)
        app.enter_context(self._unattended).start(self._runner.wake)
        # Never waited for: a long sweep must not hold up a stop, and each batch is a transaction.
        Ticker(self._sweep, _SWEEP_SECONDS, at_once=True)
        logger.info("Collmbo is ready. MCP servers configured: %d.", len(app.servers))
        threading.Thread(target=self._warn, daemon=True).start()

    def stop(self) -> None:
        began = time.monotonic()
        self._runner.stop_claiming()
        logger.info("Stopping: no new work is taken.")
        # The socket stays open until the App closes, so that a freeze is heard and messages are stored.
        self._unattended.close()
        # In a database outage, that alone can have taken half a minute.
        spent = time.monotonic() - began
        self._runner.stop(FINISH_SECONDS - spent, WRITE_SECONDS - spent)

    def _sweep(self) -> None:
        try:
            self._app.accounts.sweep()
        finally:
            expire(self._database, self._app.settings.retention_days, self._app.receipts.close_turns)

    def _problems(self) -> list[str]:
        found = [
            None if self._runner.at_work else "starting or stopping",
            None if self._runner.workers.seconds_full() < _STUCK_SECONDS else "no room for another turn",
            None if self._bot.connected else "not connected to Slack",
            self._database.problem() or self._app.receipts.problem(),
        ]
        return [self._app.secrets.scrub(problem) for problem in found if problem]

    def _toolbox(self) -> Toolbox:
        self._runner.started.wait()
        return self._app.toolbox

    def _accounts(self) -> Accounts:
        self._runner.started.wait()
        return self._app.accounts

    def _listen(self, port: int) -> None:
        from collmbo_bot.oauth.callback_site import CallbackSite
        from collmbo_bot.web.callback import sign_in_routes
        from collmbo_bot.web.server import WebServer, health_routes

        app = self._app

        def arrive(query: str) -> tuple[Server, str]:
            self._runner.started.wait()
            return app.accounts.arrive(query)

        routes, site = (
            dict(health_routes(self._problems, app.metrics)),
            CallbackSite.at(app.settings.public_url),
        )
        if site.served:
            routes |= sign_in_routes(site, arrive)
        # Behind a reverse proxy, a visitor from the internet cannot be told from a collector on this machine.
        token = app.settings.metrics_token
        web = WebServer(app.settings.host, port, routes, {"/metrics": token} if token or site.served else {})
        web.start()
        app.callback(web.close)

    def _warn(self) -> None:
        if self._app.settings.has_ephemeral_database:
            logger.warning(
                "SQLite on a task's own disk is lost at each deploy, with its cards, freeze and receipts. Schedules, "
                "sign-ins, standing grants and running limits are refused. Set DATABASE_URL to PostgreSQL."
            )
        statuses = self._app.toolbox.statuses(CONNECT_SECONDS)
        personal = [status.server.name for status in statuses if status.state == "personal"]
        tools = [tool for status in statuses for tool in status.tools]
        for idle in self._app.policy.idle_rules(tools, personal):
            logger.warning("POLICY: %s", idle)
