"""Puts edits to the configuration's files in force while the bot runs."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from collmbo_bot.app import App
from collmbo_bot.configuration import Configuration, configuration_files
from collmbo_bot.core.file_watcher import CHECK_SECONDS
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.guard.policy_changes import record_policy
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import SetupError, read_text
from collmbo_bot.store.marks import swap_mark

logger = logging.getLogger(__name__)

_NAME = "configuration"


class Reloader:
    """Watches the files, swaps the App's configuration, and records each change of policy and each mistake."""

    def __init__(self, app: App) -> None:
        """Make it before the configuration is first read, so that no edit goes unnoticed."""
        self._app = app
        self._files = configuration_files(app.settings)
        app.watcher.watch(_NAME, list(self._files.values()), self._load)
        self._texts = self._read_texts()
        self._asked = threading.Event()
        # They wait here while the database is down. A new policy is in force all the same.
        self._unrecorded: deque[Callable[[], None]] = deque()

    def start(self, tell_admins: Callable[[str], None]) -> None:
        """Begin to watch. A policy that changed while the bot was down gets its receipt now."""
        self._tell_admins = tell_admins
        self._note_policy()
        self._report(_NAME, None)
        # On a thread each, so that a slow database holds up no reload.
        self._tickers = [Ticker(job, CHECK_SECONDS, at_once=True) for job in (self._check, self._record)]
        self._app.callback(self.stop)

    def stop(self) -> None:
        """A receipt that is still unwritten is left to the next start."""
        for ticker in self._tickers:
            ticker.stop(wait=False)

    def reload_now(self) -> None:
        self._asked.set()

    def _check(self) -> None:
        if asked := self._asked.is_set():
            self._asked.clear()
        self._app.watcher.check(self._report, at_once=asked)

    def _record(self) -> None:
        while self._unrecorded:
            self._unrecorded[0]()
            self._unrecorded.popleft()

    def _load(self) -> Callable[[], None]:
        app, texts = self._app, self._read_texts()
        new = Configuration(app.settings, app.secrets)
        try:
            for name in texts:
                self._require_whole(name, texts)
            app.check_configuration(new)
        except SetupError as mistake:
            # A lowered cap must not wait for a mistake in another file. A new server does wait for its rules.
            self._require_whole("POLICY", texts)
            new = app.configuration.with_policy(new.policy)
            try:
                app.check_configuration(new)
            except SetupError:
                raise mistake from None
            return partial(self._apply, new, self._texts | {"POLICY": texts.get("POLICY", "")}, mistake)
        return partial(self._apply, new, texts, None)

    def _apply(self, new: Configuration, texts: dict[str, str], mistake: SetupError | None) -> None:
        self._app.swap_configuration(new)
        self._texts = texts
        self._note_policy()
        if mistake:
            raise mistake
        logger.info("The configuration is reloaded. MCP servers configured: %d.", len(new.servers))

    def _read_texts(self) -> dict[str, str]:
        texts = {}
        for name, path in self._files.items():
            # Its loader will say what is wrong.
            with suppress(SetupError):
                texts[name] = read_text(name, path)
        return texts

    def _require_whole(self, name: str, texts: dict[str, str]) -> None:
        """Refuse an empty file, and what a save that broke off leaves: the old text, up to the middle of a line."""
        if name not in texts:
            return
        old, new = self._texts.get(name, ""), texts[name]
        if old.strip() and not new.strip():
            raise SetupError(f"{name}: line 1: the file is empty.")
        rest = old.removeprefix(new)
        if old.startswith(new) and "\n" in rest and rest.strip() and not new.endswith("\n"):
            line = new.count("\n") + 1
            raise SetupError(
                f"{name}: line {line}: the file seems cut short. If it is whole, end it with a line break."
            )

    def _note_policy(self) -> None:
        app = self._app
        self._unrecorded.append(partial(record_policy, app.database, app.receipts, app.policy.version))

    def _report(self, name: str, mistake: str | None) -> None:
        if mistake:
            logger.error("%s The last working version stays in force.", mistake)
        self._unrecorded.append(partial(self._tell_once, name, mistake and self._app.secrets.scrub(mistake)))

    def _tell_once(self, name: str, mistake: str | None) -> None:
        """Of all the processes that meet a mistake, the first tells the admins."""
        database = self._app.database
        with database.write() as transaction:
            told = swap_mark(database, transaction, f"mistake in {name}", mistake or "")
        if mistake and mistake != told:
            threading.Thread(target=self._tell_admins, args=(_notice(mistake),), daemon=True).start()


def _notice(mistake: str) -> str:
    setting = mistake.partition(":")[0]
    if line := re.search(r"\bline (\d+)", mistake):
        return phrase(
            "{setting} has a mistake on line {line}, so I still use its last working version. {mistake}",
            setting=setting,
            line=line[1],
            mistake=mistake,
        )
    return phrase(
        "The configuration has a mistake, so I still use its last working version. {mistake}", mistake=mistake
    )
