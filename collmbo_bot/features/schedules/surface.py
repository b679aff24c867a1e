"""Lets a surface play turns that nobody typed. All other turns pass straight through."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from collmbo_bot.core.events import Notice
from collmbo_bot.core.schedules import Outlet, PostTarget, Schedule
from collmbo_bot.core.surface import Declined, Reply, Surface
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Post, Request, Turn, TurnContext
from collmbo_bot.features.schedules.quiet import SILENCE, QuietReply
from collmbo_bot.features.schedules.requests import Bulletin, Run, alarm
from collmbo_bot.locales.phrases import phrase, unpacked
from collmbo_bot.store.schedules import Schedules

FAILURES_TO_PAUSE = 3
CANCELLED = phrase("The schedule has been cancelled, so I have stopped.")

_UNATTENDED = (
    "This is a scheduled run: the last message is a task that the person set earlier, and it is due now. "
    f"Do it; nobody is there to answer questions. If it gives you nothing to tell them, answer only {SILENCE}."
)
_ONE_OFF = f"If what it waits for has not ended, call check_again, and then answer {SILENCE}."


@dataclass(frozen=True)
class UnattendedSurface:
    inner: Surface
    outlet: Outlet
    schedules: Schedules

    @property
    def name(self) -> str:
        return self.inner.name

    def read(self, turn: Turn) -> TurnContext | Declined:
        if bulletin := Bulletin.of(turn.request):
            return Declined(unpacked(bulletin.text, bulletin.wording))
        if not (run := Run.of(turn.request)):
            return self.inner.read(turn)
        if not (schedule := self.schedules.get(run.schedule)):
            return Declined(CANCELLED if turn.shown else "")
        turn_context = self.revisit(schedule.place)
        return (
            turn_context
            if isinstance(turn_context, Declined)
            else _scene_of_run(turn_context, schedule, run, turn.request)
        )

    def revisit(self, place: PostTarget) -> TurnContext | Declined:
        """As after a card: the thread, the person and their rights, all as they are now."""
        if not self.outlet.reaches(place):
            # Its writes would go unseen.
            return Declined()
        return self.inner.read(Turn("", place.source, leg=1, shown=1))

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        if bulletin := Bulletin.of(turn.request):
            return self.outlet.reply(bulletin.channel, turn, remember)
        if not (run := Run.of(turn.request)):
            return self.inner.reply(turn, remember)

        def ended(trouble: str) -> None:
            def tell(schedule: Schedule) -> Request:
                return alarm(
                    schedule.place,
                    schedule.owner,
                    phrase("your schedule “{title}”", title=run.title),
                    trouble,
                )

            counted = "" if turn.stopped else trouble
            self.schedules.end_run(run.schedule, turn.request.key, counted, FAILURES_TO_PAUSE, tell)

        if run.channel is None:
            return QuietReply(self.inner.reply(turn, remember), None, ended)
        heading = None if turn.card else Notice(phrase("Scheduled: {title}", title=run.title))
        return QuietReply(self.outlet.reply(run.channel, turn, remember), heading, ended)

    def make_private(self, turn: Turn) -> Request:
        if not (run := Run.of(turn.request)):
            return self.inner.make_private(turn)
        # Nothing is posted yet, for the run may turn out to have nothing to say.
        moved = replace(turn.request, conversation=f"private:schedule:{run.schedule}")
        return replace(run, channel=run.dm).within(moved)


def _scene_of_run(turn_context: TurnContext, schedule: Schedule, run: Run, request: Request) -> TurnContext:
    author = f"{turn_context.requester.name} ({schedule.owner})" if turn_context.requester else schedule.owner
    tasks = [
        Post(request.key if at == request.at else f"run:{at}", at, f"schedule of {author}", schedule.task)
        for at in schedule.runs
    ]
    private = run.private if run.channel else turn_context.private
    turn_context = replace(turn_context, unattended=True, private=private, timezone=schedule.timezone)
    notes = f"{turn_context.notes} {_UNATTENDED}"
    if schedule.cron:
        return replace(turn_context, posts=tasks, since=schedule.runs[0], branched_from=None, notes=notes)
    trunk = (schedule.place.source.conversation, request.at) if run.private else turn_context.branched_from
    return replace(
        turn_context, posts=[*turn_context.posts, *tasks], branched_from=trunk, notes=f"{notes} {_ONE_OFF}"
    )
