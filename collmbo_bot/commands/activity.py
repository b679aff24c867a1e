"""`collmbo turns` and `collmbo usage`: what happened, and what it cost."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date

from collmbo_bot.app import App
from collmbo_bot.commands.options import member_id, time_span
from collmbo_bot.core.tools import Json
from collmbo_bot.core.visible import visible
from collmbo_bot.features.activity import report, store
from collmbo_bot.settings import SetupError
from collmbo_bot.store import usage

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")


def turn_filter(
    app: App,
    since: str | None,
    until: str | None,
    person: str | None,
    channel: str | None,
    feedback: str | None,
) -> store.TurnFilter:
    """Check the options that pick turns."""
    return store.TurnFilter(
        *time_span(app, since, until), None if person is None else member_id(person), channel, feedback
    )


def list_turns(app: App, count: int, wanted: store.TurnFilter, *, as_json: bool) -> None:
    found = store.latest(app.database, count, wanted)
    rows = [_turn_row(app, turn) for turn in found]
    if as_json:
        _print_json(app, rows)
        return
    table = [
        [
            "id",
            "at",
            "person",
            "channel",
            "state",
            "calls",
            "failed",
            "seconds",
            "tokens in",
            "cached",
            "out",
            "cost",
            "feedback",
        ]
    ]
    for row, turn in zip(rows, found, strict=True):
        about = [row["id"], row["at"], row["person"] or usage.APPS, row["channel"], row["state"]]
        figures = (
            [
                f"{turn.seconds:,.1f}",
                *(f"{row[name]:,}" for name in _TOKENS),
                report.dollars(turn.usage.dollars),
            ]
            if turn.usage
            else ["-"] * 5
        )
        ratings = (
            each["rating"] + (f": {each['comment'][:80]}" if each["comment"] else "")
            for each in row["feedback"]
        )
        table.append([*about, str(turn.calls), str(turn.failed_calls), *figures, "; ".join(ratings)])
    _print_table(app, table, numbers=range(5, 12), empty="No turns.")


def show_turn(app: App, turn_id: str, *, as_json: bool) -> None:
    if not (turn := store.details(app.database, turn_id.strip())):
        raise SetupError(
            f"No turn has the id {turn_id!r}. Take one from `collmbo turns list`. Turns go after RETENTION_DAYS."
        )
    sections = list(report.sections(turn, app.policy.timezone))
    if as_json:
        _print_json(app, _turn_row(app, turn.summary) | {"sections": [vars(each) for each in sections]})
        return
    for each in sections:
        print(_one_line(app, each.heading))
        if each.text:
            # Indented, so that no text can pass for a heading.
            print(textwrap.indent(visible(app.secrets.mask(each.text)), "    "))


def print_usage(app: App, by: usage.Grouping, since: str | None, until: str | None, *, as_json: bool) -> None:
    first, last = _day("--since", since), _day("--until", until)
    if first and last and first > last:
        raise SetupError("--since: it is after --until, so nothing could match.")
    groups = usage.grouped(app.database, by, first, last)
    if as_json:
        _print_json(app, [{by: name, **asdict(totals)} for name, totals in groups.items()])
        return
    table = [
        [by, "turns", "tokens in", "cached", "cache hits", "out", "cost", "calls", "failed", "good", "bad"]
    ]
    total = [("Total", sum(groups.values(), usage.Totals()))] if groups else []
    for name, each in [*groups.items(), *total]:
        hits = f"{each.cached_tokens / each.input_tokens:.0%}" if each.input_tokens else "-"
        cells = (
            each.turns,
            each.input_tokens,
            each.cached_tokens,
            hits,
            each.output_tokens,
            report.dollars(each.dollars),
        )
        counts = (each.calls, each.failed_calls, each.good, each.bad)
        table.append([name, *(cell if isinstance(cell, str) else f"{cell:,}" for cell in (*cells, *counts))])
    _print_table(app, table, numbers=range(1, 11), empty="No usage.")


def _turn_row(app: App, turn: store.TurnSummary) -> Json:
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


def _print_table(app: App, table: Sequence[Sequence[str]], *, numbers: range, empty: str) -> None:
    """The first row holds the headings. `numbers` are the columns that are aligned on the right."""
    rows = [[_one_line(app, cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row)
        )
        for row in rows
    )
    print("\n".join(map(str.rstrip, lines)) if rows[1:] else empty)
