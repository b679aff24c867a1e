"""Results and files too large for the model: it gets their start, and a tool that reads and searches the rest."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from collmbo_bot.core.memory import reserve_for_stored_text
from collmbo_bot.core.tools import BUILT_IN, Caller, Json, LocalTool, Outcome, Result, Tool, ToolSpec
from collmbo_bot.core.turns import CallContext
from collmbo_bot.files.attachments import attached
from collmbo_bot.store.database import Database
from collmbo_bot.store.files import file_text
from collmbo_bot.store.journal import result_text

RESULT_CHARACTERS = 40_000
READER = "read_result"
_PAGE = 20_000
_MATCHES = 30
_AROUND = 200
# The start of an address or a long number, which redaction would no longer know for one.
_TORN = re.compile(r"(?:(?<![!-~！-～])[!-~！-～]*[@＠][!-~！-～]*|[0-9０-９][-0-9０-９ 　.()（）－ー]*)\Z")
_LONGEST_TORN = 64

_SPEC = ToolSpec(
    READER,
    "Read more of a result or file that was cut: a page from `offset`, or the places where `search` occurs.",
    {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "From the note where it was cut."},
            "offset": {"type": "integer", "minimum": 0, "description": "The character to start from."},
            "search": {"type": "string", "description": "Plain text to find, in any letter case."},
        },
        "required": ["id"],
    },
)


def excerpt(call_id: str, text: str, length: int) -> str:
    if len(text) <= length:
        return text
    shown = trim_partial_value(text[:length])
    return f"{shown}\n{cut_note(call_id, len(shown))}"


def trim_partial_value(start: str) -> str:
    """The start of a text, without a last address or number that the cut may have torn."""
    tail = start[-_LONGEST_TORN:]
    torn = _TORN.search(tail)
    return start[: -len(torn[0])] if torn and torn.start() else start


def cut_note(id: str, offset: int) -> str:
    return f'[Cut here. {READER} with id "{id}" reads on from offset {offset}, or searches.]'


def first_page(call_id: str, result: Result) -> tuple[Result, str | None]:
    """The result as the model first sees it, and its whole text if that is longer."""
    if len(result.text) <= RESULT_CHARACTERS:
        return result, None
    text = f"{excerpt(call_id, result.text, RESULT_CHARACTERS)} [{len(result.text)} characters in all.]"
    return replace(result, text=text, loads=(*result.loads, READER)), result.text


def reader(database: Callable[[], Database], mask: Callable[[str], str]) -> LocalTool:
    """`mask` comes first, or personal data could be read in pieces, or searched for."""

    def run(arguments: Json, caller: Caller) -> Result:
        reserve_for_stored_text(caller.given_up)
        text = _whole(database(), arguments["id"], caller.context)
        if text is None:
            return Result(Outcome.FAILED, "No stored result or file has that id.")
        text = mask(text)
        offset = int(arguments.get("offset", 0))
        search = arguments.get("search")
        return Result(Outcome.OK, _places(text, search, offset) if search else _page(text, offset))

    return LocalTool(Tool(BUILT_IN, READER, _SPEC, read_only=True, contained=True), run)


def _whole(database: Database, id: str, context: CallContext) -> str | None:
    if id in attached(context.turn_context):
        text = file_text(database, context.request.conversation, id)
        return None if text is None else text.decode()
    return result_text(database, id) if any(call.id == id for call in context.earlier) else None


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
