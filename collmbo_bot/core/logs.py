"""Log lines: tagged with their turn, and free of secrets and tracebacks."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import PurePath

from collmbo_bot.core.secrets import Secrets

current_turn: ContextVar[str | None] = ContextVar("current_turn", default=None)


class LogFormatter(logging.Formatter):
    """One line a record: JSON for a log service, or plain for a person."""

    def __init__(self, secrets: Secrets, *, as_json: bool) -> None:
        super().__init__()
        self._secrets = secrets
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += f" ({_origin(record.exc_info[1])})"
        message = self._secrets.scrub(message)
        if not self._as_json:
            return f"{record.levelname.lower()}: {json.dumps(message, ensure_ascii=False)[1:-1]}".replace(
                '\\"', '"'
            )
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "turn": current_turn.get(),
            "message": message,
        }
        return json.dumps({name: value for name, value in line.items() if value}, ensure_ascii=False)


def _origin(error: BaseException) -> str:
    # An exception's own text may quote a message or a tool's arguments, so only its place is logged.
    frames = list(traceback.walk_tb(error.__traceback__))[-3:]
    places = [f"{'/'.join(PurePath(frame.f_code.co_filename).parts[-2:])}:{line}" for frame, line in frames]
    return f"{type(error).__name__} at {' > '.join(places)}"
