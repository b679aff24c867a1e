"""Shows the model the start or a description of a large result, and lets it read and search the rest."""

import json
import re
from dataclasses import replace
from itertools import islice

from collmbo_bot.core.cuts import trim_partial_value
from collmbo_bot.core.toolbox import CallContext, Caller, LocalTool, contained_read
from collmbo_bot.core.tools import BUILT_IN, CONVERSATION, READER, Json, Outcome, Result, ToolSpec
from collmbo_bot.core.turns import Call
from collmbo_bot.files.descriptions import describe
from collmbo_bot.files.stored import StoredTexts, UnknownId, WholeText
from collmbo_bot.files.tables import sheets_in

RESULT_CHARACTERS = 40_000
_PAGE = 20_000
_MATCHES = 30
_AROUND = 200
# A text that a tool may take by id: a long one, lines with separators, or JSON with a list in it.
_LONG = 1_000
_DATA = re.compile(r'[,;|\t].*\n.*[,;|\t]|\[\s*[-\d"\[{].*,|\}\s*,?\s*\{')

_SPEC = ToolSpec(
    READER,
    "Read more of a long result or file: a page from character `offset`, or where the plain text `search` occurs.",
    {
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "offset": {"type": "integer", "minimum": 0},
            "search": {"type": "string"},
        },
        "required": ["id"],
    },
)


def excerpt(call_id: str, text: str, length: int) -> str:
    if len(text) <= length:
        return text
    shown = trim_partial_value(text[:length])
    return f"{shown}\n{cut_note(call_id, len(shown))}"


def cut_note(id: str, offset: int) -> str:
    return f'[Cut here. {READER} with id "{id}" reads on from offset {offset}, or searches.]'


def table_note(id: str) -> str:
    return (
        f'[Most rows are left out. To sum, chart or attach them all, give a tool the id. {READER} with id "{id}" '
        "pages or searches.]"
    )


def id_note(call: Call) -> str:
    """Return a line that gives the result's id, if it is data that a tool could take."""
    result = call.result
    if not result or result.outcome is not Outcome.OK or _is_page(call):
        return ""
    return f'\n[id "{call.id}"]' if len(result.text) > _LONG or _DATA.search(result.text) else ""


def first_page(call: Call, result: Result) -> tuple[Result, str | None]:
    """Return the result as the model first sees it, and its whole text if that is longer."""
    if result.outcome is Outcome.OK and not _is_page(call) and (description := describe(result.text)):
        text = f"{description}\n{table_note(call.id)}"
    elif len(result.text) > RESULT_CHARACTERS:
        text = f"{excerpt(call.id, result.text, RESULT_CHARACTERS)} [{len(result.text)} characters in all.]"
    else:
        return result, None
    return replace(result, text=text), result.text


def reader(texts: StoredTexts) -> LocalTool:
    def run(arguments: Json, caller: Caller) -> Result:
        try:
            whole = (
                WholeText(texts.mask(_transcript(caller.context)), model_written=True)
                if arguments["id"] == CONVERSATION
                else texts.read(arguments["id"], caller)
            )
        except UnknownId as error:
            return Result(Outcome.FAILED, str(error))
        text = sheets_in(whole.text).get(whole.part, whole.text) if whole.part else whole.text
        offset = int(arguments.get("offset", 0))
        search = arguments.get("search")
        found = _places(text, search, offset) if search else _page(text, offset)
        return Result(Outcome.OK, found, model_written=whole.model_written)

    return contained_read(_SPEC, run)


def _transcript(context: CallContext) -> str:
    """Return the conversation's messages as they stand now, and its calls: one line of JSON for each."""
    lines: list[tuple[float, Json]] = [
        (
            post.at,
            {"from": post.author, "text": post.text} | ({"may_instruct": False} if post.outside else {}),
        )
        for post in context.turn_context.posts
    ]
    lines += [
        (
            call.at,
            {"id": call.id, "tool": call.tool, "arguments": call.arguments, "outcome": call.result.outcome},
        )
        for call in context.earlier
        if call.result and not call.parent
    ]
    return "\n".join(
        json.dumps(line, ensure_ascii=False) for _, line in sorted(lines, key=lambda each: each[0])
    )


def _is_page(call: Call) -> bool:
    return (call.server, call.tool) == (BUILT_IN, READER)


def _page(text: str, offset: int) -> str:
    if offset >= len(text):
        return f"The result has only {len(text)} characters."
    end = min(offset + _PAGE, len(text))
    more = f"Go on from offset {end}." if end < len(text) else "This is the end."
    return f"[Characters {offset} to {end} of {len(text)}. {more}]\n{text[offset:end]}"


def _places(text: str, search: str, offset: int) -> str:
    found = list(islice(re.compile(re.escape(search), re.IGNORECASE).finditer(text, offset), _MATCHES + 1))
    places = [
        f"[At offset {match.start()}] {text[max(0, match.start() - _AROUND) : match.end() + _AROUND]}"
        for match in found[:_MATCHES]
    ]
    if len(found) > _MATCHES:
        places.append(f"[There are more. Search again from offset {found[-1].start()}.]")
    return "\n\n".join(places) or "That text does not occur."
