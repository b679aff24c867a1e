"""The model's tools for schedules."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from collmbo_bot.core.causes import ScheduledRun
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.schedules import Schedule
from collmbo_bot.core.tools import BUILT_IN, Caller, Json, LocalTool, Outcome, Result, Tool, ToolSpec
from collmbo_bot.core.turns import CallContext, TurnContext
from collmbo_bot.features.schedules.agenda import Agenda, Item
from collmbo_bot.features.schedules.timing import in_words, local, next_time, read_timing
from collmbo_bot.locales.phrases import phrase

SCHEDULES_PER_PERSON = 25
MOST_LOOKS = 100
_TEXT = {"type": "string"}


def spec(name: str, description: str, properties: Json, *required: str) -> ToolSpec:
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*required]})


_CREATE = spec(
    "create_schedule",
    "Do a task later: repeatedly by `cron`, or once in this thread (`at` or `in_minutes`), as to check a long job.",
    {
        "task": {"type": "string", "minLength": 1, "maxLength": 2000, "description": "In full"},
        "cron": {"type": "string", "maxLength": 200, "description": "5 fields, local time"},
        "at": {"type": "string", "maxLength": 40, "description": "Local ISO time"},
        "in_minutes": {"type": "integer", "minimum": 1},
        "timezone": {"type": "string", "maxLength": 60, "description": "IANA, if not the asker's"},
    },
    "task",
)
_LIST = spec("list_schedules", "The asker's schedules and feeds. Call it first to cancel one.", {})
_CANCEL = spec("cancel_schedule", "End a schedule or a followed feed.", {"id": _TEXT}, "id")
_AGAIN = spec(
    "check_again",
    "Only in a one-off scheduled run: repeat its task later.",
    {"in_minutes": {"type": "integer", "minimum": 1, "maximum": 1440}},
    "in_minutes",
)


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
class ScheduleTools:
    agenda: Agenda

    def tools(self) -> list[LocalTool]:
        return [
            built_in(_CREATE, self._create, self._terms),
            built_in(_LIST, self._list, offered=lambda turn_context: bool(turn_context.requester)),
            # It needs an id, so the results of the others load it.
            built_in(_CANCEL, self._cancel, self._ending, offered=lambda _: False),
            # It can only repeat a task that was confirmed, so it needs no card of its own.
            built_in(_AGAIN, self._again, offered=lambda turn_context: turn_context.unattended),
        ]

    def _terms(self, context: CallContext) -> str:
        # Counted from when it was proposed: the card must say the same when it is approved.
        self.agenda.owner_for(context)
        timing = read_timing(context.call.arguments, context.turn_context.timezone, context.call.at)
        zone, first = timing.timezone, local(timing.first, timing.timezone)
        rights = phrase("It runs unattended, with the asker's rights and budget")
        if not timing.cron:
            return phrase(
                "Once, on {first} ({zone}). {rights}, and answers in this thread. Until the task is done, it "
                "may look again up to {most_looks} times.",
                first=first,
                zone=zone,
                rights=rights,
                most_looks=MOST_LOOKS,
            )
        second = next_time(timing.cron, zone, timing.first)
        then = phrase(", then {time}", time=local(second, zone)) if second else ""
        where = phrase("their direct messages") if context.turn_context.private else phrase("this channel")
        return phrase(
            "{in_words} ({zone}): first {first}{then}. {rights}, and posts in {where}.",
            in_words=in_words(timing.cron),
            zone=zone,
            first=first,
            then=then,
            rights=rights,
            where=where,
        )

    def _create(self, context: CallContext) -> str:
        call, owner = context.call, self.agenda.owner_for(context)
        timing = read_timing(call.arguments, context.turn_context.timezone, call.at)
        place = self.agenda.place_for(context, private=context.turn_context.private)
        if not timing.cron:
            place = replace(place, channel=None)
        task = call.arguments["task"]
        schedule = Schedule(call.id, owner, place, task, timing.timezone, timing.cron, timing.first)
        if not self.agenda.schedules.add(schedule, SCHEDULES_PER_PERSON):
            raise NotAllowed(f"A person can have {SCHEDULES_PER_PERSON} schedules. Cancel one first.")
        return f"Schedule {call.id} first runs on {local(timing.first, timing.timezone)} ({timing.timezone})."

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

    def _again(self, context: CallContext) -> str:
        run, minutes = context.request.cause, context.call.arguments["in_minutes"]
        if not isinstance(run, ScheduledRun):
            raise NotAllowed("This is not a scheduled run. Use create_schedule.")
        if not self.agenda.schedules.book_again(run.id, time.time() + minutes * 60, MOST_LOOKS):
            raise NotAllowed(
                f"Only a one-off can look again, at most {MOST_LOOKS} times. Tell the person how things stand."
            )
        return f"This task runs again in {minutes} min."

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
        raise NotAllowed(phrase("The person has no schedule or feed with that id here."))
