"""Checks a person's edit of a call, and tells the model of it."""

import json
from collections.abc import Callable

from collmbo_bot.core.call_forms import InvalidEdit
from collmbo_bot.core.tools import Json, ToolSpec
from collmbo_bot.core.turns import Call, Edit
from collmbo_bot.engine.arguments import schema_problems
from collmbo_bot.locales.phrases import phrase


def checked_edit(call: Call, arguments: Json, editor: str, mask: Callable[[str], str]) -> Edit:
    """Return what the arguments change in a card's call. Raises InvalidEdit."""
    edit = Edit(editor, _differing(call.arguments, arguments), _differing(arguments, call.arguments))
    if not (changed := edit.before | edit.after):
        raise InvalidEdit({"": phrase("Nothing was changed.")})
    for name, value in edit.after.items():
        if mask(text := json.dumps(value, ensure_ascii=False)) != text:
            raise InvalidEdit({name: phrase("This holds one of the bot's secrets, which no card may show.")})
    spec = ToolSpec(call.tool, "", call.schema)

    def problems(given: Json) -> list[str]:
        return schema_problems(spec, {name: v for name, v in given.items() if name != call.key_parameter})

    # A file's reference may not fit where its content does.
    known = problems(call.arguments)
    if new := [problem.removeprefix("- $") for problem in problems(arguments) if problem not in known]:
        starts = {f".{name}{end}": name for name in changed for end in ":.["}
        raise InvalidEdit(
            {
                next((name for start, name in starts.items() if problem.startswith(start)), ""): phrase(
                    "The tool does not take this. {problem}", problem=problem.lstrip(".: ")
                )
                for problem in new
            }
        )
    return edit


def edited_names(call: Call) -> set[str]:
    """Return the arguments that a person has changed."""
    return {name for edit in call.edits for name in edit.before | edit.after}


def edit_note(call: Call) -> str:
    """Return what goes before an edited call's result, since the model's own request stays as it wrote it."""
    if not call.edits:
        return ""
    now = (
        f"{name} is now {json.dumps(call.arguments[name], ensure_ascii=False)}"
        if name in call.arguments
        else f"{name} is now left out"
        for name in sorted(edited_names(call))
    )
    return (
        f"[A person edited this call on its card: {'; '.join(now)}. What follows is about the edited call.]\n"
    )


def _differing(arguments: Json, others: Json) -> Json:
    # Compared as JSON, where 1 is not true.
    return {
        name: value
        for name, value in arguments.items()
        if name not in others or json.dumps(value) != json.dumps(others[name])
    }
