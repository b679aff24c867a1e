"""The model's tools for schedules."""

from dataclasses import dataclass, replace

from collmbo_bot.core.causes import ScheduledRun
from collmbo_bot.core.controls import NotAllowed
from collmbo_bot.core.toolbox import CallContext, LocalTool
from collmbo_bot.core.tools import Result
from collmbo_bot.features.built_in import built_in, is_attended, spec
from collmbo_bot.features.schedules.runs import ONE_OFF
from collmbo_bot.features.schedules.schedule import Schedule
from collmbo_bot.features.schedules.store import Schedules
from collmbo_bot.features.schedules.timing import in_words, local, next_time, read_timing
from collmbo_bot.features.standing.agenda import Agenda
from collmbo_bot.features.standing.tools import done
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.slack.people.mentions import PEOPLE, Mentions, listed

SCHEDULES_PER_PERSON = 25
MOST_LOOKS = 100


_CREATE = spec(
    "create_schedule",
    "Do a task later: repeatedly by `cron`, or once in this thread (`at` or `in_minutes`), as to check a long job.",
    {
        "task": {"type": "string", "minLength": 1, "maxLength": 2000, "description": "In full"},
        "cron": {"type": "string", "maxLength": 200, "description": "5 fields, local time"},
        "at": {"type": "string", "maxLength": 40, "description": "Local ISO time"},
        "in_minutes": {"type": "integer", "minimum": 1},
        "timezone": {"type": "string", "maxLength": 60, "description": "IANA, if not the asker's"},
        "notify": PEOPLE,
    },
    "task",
)
_AGAIN = spec(
    "check_again",
    "Repeat this run's task later.",
    {"in_minutes": {"type": "integer", "minimum": 1, "maximum": 1440}},
    "in_minutes",
)


@dataclass(frozen=True)
class ScheduleTools:
    agenda: Agenda
    schedules: Schedules
    mentions: Mentions

    def tools(self) -> list[LocalTool]:
        return [
            built_in(_CREATE, self._create, self._terms, is_attended),
            # It can only repeat a task that was confirmed, so it needs no card of its own.
            built_in(_AGAIN, self._again, offered=lambda turn_context: ONE_OFF in turn_context.notes),
        ]

    def _terms(self, context: CallContext) -> str:
        when = self._timing_terms(context)
        if not (people := self._notified(context)):
            return when
        return joined(" ", [when, phrase("Its posts notify the asker and {people}.", people=listed(people))])

    def _notified(self, context: CallContext) -> dict[str, str]:
        """Return the names of the others whom its posts mention, by id."""
        given = context.call.arguments.get("notify") or ()
        if given and context.turn_context.private:
            raise NotAllowed(phrase("Nobody else can read here. To notify others, set it up in a channel."))
        return self.mentions.find(given, context.request.channel, context.request)

    def _timing_terms(self, context: CallContext) -> str:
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

    def _create(self, context: CallContext) -> Result:
        call, owner = context.call, self.agenda.owner_for(context)
        timing = read_timing(call.arguments, context.turn_context.timezone, call.at)
        place = self.agenda.place_for(context, private=context.turn_context.private)
        channel = place.channel if timing.cron else None
        place = replace(place, channel=channel, notify=tuple(self._notified(context)))
        task = call.arguments["task"]
        schedule = Schedule(call.id, owner, place, task, timing.timezone, timing.cron, timing.first)
        if not self.schedules.add(schedule, SCHEDULES_PER_PERSON):
            raise NotAllowed(f"A person can have {SCHEDULES_PER_PERSON} schedules. Cancel one first.")
        first = local(timing.first, timing.timezone)
        return done(f"Schedule {call.id} first runs on {first} ({timing.timezone}).")

    def _again(self, context: CallContext) -> Result:
        run, minutes = context.request.cause, context.call.arguments["in_minutes"]
        if not isinstance(run, ScheduledRun):
            raise NotAllowed("This is not a scheduled run. Use create_schedule.")
        if not self.schedules.book_again(run.id, self.schedules.clock.now() + minutes * 60, MOST_LOOKS):
            raise NotAllowed(
                f"Only a one-off can look again, at most {MOST_LOOKS} times. Tell the person how things stand."
            )
        return done(f"This task runs again in {minutes} min.")
