"""The life cycle of the Slack bot: the order in which it starts and stops, and whether it is ready."""

import logging
import threading
import time

from collmbo_bot.app import CONNECT_SECONDS, SlackApp
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.guard.policy.idle import idle_parts
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.reloading import Reloader
from collmbo_bot.store.retention import expire

logger = logging.getLogger(__name__)

# From the start of `stop`, turns get this long to finish, and writes in flight this long. ECS kills at 120.
FINISH_SECONDS = 20
WRITE_SECONDS = 100
_SWEEP_SECONDS = 3600
# With every place for a turn taken for this long, the process is not ready.
_STUCK_SECONDS = 30


class Service:
    def __init__(self, app: SlackApp) -> None:
        """Check Slack's tokens and open the database. Raises SetupError."""
        self.reloader = Reloader(app)
        self._app, self._bot, self._runner, self._database = app, app.slack, app.runner, app.database

    def start(self) -> None:
        app = self._app
        if app.settings.port:
            app.listen(app.settings.port, self._problems)
        # Slack first: messages are stored while the heavy libraries load.
        app.connect()
        app.start(app.runner)
        # Never waited for: a long sweep must not hold up a stop, and each batch is a transaction.
        Ticker(self._sweep, _SWEEP_SECONDS, at_once=True)
        app.follow_configuration(
            lambda new: threading.Thread(
                target=self._warn_of_idle_rules, args=(new.policy,), daemon=True
            ).start()
        )
        self.reloader.start(self._bot.tell_admins)
        logger.info("Collmbo is ready. MCP servers configured: %d.", len(app.servers))
        self._warn_of_ephemeral_database()

    def stop(self) -> None:
        began = time.monotonic()
        self._runner.stop_claiming()
        self.reloader.stop()
        logger.info("Stopping: no new work is taken.")
        # The socket stays open until the App closes, so that a freeze is heard and messages are stored.
        self._app.jobs.close()
        # In a database outage, that alone can have taken half a minute.
        spent = time.monotonic() - began
        self._runner.stop(FINISH_SECONDS - spent, WRITE_SECONDS - spent)

    def _sweep(self) -> None:
        try:
            self._app.accounts.sweep()
        finally:
            expire(
                self._database,
                self._app.settings.retention_days,
                self._app.receipts.close_turns,
                self._app.retention,
            )

    def _problems(self) -> list[str]:
        found = [
            None if self._runner.at_work else "starting or stopping",
            None if self._runner.workers.seconds_full() < _STUCK_SECONDS else "no room for another turn",
            None if self._bot.connected else "not connected to Slack",
            self._database.problem() or self._app.receipts.problem(),
        ]
        return [self._app.secrets.scrub(problem) for problem in found if problem]

    def _warn_of_ephemeral_database(self) -> None:
        if self._app.settings.has_ephemeral_database:
            logger.warning(
                "SQLite on a task's own disk is lost at each deploy, with its cards, freeze and receipts. Schedules, "
                "sign-ins, standing grants and running limits are refused. Set DATABASE_URL to PostgreSQL."
            )

    def _warn_of_idle_rules(self, policy: Policy) -> None:
        statuses = self._app.toolbox.statuses(CONNECT_SECONDS)
        personal = [status.server.name for status in statuses if status.state == "personal"]
        tools = [tool for status in statuses for tool in status.tools]
        for idle in idle_parts(policy, tools, personal):
            logger.warning("POLICY: %s", idle)
