"""Builds a feature's tools for the model."""

from collections.abc import Callable

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, Caller, LocalTool, Tool
from collmbo_bot.core.tools import BUILT_IN, Json, Outcome, Result, ToolSpec
from collmbo_bot.core.turns import TurnContext


def spec(name: str, description: str, properties: Json, *required: str) -> ToolSpec:
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*required]})


def built_in(
    of: ToolSpec,
    run: Callable[[CallContext], Result],
    confirmation: Callable[[CallContext], str] | None = None,
    offered: Callable[[TurnContext], bool] | None = None,
    *,
    contained: bool = True,
    brings_data: bool = False,
    shows_refusals: bool = False,
) -> LocalTool:
    """Return a tool, which is a write if it has a confirmation. `Tool` explains the traits that it shares.

    `run` may raise NotAllowed, as long as it has changed nothing. With `shows_refusals`, the person reads that too.
    """

    def answer(_: Json, caller: Caller) -> Result:
        try:
            return run(caller.context)
        except NotAllowed as refusal:
            outcome = Outcome.UNSENT if confirmation else Outcome.FAILED
            return Result(outcome, str(refusal), notice=str(refusal) if shows_refusals else "")

    tool = Tool(
        BUILT_IN,
        of.name,
        of,
        read_only=not confirmation,
        contained=contained,
        brings_data=brings_data,
        confirmation=confirmation,
        offered=offered,
    )
    return LocalTool(tool, answer)


def has_requester(turn_context: TurnContext) -> bool:
    return bool(turn_context.requester)


def is_attended(turn_context: TurnContext) -> bool:
    """Whether a person has just asked, and not an app, a schedule or a trigger."""
    return bool(turn_context.requester) and not turn_context.unattended
