"""`collmbo receipts`: lists, exports and verifies the receipts."""

import io
import json
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from collmbo_bot.app import App
from collmbo_bot.commands.options import OfPerson, Since, Until, member_id, time_span
from collmbo_bot.core.tools import Outcome
from collmbo_bot.core.visible import visible
from collmbo_bot.guard.receipts.chain import SHORT_HASH
from collmbo_bot.guard.receipts.queries import EVERY_RECEIPT, ReceiptFilter, totals_by_person
from collmbo_bot.guard.receipts.table import ReceiptRow, write_csv
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.settings import SetupError

# Far above any receipt: a model cannot write arguments a tenth this long.
MAX_LINE = 50_000_000

_LISTED = (
    *("asked_by", "approved_by", "denied_by", "edited_by", "channel", "arguments", "reason"),
    *("rules", "policy", "values", "result_fields"),
)

# In the wrong folder, a command finds a new database, with a key of its own.
_NONE_STORED = "This database holds no receipts. If it should, check DATABASE_URL and the working directory."

_OfTool = Annotated[str | None, Option(help="Only this tool's, or server/tool. * is a wildcard.")]
_OfOutcome = Annotated[str | None, Option(help="Such as ok, failed, refused or blocked.")]


def receipt_filter(
    app: App, since: str | None, until: str | None, tool: str | None, outcome: str | None, person: str | None
) -> ReceiptFilter:
    """Check the options that pick receipts."""
    if outcome is not None and outcome not in list(Outcome):
        raise SetupError(f"--outcome: give one of {', '.join(Outcome)}.")
    return ReceiptFilter(
        *time_span(app, since, until), tool, outcome, None if person is None else member_id(person)
    )


def list_receipts(
    app: App,
    count: Annotated[int, Option(min=1, help="How many.")] = 20,
    since: Since = None,
    until: Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: OfPerson = None,
) -> None:
    wanted = receipt_filter(app, since, until, tool, outcome, person)
    _warn_if_empty(app)
    if wanted == ReceiptFilter(person=wanted.person):
        found = app.receipts.latest(count, wanted.person)[::-1]
    else:
        found = list(deque(filter(wanted.matches, app.receipts.all()), count))
    rows = [ReceiptRow.of(receipt) for receipt in found]
    for row in rows:
        what = " ".join(filter(None, [row.kind, "/".join(filter(None, [row.server, row.tool]))]))
        print(f"{row.number}  {row.hash[:SHORT_HASH]}  {row.at[:19]}Z  {what}  {row.outcome}".rstrip())
        for name in _LISTED:
            if text := getattr(row, name):
                print(f"    {name.replace('_', ' ')}: {text}")
    if not rows:
        print("No receipts.")


def print_totals(
    app: App,
    name: Annotated[
        str | None, Option("--sum", metavar="NAME", help="A value, kept field or argument to add up.")
    ] = None,
    since: Since = None,
    until: Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: OfPerson = None,
) -> None:
    """Print a line for each person and outcome."""
    wanted = receipt_filter(app, since, until, tool, outcome, person)
    _warn_if_empty(app)
    totals = totals_by_person(
        filter(replace(wanted, person=None).matches, app.receipts.all()), name, wanted.person
    )
    for total in totals:
        line = f"{total.person}  {total.outcome}  {total.calls:,} call{'s' * (total.calls != 1)}"
        if name:
            line += f"  {name}: {total.sum:,f}" + (
                f" ({total.without:,} without it)" if total.without else ""
            )
        print(visible(line).replace("\n", r"\n"))
    if not totals:
        print("No calls.")


def export(
    app: App,
    format: Literal["jsonl", "csv"] = "jsonl",
    since: Since = None,
    until: Until = None,
    tool: _OfTool = None,
    outcome: _OfOutcome = None,
    person: OfPerson = None,
) -> None:
    wanted = receipt_filter(app, since, until, tool, outcome, person)
    if wanted != EVERY_RECEIPT and format != "csv":
        raise SetupError("Only the whole chain can be verified. To filter an export, add --format csv.")
    _warn_if_empty(app)
    receipts = app.receipts
    # UTF-8 and these line ends, whatever the locale.
    out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        if format == "csv":
            write_csv(filter(wanted.matches, receipts.all()), out)
        else:
            out.writelines(f"{line}\n" for line in receipts.lines())
    finally:
        out.detach()


def print_key(app: App) -> None:
    _warn_if_empty(app)
    print(app.receipts.public_key)


def verify_receipts(
    app: App,
    file: Annotated[Path | None, Argument(help="An export. Default: the database.")] = None,
    key: Annotated[str | None, Option(help="The public key. An export needs it.")] = None,
    head: Annotated[str | None, Option(help="The hash of a receipt that must be there.")] = None,
) -> bool:
    if file:
        report = verify(_lines(file), _key(key or ""), _head(head))
    else:
        report = verify(
            app.receipts.lines(), app.receipts.public_key if key is None else _key(key), _head(head)
        )
        if not (report.receipts or report.problems):
            raise SetupError(f"Nothing was verified. {_NONE_STORED}")
    if report.problems:
        print("The receipts do not verify.", *report.problems, sep="\n")
        return False
    erased = f", {report.erased:,} with erased parts" if report.erased else ""
    print(f"Verified {report.receipts:,} receipt{'s' * (report.receipts != 1)}{erased}.")
    if report.head:
        print(f"Head: {report.head}")
    return True


def _warn_if_empty(app: App) -> None:
    if app.receipts.is_empty():
        print(_NONE_STORED, file=sys.stderr)


def _key(given: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", key := given.strip().lower()):
        raise SetupError("--key: give the 64 hex digits that `collmbo receipts key` prints.")
    return key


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
            file = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)))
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
