"""The model's tools that list and cancel standing instructions."""

from dataclasses import dataclass

from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Outcome, Result
from collmbo_bot.features.built_in import built_in, has_requester, spec
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.features.standing.instruction import Instruction
from collmbo_bot.locales.phrases import phrase

_LIST = spec("list_schedules", "The asker's schedules, feeds and triggers. Call it first to cancel one.", {})
_CANCEL = spec("cancel_schedule", "End a schedule, feed or trigger.", {"id": {"type": "string"}}, "id")


def done(text: str) -> Result:
    """Return the result of a tool that may have given an instruction's id. It loads the tool that takes one."""
    return Result(Outcome.OK, text, loads=(_CANCEL.name,))


@dataclass(frozen=True)
class AgendaTools:
    agenda: Agenda

    def tools(self) -> list[LocalTool]:
        return [
            built_in(_LIST, self._list, offered=has_requester),
            # It needs an id, so the results of the others load it.
            built_in(_CANCEL, self._cancel, self._ending, offered=lambda _: False),
        ]

    def _list(self, context: CallContext) -> Result:
        shown, hidden = self._items(context)
        lines = [
            f"{item.id}: {item.title} | {item.when}" + (f" Paused: {item.paused}" if item.paused else "")
            for item in shown
        ]
        if hidden:
            lines.append(f"{hidden} set up elsewhere: ask in a direct message, or see the Home tab.")
        return done("\n".join(lines) or "None.")

    def _ending(self, context: CallContext) -> str:
        return phrase("This ends: {what}", what=self._item(context).title)

    def _cancel(self, context: CallContext) -> Result:
        item = self._item(context)
        self.agenda.cancel(context.request.requester or "", item.id)
        return done(f"Ended: {item.title}")

    def _items(self, context: CallContext) -> tuple[list[Instruction], int]:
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

    def _item(self, context: CallContext) -> Instruction:
        for item in self._items(context)[0]:
            if item.id == context.call.arguments["id"]:
                return item
        raise NotAllowed(phrase("The person has no schedule, feed or trigger with that id here."))
