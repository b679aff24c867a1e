"""The model's tools that list and cancel standing instructions, and a helper for those that set one up."""

from collections.abc import Callable
from dataclasses import dataclass

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, Caller, LocalTool, Tool
from collmbo_bot.core.tools import BUILT_IN, Json, Outcome, Result, ToolSpec
from collmbo_bot.core.turns import TurnContext
from collmbo_bot.features.standing.agenda import Agenda, Item
from collmbo_bot.locales.phrases import phrase


def spec(name: str, description: str, properties: Json, *required: str) -> ToolSpec:
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*required]})


_LIST = spec("list_schedules", "The asker's schedules, feeds and triggers. Call it first to cancel one.", {})
_CANCEL = spec("cancel_schedule", "End a schedule, feed or trigger.", {"id": {"type": "string"}}, "id")


def may_set_up(turn_context: TurnContext) -> bool:
    return bool(turn_context.requester) and not turn_context.unattended


def built_in(
    of: ToolSpec,
    run: Callable[[CallContext], str],
    confirmation: Callable[[CallContext], str] | None = None,
    offered: Callable[[TurnContext], bool] = may_set_up,
) -> LocalTool:
    """A write if it has a confirmation. `run` may raise NotAllowed."""

    def answer(_: Json, caller: Caller) -> Result:
        try:
            return Result(Outcome.OK, run(caller.context), loads=(_CANCEL.name,))
        except NotAllowed as refusal:
            # A refusal comes before anything is stored, so a write is in no doubt.
            return Result(Outcome.UNSENT if confirmation else Outcome.FAILED, str(refusal))

    tool = Tool(
        BUILT_IN, of.name, of, not confirmation, contained=True, confirmation=confirmation, offered=offered
    )
    return LocalTool(tool, answer)


@dataclass(frozen=True)
class AgendaTools:
    agenda: Agenda

    def tools(self) -> list[LocalTool]:
        return [
            built_in(_LIST, self._list, offered=lambda turn_context: bool(turn_context.requester)),
            # It needs an id, so the results of the others load it.
            built_in(_CANCEL, self._cancel, self._ending, offered=lambda _: False),
        ]

    def _list(self, context: CallContext) -> str:
        shown, hidden = self._items(context)
        lines = [
            f"{item.id}: {item.what} | {item.when}" + (f" Paused: {item.paused}" if item.paused else "")
            for item in shown
        ]
        if hidden:
            lines.append(f"{hidden} set up elsewhere: ask in a direct message, or see the Home tab.")
        return "\n".join(lines) or "None."

    def _ending(self, context: CallContext) -> str:
        return phrase("This ends: {what}", what=self._item(context).what)

    def _cancel(self, context: CallContext) -> str:
        item = self._item(context)
        self.agenda.cancel(context.request.requester or "", item.id)
        return f"Ended: {item.what}"

    def _items(self, context: CallContext) -> tuple[list[Item], int]:
        """Those that everyone who reads here may know of, and how many others there are."""
        items = self.agenda.items(context.request.requester or "")
        shown = [
            item
            for item in items
            if context.turn_context.private
            or item.place.channel == context.request.channel
            or item.place.source.conversation == context.request.conversation
        ]
        return shown, len(items) - len(shown)

    def _item(self, context: CallContext) -> Item:
        for item in self._items(context)[0]:
            if item.id == context.call.arguments["id"]:
                return item
        raise NotAllowed(phrase("The person has no schedule, feed or trigger with that id here."))
