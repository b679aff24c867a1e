"""Turns what the model wrote into calls. One that cannot run is born with its error as its result."""

import json
import re
import secrets
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from collmbo_bot.core.messages import ToolRequest
from collmbo_bot.core.toolbox import Catalogue, Tool
from collmbo_bot.core.tools import Json, Outcome, Result, Server
from collmbo_bot.core.turns import Call
from collmbo_bot.core.visible import visible
from collmbo_bot.engine.arguments import mended, parse_arguments, schema_problems
from collmbo_bot.files.references import BadFileReference, FileReferences
from collmbo_bot.store.tables import new_id

_LONGEST = 300
# Namespaces from a model's training, and what servers leave behind of its chat template.
_DECORATION = re.compile(r"\A(?:(?:functions?|tools?|default_api)[.:/]|mcp__)|(?:<.*|\(\)|:\d+)\Z", re.DOTALL)
_REPEATED = re.compile(r"\A(.{3,}?)\1+\Z")

CALLS_PER_ROUND = 64
_ARGUMENTS_IN_LABEL = 3
# A longer argument is left out of a label, since a part of it could mislead.
_LONGEST_IN_LABEL = 32
_HAS_MASK = (
    "The arguments hold a mask such as [secret], which the host put in place of a secret or of personal data."
    " The server would take the mask for the real value. Use a call that leaves that part untouched, or tell the"
    " person that they must do this themselves."
)


def propose(
    requests: tuple[ToolRequest, ...],
    catalogue: Catalogue | None,
    files: FileReferences,
    now: float,
    sequence: int = 0,
    parent: str | None = None,
) -> tuple[Call, ...]:
    """Return a call for each request. `Call` explains `sequence` and `parent`."""
    new_call = partial(Call, arguments={}, at=now, sequence=sequence, parent=parent)
    calls = [_call(new_call, each, position, catalogue, files) for position, each in enumerate(requests)]
    return _labelled(calls, catalogue)


def _call(
    new_call: Callable[..., Call],
    request: ToolRequest,
    position: int,
    catalogue: Catalogue | None,
    files: FileReferences,
) -> Call:
    tool = (catalogue.find(request.name) or tool_meant(request.name, catalogue.tools)) if catalogue else None
    if tool is None:
        call = new_call(new_id(), None, request.name[:128])
        return _failed(call, f"There is no tool named {call.tool!r}.")
    contained = tool.contained and not tool.brings_data
    call = new_call(
        new_id(), tool.server, tool.name, read_only=tool.read_only, private=tool.private, contained=contained
    )
    if position >= CALLS_PER_ROUND:
        return _failed(call, f"One round takes at most {CALLS_PER_ROUND} calls. Make this one in the next.")
    try:
        call = replace(call, arguments=parse_arguments(request.arguments))
    except ValueError as error:
        return _failed(call, f"The arguments are not a JSON object: {error}.")
    if request.was_joined and not tool.read_only:
        # The others may have been drafts of this one, or calls to another tool.
        return _failed(call, "Several sets of arguments came in one call. Make each call on its own.")
    if request.has_mask and not tool.contained:
        return _failed(call, _HAS_MASK)
    arguments = {name: value for name, value in call.arguments.items() if name != tool.key_parameter}
    try:
        arguments, problems = _checked(tool, arguments, files)
    except BadFileReference as error:
        return _failed(call, str(error))
    if problems:
        return _failed(call, "The arguments do not fit the tool's schema:\n" + "\n".join(problems))
    if tool.key_parameter:
        # Never the model's: a key that it reused would make the server swallow a new order.
        arguments[tool.key_parameter] = _new_key(tool.key_length)
    return replace(call, arguments=arguments)


def _checked(tool: Tool, written: Json, files: FileReferences) -> tuple[Json, list[str]]:
    """Return the arguments to store, mended if that makes them fit, and what the schema has against them."""
    arguments = files.sealed(written)
    problems = schema_problems(tool.spec, files.filled(arguments))
    if problems:
        arguments = files.sealed(mended(tool, written))
        if not schema_problems(tool.spec, files.filled(arguments)):
            return arguments, []
    return arguments, problems


def _new_key(length: int) -> str:
    key = str(uuid.uuid4())
    return key if length >= len(key) else secrets.token_hex(16)[:length]


def _failed(call: Call, why: str) -> Call:
    return replace(call, contained=True, result=Result(Outcome.FAILED, f"Not sent. {why}"))


def _labelled(calls: Sequence[Call], catalogue: Catalogue | None) -> tuple[Call, ...]:
    """Tell a round's writes of one tool apart: by the short arguments in which they differ, or else by number."""
    groups: dict[tuple[Server, str], list[Call]] = defaultdict(list)
    for call in calls:
        if call.server and not call.read_only:
            groups[call.server, call.tool].append(call)
    labels: dict[str, str] = {}
    for (server, name), group in groups.items():
        if len(group) > 1:
            tool = catalogue.locate(server.identity, name) if catalogue else None
            texts = [_differences(call, group, tool.key_parameter if tool else None) for call in group]
            if len(set(texts)) < len(texts) or not all(texts):
                texts = [f"#{number} {text}".strip() for number, text in enumerate(texts, start=1)]
            labels |= {call.id: text for call, text in zip(group, texts, strict=True)}
    return tuple(replace(call, label=labels[call.id]) if call.id in labels else call for call in calls)


def _differences(call: Call, group: Sequence[Call], key_parameter: str | None) -> str:
    differing = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in call.arguments.items()
        if name != key_parameter and any(other.arguments.get(name) != value for other in group)
    )
    short = [text for text in differing if len(text) <= _LONGEST_IN_LABEL and "\n" not in text]
    return visible(", ".join(short[:_ARGUMENTS_IN_LABEL]))


def tool_meant(written: str, tools: Iterable[Tool]) -> Tool | None:
    """Return the only tool that the name can stand for. Nothing is guessed from a likeness or a wrong index."""
    bare = _DECORATION.sub("", written[:_LONGEST].strip())
    spellings = {_plain(each) for each in (written, bare, _REPEATED.sub(r"\1", bare))} - {""}
    found = [tool for tool in tools if spellings & _spellings(tool)]
    return found[0] if len(found) == 1 else None


def _spellings(tool: Tool) -> set[str]:
    names = (tool.spec.name, tool.name)
    return {_plain(prefix + name) for name in names for prefix in ("", f"{tool.server.name}_")}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()
