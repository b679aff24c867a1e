"""The process that converts one file: its bytes on standard input, a FileContent as JSON on standard output."""

import json
import sys
from contextlib import suppress
from importlib import import_module

from collmbo_bot.core.attachments import FileContent, Unreadable
from collmbo_bot.files import limits, plain_text
from collmbo_bot.files.kinds import ReadOptions, kind_of
from collmbo_bot.locales.phrases import to_json


def read(content: bytes, options: ReadOptions) -> FileContent:
    """Read a file of any kind, loading only the parser that it needs. Raises Unreadable."""
    if not (kind := kind_of(content)):
        return plain_text.read(content, options.encodings)
    if kind == "pdf" and not options.pdfs:
        raise Unreadable(limits.NO_PDFS)
    reader = import_module(f"collmbo_bot.files.{kind}").read
    # Only these can hold text in an unknown encoding, or other files.
    extra: dict[str, list[object]] = {
        "webpage": [options.encodings],
        "mail": [options.encodings, lambda inner: read(inner, options)],
    }
    try:
        converted: FileContent = reader(content, *extra.get(kind, []))
    except Unreadable:
        raise
    except (MemoryError, RecursionError):
        raise Unreadable(limits.TOO_LARGE_UNPACKED) from None
    except Exception as error:
        # Each parser has errors of its own, and a damaged attachment must not cost its e-mail.
        raise Unreadable(limits.DAMAGED) from error
    if len(converted.text) > limits.TEXT_CHARACTERS:
        raise Unreadable(limits.TOO_LARGE_UNPACKED)
    return converted


def main(options: ReadOptions) -> None:
    # Windows has no such limit, and macOS refuses it.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))
    try:
        converted = read(sys.stdin.buffer.read(), options)
    except Unreadable as error:
        converted = FileContent(problem=str(error))
    wordings = {"problem": to_json(converted.problem), "omissions": list(map(to_json, converted.omissions))}
    fields = vars(converted) | wordings
    sys.stdout.buffer.write(json.dumps(fields, default=vars, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(ReadOptions(**json.loads(sys.argv[1])))
