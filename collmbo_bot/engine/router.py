"""Gives each turn the context and the reply that its cause calls for."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from collmbo_bot.core.causes import EventRun, IncomingMessage, PlainPost, Run
from collmbo_bot.core.clock import SYSTEM_CLOCK, Clock
from collmbo_bot.core.events import Notice
from collmbo_bot.core.runs import SILENCE, RunOwner, Task
from collmbo_bot.core.surface import Allowed, Declined, History, Reply, Surface, Unavailable
from collmbo_bot.core.tools import Json
from collmbo_bot.core.turns import Post, Request, Turn, TurnContext
from collmbo_bot.engine import notices
from collmbo_bot.engine.quiet_reply import QuietReply
from collmbo_bot.engine.spoken_reply import SpokenReply
from collmbo_bot.locales.phrases import phrase, unpacked

# A run whose owner cannot be checked is tried again, at growing intervals, until it is this old.
UNAVAILABLE_SECONDS = 3600
_FIRST_RETRY_SECONDS = 2
_LAST_RETRY_SECONDS = 60
_MAY_STAY_SILENT = f"If there is nothing to tell, answer only {SILENCE}, and nothing is posted."


class Postponed(Exception):
    """The leg is to be played again later."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class TurnRouter:
    """Chooses a turn's context and reply by its cause: a message, a feature's run or a plain post."""

    def __init__(
        self, surface: Surface, owners: Iterable[RunOwner] = (), clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.surface, self._clock = surface, clock
        self._owners = {owner.name: owner for owner in owners}

    def turn_context(self, turn: Turn) -> TurnContext | Declined:
        """Return what the model works in during this leg, or why it is not asked. Raises Postponed."""
        match cause := turn.request.cause:
            case IncomingMessage():
                found = self._of_message(turn)
                return (
                    Declined(notices.BUSY.text) if cause.refused and isinstance(found, TurnContext) else found
                )
            case PlainPost():
                # The surface's reply shows by itself what stands under the requester's name.
                signed = cause.shared or cause.on_behalf
                return Declined("" if signed else unpacked(cause.text, cause.wording))
            case Run():
                return self._of_run(turn, cause)

    def likely_history(self, turn: Turn) -> History | None:
        """Guess the conversation of a message that has just come, if the surface can."""
        cause = turn.request.cause
        plain = isinstance(cause, IncomingMessage) and not (cause.refused or cause.steers)
        return self.surface.likely_history(turn) if plain and not (turn.leg or turn.interrupted) else None

    def context_with(self, turn: Turn, history: History) -> TurnContext | None:
        """Return the context that a message would have with this history, if its author may use the bot."""
        found = self.surface.authorize(turn.request)
        return _with_history(found.turn_context, history) if isinstance(found, Allowed) else None

    def is_for_bot(self, message: Turn) -> bool:
        """Whether the model would be asked about a message whose turn has yet to begin."""
        return isinstance(self._of_message(message), TurnContext)

    def reply(self, turn: Turn, remember: Callable[[Json], None]) -> Reply:
        reply, run = self.surface.reply(turn, remember), turn.request.cause
        if isinstance(run, IncomingMessage):
            return QuietReply(reply) if run.optional else SpokenReply(reply)
        if not (isinstance(run, Run) and (owner := self._owners.get(run.feature))):
            return reply
        if _must_answer(run):
            return SpokenReply(reply)
        heading = Notice(owner.heading(run)) if run.channel and not turn.card else None
        return QuietReply(
            reply, heading, lambda trouble: owner.ended(turn, run, "" if turn.stopped else trouble)
        )

    def make_private(self, turn: Turn) -> Request:
        if not isinstance(run := turn.request.cause, Run):
            return self.surface.make_private(turn)
        # Nothing is posted yet, for the run may turn out to have nothing to say.
        conversation = f"private:{run.feature}:{run.id}"
        return replace(turn.request, conversation=conversation, cause=replace(run, channel=run.dm))

    def _of_message(self, turn: Turn) -> TurnContext | Declined:
        # First, for most messages that get no answer are not meant for the bot, whoever wrote them.
        if isinstance(history := self.surface.history(turn), Declined):
            return history
        # After a card, the rules are applied again: to the person as they are now.
        match authorization := self.surface.authorize(turn.request, again=turn.leg > 0):
            case Allowed(turn_context):
                return _with_history(turn_context, history)
            # A turn that has begun may hold calls, which the rules would judge without knowing this person.
            case Unavailable(limited=TurnContext() as limited) if not (turn.leg or turn.interrupted):
                return _with_history(limited, history)
            case _:
                return Declined(authorization.notice)

    def _of_run(self, turn: Turn, run: Run) -> TurnContext | Declined:
        owner, request = self._owners.get(run.feature), turn.request
        if isinstance(task := owner.task(turn, run) if owner else Declined(), Declined):
            return task
        authorization = self.surface.authorize(request, unattended=True)
        if isinstance(authorization, Declined):
            return authorization
        if isinstance(authorization, Unavailable):
            waited, reason = (
                self._clock.now() - max(request.at, request.attended_at or 0),
                authorization.reason,
            )
            if waited < UNAVAILABLE_SECONDS:
                raise Postponed(reason, min(max(waited, _FIRST_RETRY_SECONDS), _LAST_RETRY_SECONDS))
            return Declined(phrase("{doubt}, so this run could not go ahead.", doubt=reason))
        turn_context = authorization.turn_context
        posts = _posts_of_run(request, run, task, turn_context)
        history = self.surface.history(turn) if task.continues else History((), since=posts[0].at)
        if isinstance(history, Declined):
            return history
        trunk = (task.continues, request.at) if task.continues and run.private else history.branched_from
        turn_context = replace(
            turn_context,
            unattended=True,
            private=run.private if run.channel else turn_context.private,
            timezone=task.timezone,
            notes=f"{turn_context.notes} {task.notes} {'' if _must_answer(run) else _MAY_STAY_SILENT}",
        )
        return _with_history(
            turn_context, replace(history, posts=[*history.posts, *posts], branched_from=trunk)
        )


def _must_answer(run: Run) -> bool:
    return isinstance(run, EventRun) and run.mentioned


def _with_history(turn_context: TurnContext, history: History) -> TurnContext:
    notes = f"{turn_context.notes} {history.notes}".strip()
    return replace(
        turn_context,
        posts=history.posts,
        since=history.since,
        branched_from=history.branched_from,
        notes=notes,
    )


def _posts_of_run(request: Request, run: Run, task: Task, turn_context: TurnContext) -> list[Post]:
    """Return the instruction as each run received it. The event that started this run comes just before its own."""
    person = turn_context.requester
    author = f"{run.feature} of {person.name} ({person.id})" if person else run.feature
    posts = [Post(f"run:{at}", at, author, task.instruction) for at in task.earlier_runs]
    if isinstance(run, EventRun):
        posts.append(Post(f"event:{request.key}", request.at, f"{run.source} (app)", run.text, outside=True))
    return [*posts, Post(request.key, request.at, author, task.instruction)]
