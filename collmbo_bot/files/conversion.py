"""Turns a file's bytes into what a model can take. Anything that needs a parser goes to a child process."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from collmbo_bot.core.attachments import FileContent, FileUnavailable, Unreadable
from collmbo_bot.files import limits, plain_text
from collmbo_bot.files.kinds import ReadOptions, kind_of
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.text import with_plain_line_ends

# At most so many children at a time.
_CHILDREN = threading.Semaphore(3)
_DEFAULTS = ReadOptions()
_TOO_SLOW = phrase("Reading it took over {seconds} seconds. Attach a part of it.", seconds=limits.SECONDS)
_NO_ROOM = phrase("I had no room to read it just now. I will try again with your next message.")


def convert(
    content: bytes, reserve: Callable[[int], None] = lambda _: None, options: ReadOptions = _DEFAULTS
) -> FileContent:
    """Return a file's content with its whole text. Raises Unreadable.

    `reserve` waits for room to work on so many bytes.
    """
    if kind := kind_of(content):
        with _CHILDREN:
            converted = _read_in_child(content, reserve, options)
    else:
        reserve(len(content))
        converted = plain_text.read(content, options.encodings)
    if converted.problem:
        raise Unreadable(converted.problem)
    text = with_plain_line_ends(converted.text)
    return replace(converted, text=text, characters=len(text), has_source=kind in ("webpage", "mail"))


def _read_in_child(content: bytes, reserve: Callable[[int], None], options: ReadOptions) -> FileContent:
    # These parsers are native code, fed by anyone. In a child, a file that crashes them or swells
    # without end takes no turn down with it, and the bot itself never loads them.
    try:
        child = subprocess.run(
            [sys.executable, "-m", "collmbo_bot.files.child", json.dumps(asdict(options))],
            input=content,
            capture_output=True,
            timeout=limits.SECONDS,
            cwd=Path(__file__).parents[2],
            env={},
        )
        reserve(len(content) + len(child.stdout))
        return TypeAdapter(FileContent).validate_json(child.stdout)
    except subprocess.TimeoutExpired:
        raise Unreadable(_TOO_SLOW) from None
    except OSError:
        raise FileUnavailable(_NO_ROOM) from None
    except ValidationError:
        # Native code that runs out of memory aborts.
        raise Unreadable(limits.TOO_LARGE_UNPACKED if child.returncode < 0 else limits.DAMAGED) from None
