"""`collmbo receipts`."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer.utils import identify_sig_or_bom

from collmbo_bot.app import App
from collmbo_bot.guard.receipts.chain import SHORT_HASH
from collmbo_bot.guard.receipts.table import Row, write_csv
from collmbo_bot.guard.receipts.verification import Report, verify
from collmbo_bot.settings import SetupError

# Far above any receipt: a model cannot write arguments a tenth this long.
MAX_LINE = 50_000_000


def list_receipts(app: App, count: int = 20, person: str | None = None) -> None:
    rows = [Row.of(receipt) for receipt in reversed(app.receipts.latest(max(count, 0), person))]
    for row in rows:
        what = " ".join(filter(None, [row.kind, "/".join(filter(None, [row.server, row.tool]))]))
        print(f"{row.number}  {row.hash[:SHORT_HASH]}  {row.at[:19]}Z  {what}  {row.outcome}".rstrip())
        for name in "asked_by", "approved_by", "denied_by", "channel", "arguments", "reason":
            if text := getattr(row, name):
                print(f"    {name.replace('_', ' ')}: {text}")
    if not rows:
        print("No receipts.")


def export(app: App, as_csv: bool = False) -> None:
    receipts = app.receipts
    # UTF-8 and these line ends, whatever the locale.
    out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        if as_csv:
            write_csv(receipts.all(), out)
        else:
            out.writelines(f"{line}\n" for line in receipts.lines())
    finally:
        out.detach()


def print_key(app: App) -> None:
    print(app.receipts.public_key)


def verify_stored(app: App, head: str | None = None) -> bool:
    return _tell(verify(app.receipts.lines(), app.receipts.public_key, _head(head)))


def verify_file(path: Path, key: str | None, head: str | None = None) -> bool:
    key = (key or "").strip().lower()
    if not re.fullmatch(r"[0-9a-f]{64}", key):
        raise SetupError("--key: give the 64 hex digits that `collmbo receipts key` prints.")
    return _tell(verify(_lines(path), key, _head(head)))


def _head(given: str | None) -> str | None:
    if given is None:
        return None
    if not re.fullmatch(rf"[0-9a-f]{{{SHORT_HASH},64}}", head := given.strip().lower()):
        raise SetupError(f"--head: give a receipt's hash, or at least its first {SHORT_HASH} hex digits.")
    return head


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as raw:
            # PowerShell's `>` writes UTF-16.
            encoding, mark = identify_sig_or_bom(raw.peek(4))
            raw.read(len(mark) if encoding == "utf_8" else 0)
            file = io.TextIOWrapper(raw, encoding or "utf-8")
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    raise SetupError(f"{path}: line {number} is too long to be a receipt.")
                if number == 1 and re.match(r'"?number"?[,;\t]|[\[{]\s*$', line):
                    raise SetupError(f"{path}: only the JSONL export, one receipt a line, can be verified.")
                yield line
    except OSError as error:
        raise SetupError(f"{path}: cannot read the file: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{path}: not UTF-8 text, or cut short. Use the export as it was written.") from None


def _tell(report: Report) -> bool:
    if report.problems:
        print("The receipts do not verify.", *report.problems, sep="\n")
        return False
    erased = f", {report.erased:,} with erased parts" if report.erased else ""
    print(f"Verified {report.receipts:,} receipt{'s' * (report.receipts != 1)}{erased}.")
    if report.head:
        print(f"Head: {report.head}")
    return True
