"""Puts edits to the configuration's files in force while the bot runs."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from collmbo_bot.app import App
from collmbo_bot.configuration import Configuration, configuration_files
from collmbo_bot.core.file_watcher import CHECK_SECONDS
from collmbo_bot.engine.ticker import Ticker
from collmbo_bot.guard.policy.document import DocumentError
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.settings import SetupError, read_text
from collmbo_bot.store.shared_values import swap_value

logger = logging.getLogger(__name__)

_NAME = "configuration"
# YAML's own sign that a document is over, with nothing but comments after it.
_END_MARKER = re.compile(r"^\.\.\.(?:\s*#.*+)*+\s*\Z", re.MULTILINE)
# A writer that is killed between two buffers, or that fills the disk, leaves a multiple of this.
_BLOCK_BYTES = 4096


class Reloader:
    """Watches the files, swaps the App's configuration, and records each change of policy and each mistake."""

    def __init__(self, app: App) -> None:
        """Make it before the configuration is first read, so that no edit goes unnoticed."""
        self._app = app
        self._files = configuration_files(app.settings)
        app.watcher.watch(_NAME, list(self._files.values()), self._load)
        self._texts = self._read_texts()
        self._asked = threading.Event()
        self._notices: dict[str, str] = {}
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
        self._note_lost_end(texts)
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
        """Raise SetupError if the file has changed into what a save that broke off would leave."""
        old, new = self._texts.get(name, ""), texts.get(name)
        if new is not None and new != old and (problem := _sign_of_cut(old, new, self._files[name])):
            raise DocumentError(new.count("\n") + 1, problem).in_file(name)

    def _note_policy(self) -> None:
        app = self._app
        self._unrecorded.append(partial(app.receipts.record_policy, app.policy.version))

    def _note_lost_end(self, texts: dict[str, str]) -> None:
        """Tell the admins if all that has changed is that the policy ends sooner. They know if that was meant."""
        old, new, notice = self._texts.get("POLICY", ""), texts.get("POLICY", ""), ""
        if old.startswith(new) and old.removeprefix(new).strip():
            notice = phrase(
                "POLICY now ends at line {line}, and I no longer apply what followed. If nobody meant to delete "
                "that, a save broke off: save the file again.",
                line=len(new.splitlines()),
            )
            logger.warning("%s", notice)
        self._note("end of POLICY", notice)

    def _report(self, name: str, mistake: str | None) -> None:
        notice = ""
        if mistake:
            logger.error("%s The last working version stays in force.", mistake)
            notice = phrase(
                "{mistake} I still use the last working version.", mistake=self._app.secrets.scrub(mistake)
            )
        self._note(f"mistake in {name}", notice)

    def _note(self, subject: str, notice: str) -> None:
        """Queue it if it has changed. A late "no mistake" would erase what another process has just told."""
        if self._notices.get(subject) != notice:
            self._notices[subject] = notice
            self._unrecorded.append(partial(self._tell_once, subject, notice))

    def _tell_once(self, subject: str, notice: str) -> None:
        """Of all the processes that have this to say, the first tells the admins. An empty one ends the subject."""
        database = self._app.database
        with database.write() as transaction:
            told = swap_value(database, transaction, subject, notice)
        if notice and notice != told:
            threading.Thread(target=self._tell_admins, args=(notice,), daemon=True).start()


def _sign_of_cut(old: str, new: str, file: Path) -> str:
    """Return why the new text seems to be only the start of a save, or nothing."""
    if old.strip() and not new.strip():
        return phrase("the file is empty.")
    if _END_MARKER.search(new):
        return ""
    if (end := _END_MARKER.search(old)) and old[: end.start()].strip() != new.strip():
        return phrase(
            "the file seems cut short, since its closing line of three dots is gone. Put that back."
        )
    rest, size = old.removeprefix(new), 1
    within_line = old.startswith(new) and "\n" in rest and rest.strip() and not new.endswith("\n")
    with suppress(OSError):
        size = file.expanduser().stat().st_size
    if within_line or (new and size % _BLOCK_BYTES == 0):
        return phrase("the file seems cut short. If it is whole, add a line break at its end.")
    return ""
