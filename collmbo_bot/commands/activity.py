"""`collmbo turns` and `collmbo usage`: what happened, and what it cost."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from typing import Annotated, Literal

from typer import Argument, Option

from collmbo_bot.app import App
from collmbo_bot.commands.options import OfPerson, Since, Until, member_id, time_span
from collmbo_bot.core.tools import Json
from collmbo_bot.core.visible import visible
from collmbo_bot.features.activity import report, store
from collmbo_bot.settings import SetupError
from collmbo_bot.store import usage

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")
_AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def list_turns(
    app: App,
    count: Annotated[int, Option(min=1, max=1_000_000, help="How many.")] = 20,
    since: Since = None,
    until: Until = None,
    person: OfPerson = None,
    channel: Annotated[str | None, Option(help="Only those in the channel of this id.")] = None,
    feedback: Annotated[Literal["good", "bad", "any"] | None, Option(help="Only those rated so.")] = None,
    as_json: _AsJson = False,
) -> None:
    wanted = store.TurnFilter(
        *time_span(app, since, until),
        None if person is None else member_id(person),
        None if channel is None else _channel_id(channel),
        feedback,
    )
    found = store.latest(app.database, count, wanted)
    if as_json:
        _print_json(app, [_turn_json(app, turn) for turn in found])
    else:
        _print_table(app, [_turn_cells(app, turn) for turn in found], numbers=range(5, 12), empty="No turns.")


def show_turn(
    app: App, id: Annotated[str, Argument(help="As `collmbo turns list` shows it.")], as_json: _AsJson = False
) -> None:
    if not (turn := store.details(app.database, id.strip())):
        raise SetupError(
            f"No turn has the id {id!r}. Take one from `collmbo turns list`. Turns go after RETENTION_DAYS."
        )
    sections = list(report.sections(turn, app.policy.timezone))
    if as_json:
        _print_json(app, _turn_json(app, turn.overview) | {"sections": [vars(each) for each in sections]})
        return
    for each in sections:
        print(_one_line(app, each.heading))
        if each.text:
            # Indented, so that no text can pass for a heading.
            print(textwrap.indent(visible(app.secrets.mask(each.text)), "    "))


def print_usage(
    app: App,
    by: usage.Grouping = "day",
    since: Annotated[str | None, Option(metavar="DATE", help="The first day, in the policy's zone.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="The last day.")] = None,
    as_json: _AsJson = False,
) -> None:
    first, last = _day("--since", since), _day("--until", until)
    if first and last and first > last:
        raise SetupError("--since: it is after --until, so nothing could match.")
    groups = usage.grouped(app.database, by, first, last)
    if as_json:
        _print_json(app, [{by: name, **asdict(totals)} for name, totals in groups.items()])
        return
    total = [("Total", sum(groups.values(), usage.Totals()))] if groups else []
    rows = [{by: name, **_usage_cells(totals)} for name, totals in [*groups.items(), *total]]
    _print_table(app, rows, numbers=range(1, 11), empty="No usage.")


def _channel_id(typed: str) -> str:
    """Return a channel's id, which may be given as a mention. The terminal's turns are in "terminal"."""
    if match := re.fullmatch(r"(?:<#)?([CDG][A-Z0-9]+|terminal)(?:\|[^>]*)?>?", typed.strip()):
        return match[1]
    raise SetupError(
        f"{typed!r} is not a Slack channel id, such as C012AB3CD. Take it from the foot of the channel's details."
    )


def _usage_cells(totals: usage.Totals) -> Json:
    hits = f"{totals.cached_tokens / totals.input_tokens:.0%}" if totals.input_tokens else "-"
    read = {"turns": totals.turns, "tokens in": totals.input_tokens, "cached": totals.cached_tokens}
    cost = {"cache hits": hits, "out": totals.output_tokens, "cost": report.dollars(totals.dollars)}
    ended = {"calls": totals.calls, "failed": totals.failed_calls, "good": totals.good, "bad": totals.bad}
    return read | cost | ended


def _turn_cells(app: App, turn: store.TurnOverview) -> Json:
    row = _turn_json(app, turn)
    about = {name: row[name] for name in ("id", "at", "person", "channel", "state", "calls")}
    ratings = (
        each["rating"] + (f": {each['comment'][:80]}" if each["comment"] else "") for each in row["feedback"]
    )
    return about | {
        "person": turn.person or usage.APPS,
        "failed": turn.failed_calls,
        "seconds": turn.usage and f"{turn.seconds:,.1f}",
        **{heading: row[name] for heading, name in zip(("tokens in", "cached", "out"), _TOKENS, strict=True)},
        "cost": turn.usage and report.dollars(turn.usage.dollars),
        "feedback": "; ".join(ratings),
    }


def _turn_json(app: App, turn: store.TurnOverview) -> Json:
    return {
        "id": turn.id,
        "at": report.local_time(turn.at, app.policy.timezone),
        "person": turn.person,
        "channel": turn.channel,
        "state": turn.state,
        "models": turn.models,
        "rounds": len(turn.records),
        "calls": turn.calls,
        "failed_calls": turn.failed_calls,
        "seconds": turn.seconds,
        **{name: turn.usage and getattr(turn.usage, name) for name in (*_TOKENS, "dollars")},
        "feedback": [
            {"person": each.person, "rating": "good" if each.good else "bad", "comment": each.comment}
            for each in turn.feedback
        ],
    }


def _day(option: str, given: str | None) -> date | None:
    try:
        return None if given is None else date.fromisoformat(given)
    except ValueError:
        raise SetupError(f"{option}: give a date, such as 2027-01-06. Usage is kept by the day.") from None


def _print_json(app: App, value: Json | list[Json]) -> None:
    print(visible(json.dumps(app.secrets.mask_json(value), ensure_ascii=False, indent=2)))


def _one_line(app: App, text: str) -> str:
    return visible(app.secrets.mask(text)).replace("\n", r"\n")


def _print_table(app: App, rows: Sequence[Json], *, numbers: range, empty: str) -> None:
    """Each row has its cells by heading, with None for what is unknown. The columns `numbers` align on the right."""

    def written(cell: str | int | None) -> str:
        return f"{cell:,}" if isinstance(cell, int) else _one_line(app, "-" if cell is None else cell)

    table = [list(rows[0]), *(list(map(written, row.values())) for row in rows)] if rows else [[empty]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (
            cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row)
        )
        print("  ".join(cells).rstrip())
