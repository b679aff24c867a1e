"""Imports the operator's own Python modules."""

import importlib
import logging
import sys
import traceback
from pathlib import Path
from types import ModuleType

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.visible import visible
from collmbo_bot.settings import SetupError

_LONGEST_ERROR = 2_000


def import_operator_module(setting: str, name: str, secrets: Secrets) -> ModuleType:
    """Looks in the working directory first. Raises SetupError."""
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            path = name.replace(".", "/")
            raise SetupError(f"{setting}: there is no {path}.py in the working directory.") from None
        raise SetupError(
            f"{setting}: importing {name} failed{_place(error)}: {describe_error(error, secrets)}"
        ) from None
    finally:
        # Last from now on: its functions can still import their neighbours, which shadow no library of ours.
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)


def describe_error(error: BaseException, secrets: Secrets) -> str:
    """An exception from the operator's code, as one line that is safe to show."""
    words = " ".join(secrets.scrub(str(error)).split())[:_LONGEST_ERROR]
    return visible(f"{type(error).__name__}: {words}" if words else type(error).__name__)


def show_log_lines(module: ModuleType) -> None:
    """Lets its INFO lines through, whatever logger it names, while libraries' lines stay out."""
    if not module.__file__ or not logging.getLogger("collmbo_bot").isEnabledFor(logging.INFO):
        return
    place = str(Path(module.__file__).parent) if module.__package__ else module.__file__

    def shown(record: logging.LogRecord) -> bool:
        ours = record.name.startswith("collmbo_bot") or record.pathname.startswith(place)
        return ours or record.levelno >= logging.WARNING

    root = logging.getLogger()
    for handler in root.handlers:
        handler.addFilter(shown)
    root.setLevel(logging.INFO)


def _place(error: BaseException) -> str:
    """The line of the module that was running. A SyntaxError names its own."""
    bodies = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" at {Path(bodies[0].filename).name}, line {bodies[0].lineno}" if bodies else ""
