"""The tool with which the model charts files and results by their ids, or values of its own."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from collmbo_bot.core.toolbox import LocalTool, contained_read
from collmbo_bot.core.tools import Json, Media, Outcome, Result, ToolSpec
from collmbo_bot.files.series import MOST_SERIES, Series, find_series
from collmbo_bot.files.stored import Reader, StoredTexts, WholeText
from collmbo_bot.files.tables import NoTable, Table, only_table
from collmbo_bot.files.writing import file_name

CHART = "draw_chart"
_STRINGS = {"type": "array", "items": {"type": "string"}}
_SPEC = ToolSpec(
    CHART,
    "Attach a chart of columns of results or files (`ids`; several are overlaid), or else of CSV `data`.",
    {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["line", "bar"]},
            "title": {"type": "string"},
            "ids": _STRINGS | {"maxItems": MOST_SERIES},
            "data": {"type": "string"},
            "x": {"type": "string"},
            "y": _STRINGS | {"minItems": 1},
            "legend": _STRINGS,
        },
        "required": ["kind", "title", "y"],
    },
)


def chart_tool(texts: StoredTexts) -> LocalTool:
    return contained_read(_SPEC, partial(texts.make_file, _chart))


def _series(arguments: Json, read: Reader) -> Series:
    ids, data = arguments.get("ids") or [], arguments.get("data")
    x, y = arguments.get("x"), arguments["y"]
    if not (ids or data):
        raise NoTable("Give `ids` or `data`.")
    if len(ids) + bool(data) == 1:
        text = WholeText(data) if data else read(ids[0])
        return find_series([text.table([*y, x] if x else y)], x, y)
    # One text at a time, since each may be large.
    tables = [_overlaid(read(id), y) for id in ids]
    tables += [_overlaid(WholeText(data), y)] if data else []
    if missing := {*y, x or y[0]} - {column.name for table in tables for column in table.columns}:
        raise NoTable(f"No table has the column {min(missing)!r}.")
    return find_series(tables, x, y)


def _overlaid(text: WholeText, y: Sequence[str]) -> Table:
    """Return the text's one table that has any of these columns."""
    tables = text.tables()
    fitting = [table for table in tables if any(column.name in y for column in table.columns)]
    return only_table(fitting) if fitting else only_table(tables, y)


def _chart(arguments: Json, read: Reader) -> Result:
    from collmbo_bot.files.drawing import draw

    series = _series(arguments, read)
    legend, title, labels = arguments.get("legend", ()), arguments["title"], series.labels
    if len(set(legend)) == len(legend) == len(series.values):
        series = replace(series, values=dict(zip(legend, series.values.values(), strict=True)))
    if all(value is None for own in series.values.values() for value in own.values()):
        raise NoTable("No row has both a label and a number.")
    png = draw(series, title, bars=arguments["kind"] == "bar")
    media = Media(
        "image/png", b64encode(png).decode(), f"{file_name(title.replace('/', '-'))[:80] or 'chart'}.png"
    )
    drawn = f"{len(labels)} points, {labels[0][:40]} to {labels[-1][:40]}, of {list(series.values)}"
    said = [f"The chart is attached to your answer: {drawn}. Write no link to it.", *series.notes]
    return Result(Outcome.OK, " ".join(said), (media,), model_written=True)
