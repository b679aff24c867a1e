"""The process that converts one file: its bytes on standard input, a Reading as JSON on standard output."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits


def main(kind: str) -> None:
    # Windows has no such limit, and macOS refuses it.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))
    try:
        reading = import_module(f"collmbo_bot.files.{kind}").read(sys.stdin.buffer.read())
    except Unreadable as error:
        reading = FileContent(problem=str(error))
    except MemoryError:
        reading = FileContent(problem=limits.TOO_LARGE_UNPACKED)
    sys.stdout.buffer.write(json.dumps(asdict(reading), ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1])
