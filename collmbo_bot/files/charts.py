"""The tool with which the model charts an earlier result, or values of its own."""

from base64 import b64encode
from collections.abc import Callable, Sequence

from collmbo_bot.core.memory import reserve_for_stored_text
from collmbo_bot.core.tools import BUILT_IN, Caller, Json, LocalTool, Media, Outcome, Result, Tool, ToolSpec
from collmbo_bot.core.turns import Call
from collmbo_bot.files.series import Series, Unchartable, find_series
from collmbo_bot.files.writing import file_name
from collmbo_bot.store.database import Database
from collmbo_bot.store.journal import result_text

CHART = "draw_chart"
_FIELDS = {"type": "array", "items": {"type": "string"}, "maxItems": 8}
_SPEC = ToolSpec(
    CHART,
    "Attach a chart of fields of a tool's latest JSON or CSV result (`from_tool`), or else of CSV `data`.",
    {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["line", "bar"]},
            "title": {"type": "string"},
            "from_tool": {"type": "string"},
            "back": {"type": "integer", "minimum": 0, "description": "1 for its result before that"},
            "path": {"type": "string", "description": "Only if it has several tables"},
            "data": {"type": "string"},
            "x": {"type": "string"},
            "y": _FIELDS | {"minItems": 1},
            "legend": _FIELDS,
        },
        "required": ["kind", "title", "y"],
    },
)


def chart_tool(database: Callable[[], Database]) -> LocalTool:
    def run(arguments: Json, caller: Caller) -> Result:
        try:
            text, source = arguments.get("data"), "your data"
            if not text:
                call = _source(
                    caller.context.earlier, arguments.get("from_tool", ""), int(arguments.get("back", 0))
                )
                reserve_for_stored_text(caller.given_up)
                text, source = (
                    result_text(database(), call.id) or "",
                    f"{call.tool} {str(call.arguments)[:200]}",
                )
            series = find_series(text, arguments.get("x"), arguments["y"], arguments.get("path"))
        except Unchartable as error:
            return Result(Outcome.FAILED, str(error))
        return _drawn(series, arguments, source)

    return LocalTool(Tool(BUILT_IN, CHART, _SPEC, read_only=True, contained=True), run)


def _source(earlier: Sequence[Call], name: str, back: int) -> Call:
    # The model knows `get_bars` as `get_bars-0`.
    names = {name, name.rpartition("-")[0]}
    calls = [c for c in earlier if c.tool in names and c.result and c.result.outcome is Outcome.OK]
    if back >= len(calls):
        raise Unchartable(f"{name!r} has {len(calls)} results so far. Call it first, or give `data`.")
    return calls[-1 - back]


def _drawn(series: Series, arguments: Json, source: str) -> Result:
    from collmbo_bot.files.drawing import draw

    legend, title, labels = arguments.get("legend", ()), arguments["title"], series.labels
    if len(set(legend)) == len(legend) == len(series.values):
        series = Series(labels, dict(zip(legend, series.values.values(), strict=True)))
    png = draw(series, title, bars=arguments["kind"] == "bar")
    media = Media(
        "image/png", b64encode(png).decode(), f"{file_name(title.replace('/', '-'))[:80] or 'chart'}.png"
    )
    drawn = f"{len(labels)} points, {labels[0][:40]} to {labels[-1][:40]}, from {source}"
    return Result(
        Outcome.OK, f"The chart is attached to your answer: {drawn}. Write no link to it.", (media,)
    )
